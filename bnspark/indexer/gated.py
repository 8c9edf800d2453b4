"""Compile and train the default method."""

import json
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from bnspark.arrays import numbers, pair_keys, rows_of
from bnspark.counting import sum_by_key
from bnspark.engine import Dataset
from bnspark.indexer import evidence as e
from bnspark.indexer.arcs import Folds
from bnspark.indexer.evidence import Learned, Sources
from bnspark.indexer.examples import Examples, TrainingSet, training_set
from bnspark.indexer.gate import Gate
from bnspark.indexer.gate_fitting import Judged, fit_gate
from bnspark.indexer.gated_scorer import GatedModel, Gatherer
from bnspark.indexer.matcher import Matcher
from bnspark.indexer.sources import CONCEPTS_PER_TERM, RELIABILITY_PRIOR, compile_sources, learn_sources
from bnspark.text.analyzer import Analyzer
from bnspark.text.copies import NO_KEYS
from bnspark.text.tokens import Tokens
from bnspark.thesaurus.model import Thesaurus

GATE_DOCUMENTS = 16_000  # held out for the gate, at most: more no longer improves it
_MAX_FOLDS = 5
_ENOUGH_DOCUMENTS = 1000  # with fewer, the trained gate must prove that it beats the untrained one
_HALF_TRUSTED = 50  # documents
_UNSEEN_MATCHES = 300
_OF_THE_CONCEPT = [column for column in range(e.DOCUMENTS, e.WIDTH) if column not in (e.BEST_MARGIN, e.DEPTH)]

# With the best threshold, a report, and a sample of the training documents' keys.
Built = tuple[GatedModel, float, dict[str, Any], np.ndarray]


def untrained_gate() -> tuple[Gate, float]:
    """The gate that benchmarks/fit_gate.py fitted once for all thesauri, and its threshold."""
    fitted = json.loads(files(__package__).joinpath("untrained_gate.json").read_text(encoding="utf-8"))
    hidden = np.zeros((e.WIDTH, len(fitted["output"])), np.float32)
    hidden[: len(fitted["hidden"])] = fitted["hidden"]
    return Gate(hidden, np.array(fitted["output"], np.float32)), fitted["threshold"]


def compile_gated(
    thesaurus: Thesaurus, labels: pa.Table, analyzer: Analyzer, background: Dataset[pa.RecordBatch] | None
) -> Built:
    sources, (gate, threshold), report = compile_sources(thesaurus, labels, analyzer), untrained_gate(), {}
    if background is not None:
        sources, report["background_words"] = with_background(sources, analyzer, background)
    return GatedModel(sources, gate), threshold, report, NO_KEYS


def with_background(
    sources: Sources, analyzer: Analyzer, documents: Dataset[pa.RecordBatch]
) -> tuple[Sources, int]:
    """Sources that know how common each label is in these documents, and how many words those have."""
    shared = documents.engine.share(Matcher(sources.lexicon.phrases))

    def count(batch: pa.RecordBatch) -> pa.Table:
        text = shared().text(analyzer.tokens(batch))
        counts = np.append(shared().phrase_counts(text).sum(axis=0), len(text.term))  # the last counts words
        return pa.table({"phrase": np.flatnonzero(counts), "count": counts[counts > 0]})

    counts = np.zeros(len(sources.lexicon.phrases.keys) + 1, np.int64)
    for table in sum_by_key(documents.map(count), ["phrase"]).collect("Counting labels"):
        counts[numbers(table["phrase"])] = numbers(table["count"])
    # By words and not by documents, since every book has every common label. One word in fifty gives about 1.
    commonness = np.log1p(5000 * counts[:-1] / (counts[-1] + 5000)) / np.log(100)
    return sources._replace(background=commonness.astype(np.float32)), int(counts[-1])


def train_gated(
    thesaurus: Thesaurus,
    labels: pa.Table,
    analyzer: Analyzer,
    documents: Dataset[pa.RecordBatch],
    concepts_per_term: int | None,
) -> Built:
    sources = compile_sources(thesaurus, labels, analyzer)
    with training_set(
        documents, thesaurus, analyzer, Matcher(sources.lexicon.phrases), bounded=True
    ) as training:
        if training.size < _ENOUGH_DOCUMENTS:  # the untrained gate then matters, and it reads the background
            texts = training.batches.map(lambda examples: examples.documents)
            sources, _ = with_background(sources, analyzer, texts)
        folds = _folds(training.size)
        *held_out, learned = learn_sources(
            training, sources.lexicon, concepts_per_term or CONCEPTS_PER_TERM, folds
        )
        judged = judge_folds(training, sources, held_out, analyzer, folds)
        keys = training.key_sample()
    gate = trained_gate(judged)
    threshold = judged.best_threshold(gate.log_odds(judged.offsets, judged.evidence))
    report = training.report | {"gate_documents": len(judged.subjects), "best_threshold": threshold}
    return GatedModel(sources._replace(learned=learned), gate), threshold, report, keys


