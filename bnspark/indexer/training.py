"""Build an indexer by any method, on any engine."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from bnspark.engine import Dataset
from bnspark.errors import UsageError
from bnspark.indexer.examples import training_set
from bnspark.indexer.features import Occurrences, rich_occurrences, word_occurrences
from bnspark.indexer.gated import compile_gated, train_gated
from bnspark.indexer.labels import distinct_labels
from bnspark.indexer.options import UNTRAINED_METHODS, TrainOptions
from bnspark.indexer.paper import build_term_model
from bnspark.indexer.tables import flatten
from bnspark.store.model import StoredModel
from bnspark.text.analyzer import Analyzer
from bnspark.text.copies import NO_KEYS
from bnspark.text.tokens import Tokens
from bnspark.text.words import NUMBER, STOP
from bnspark.thesaurus.model import Thesaurus


def compile_indexer(
    thesaurus: Thesaurus,
    analyzer: Analyzer,
    options: TrainOptions,
    background: Dataset[pa.RecordBatch] | None = None,
) -> StoredModel:
    if options.method not in UNTRAINED_METHODS:
        raise UsageError(f"--method {options.method} learns from documents: use `bnspark train`.")
    if background is not None and options.method != "default":
        raise UsageError("--background belongs to the default method.")
    labels = distinct_labels(thesaurus, analyzer)
    if options.method == "default":
        return _stored(
            thesaurus, labels, analyzer, options, *compile_gated(thesaurus, labels, analyzer, background)
        )
    model = build_term_model(thesaurus, labels, analyzer, None, options)
    return _stored(thesaurus, labels, analyzer, options, model, None, {}, NO_KEYS)


def train_indexer(
    thesaurus: Thesaurus, analyzer: Analyzer, documents: Dataset[pa.RecordBatch], options: TrainOptions
) -> StoredModel:
    if options.method in ("vsm", "hvsm"):  # they use labels only
        return compile_indexer(thesaurus, analyzer, options)
    labels = distinct_labels(thesaurus, analyzer)
    if options.method == "default":
        trained = train_gated(thesaurus, labels, analyzer, documents, options.concepts_per_term)
        return _stored(thesaurus, labels, analyzer, options, *trained)
    # By counts alone, with no idf, a serial number that occurred once would look like strong evidence.
    skipped = STOP if options.method == "rocchio" else STOP | NUMBER

    def extract(tokens: Tokens) -> tuple[Occurrences, csr_array]:
        found = rich_occurrences(tokens) if options.method == "svm" else word_occurrences(tokens, skipped)
        return found, csr_array((len(tokens), 0), dtype=np.int8)

    with training_set(documents, thesaurus, analyzer, extract, bounded=options.method == "svm") as training:
        model = build_term_model(thesaurus, labels, analyzer, training, options)
        keys = training.key_sample()
    return _stored(thesaurus, labels, analyzer, options, model, None, training.report, keys)


def _stored(
    thesaurus: Thesaurus,
    labels: pa.Table,
    analyzer: Analyzer,
    options: TrainOptions,
    model: tuple[Any, ...],
    threshold: float | None,
    report: dict[str, Any],
    training_keys: np.ndarray,
) -> StoredModel:
    settings = {
        "method": options.method,
        "options": {"concepts_per_term": options.concepts_per_term, "weights": options.weights()},
        "best_threshold": threshold,
        "report": {"concepts": len(thesaurus), "labels": len(labels), **report},
        "analyzer": analyzer.settings(),
    }
    parts = {**thesaurus.to_parts(), "labels": labels.select(["text"]), **flatten(model, "model")}
    return StoredModel("indexer", settings, parts | {"training_keys": training_keys})