def _folds(size: int) -> Folds:
    """A small corpus holds out every document in turn. A large one holds out a single fold."""
    width = min(1 / _MAX_FOLDS, GATE_DOCUMENTS / size)
    return Folds(min(_MAX_FOLDS, round(GATE_DOCUMENTS / size / width)), width)


def judge(gatherer: Gatherer, tokens: Tokens, subjects: csr_array) -> Judged:
    """The candidates of documents whose subjects are known."""
    parts = []
    for documents, offsets, concepts, evidence in gatherer.candidates(gatherer.observe(tokens)[0]):
        own, count = subjects[documents], offsets[-1]
        pairs = pair_keys(rows_of(offsets), concepts[:count])
        right = np.isin(pairs, pair_keys(rows_of(own.indptr), own.indices))
        parts.append(Judged(offsets.copy(), evidence[:count].copy(), right, np.diff(own.indptr)))
    return Judged.join(parts)


def judge_folds(
    training: TrainingSet, sources: Sources, held_out: list[Learned], analyzer: Analyzer, folds: Folds
) -> Judged:
    """Each fold's candidates, from the evidence that was learned without that fold."""
    shared = training.batches.engine.share((sources, held_out))

    def task(batches: Iterator[Examples]) -> Iterator[tuple[np.ndarray, Judged]]:
        sources, held_out = shared()
        matcher = Matcher(sources.lexicon.phrases)
        gatherers = [Gatherer(sources._replace(learned=learned), matcher) for learned in held_out]
        for examples in batches:
            fold_of = folds.of(examples.draws)
            for fold, gatherer in enumerate(gatherers):
                if len(rows := np.flatnonzero(fold_of == fold)):
                    tokens = analyzer.tokens(examples.documents.take(rows))
                    yield examples.keys[rows], judge(gatherer, tokens, examples.subjects[rows])

    keys, parts = zip(*training.batches.map_partitions(task).collect("Gathering evidence"), strict=True)
    return Judged.join(parts).take(np.argsort(np.concatenate(keys)))


def trained_gate(judged: Judged) -> Gate:
    """The untrained gate, plus a correction that is as large as the documents can justify."""
    prior, _ = untrained_gate()
    # Learned weights are of some use before there are enough documents to measure how much.
    prior.hidden[e.MARGIN, 0] = 2.5
    if not len(judged.right):
        return prior
    documents = len(judged.subjects)
    if documents >= _ENOUGH_DOCUMENTS:
        return prior.plus(_correction(prior, judged))
    if _improves(prior, judged):
        # Only in part: cross-validation cannot see that a few documents are all on one theme.
        hidden, output = _correction(prior, judged)
        prior = prior.plus(Gate(hidden * np.float32(documents / (documents + _HALF_TRUSTED)), output))
    return prior.plus(_correction(prior, judged, shift_only=True))


def _correction(prior: Gate, judged: Judged, shift_only: bool = False) -> Gate:
    penalty = 10 + 12_000 / (len(judged.subjects) + 10)
    judged = judged if shift_only else _with_unseen_matches(judged)
    start = prior.log_odds(judged.offsets, judged.evidence)
    evidence = judged.evidence * (np.arange(e.WIDTH) == e.ONE) if shift_only else judged.evidence
    return fit_gate(evidence, judged.right, start, units=1 if shift_only else 17, penalty=penalty, epochs=8)


def _with_unseen_matches(judged: Judged) -> Judged:
    """Add matches with their training forgotten, if few concepts without documents were ever matched.

    The gate would otherwise meet such concepts only as wrong neighbours, and learn to ignore their labels.
    """
    matched, unseen = judged.evidence[:, e.MATCHED] > 0, judged.evidence[:, e.UNSEEN] > 0
    wanted = _UNSEEN_MATCHES - np.count_nonzero(matched & unseen)
    rows = np.flatnonzero(matched & ~unseen)[: max(wanted, 0)]
    if not len(rows):
        return judged
    forgotten = judged.evidence[rows]
    forgotten[:, _OF_THE_CONCEPT] = 0
    forgotten[:, e.UNSEEN], forgotten[:, e.RELIABILITY] = 1, RELIABILITY_PRIOR
    forgotten[:, e.STRENGTH] = RELIABILITY_PRIOR * forgotten[:, e.QUALITY]
    right = judged.right[rows]
    return Judged.join([judged, Judged(np.array([0, len(rows)]), forgotten, right, right.sum(keepdims=True))])


def _improves(prior: Gate, judged: Judged) -> bool:
    """Whether a correction ranks better by more than chance, on documents that it was not fitted on."""
    documents, gains = np.arange(len(judged.subjects)), []
    for part in range(3):
        fitted, tried = judged.take(documents[documents % 3 != part]), judged.take(documents[part::3])
        if not len(fitted.right) or len(tried.subjects) < 3:
            return False
        gates = prior, prior.plus(_correction(prior, fitted))
        before, after = (tried.gains(gate.log_odds(tried.offsets, tried.evidence)) for gate in gates)
        gains.append(after - before)
    gain = np.concatenate(gains)
    return bool(gain.mean() > gain.std() / np.sqrt(len(gain)))
