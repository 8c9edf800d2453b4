"""A trained multinet, and its use in this process, with no Java."""

import difflib
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from bnspark.arrays import numbers, whole
from bnspark.corpus.records import document_batches
from bnspark.engine import LocalEngine
from bnspark.errors import UsageError
from bnspark.matrices import inverse_frequencies
from bnspark.multinet.bags import Reading
from bnspark.multinet.classifier import Classifier, Scorer
from bnspark.multinet.dependence import all_measures
from bnspark.multinet.features import Weighting, Weights
from bnspark.multinet.forest import Forest
from bnspark.multinet.options import ClassifyOptions, MultinetOptions
from bnspark.multinet.tables import table_weights, with_priors
from bnspark.output.columns import python_rows
from bnspark.store.model import StoredModel, read_model, write_model
from bnspark.text.analyzer import Analyzer


@dataclass(frozen=True, eq=False, repr=False)
class Multinet:
    analyzer: Analyzer
    options: MultinetOptions
    # In order of label: label, documents, tree_documents, and the tree's terms, variables and dep_calls.
    categories: pa.Table
    terms: pa.Table  # the dictionary, best first: term, documents, information_gain
    forest: Forest
    weighting: Weighting | None  # these two are None for the paper's method, which needs only the counts
    weights: Weights | None
    sharpness: float  # the factor that calibrates the paper's method. Learned weights have theirs built in.
    training_keys: np.ndarray  # a sample
    tree_seconds: tuple[float, ...] | None = None  # known after training, and never stored

    @classmethod
    def train(
        cls, texts: Sequence[str], labels: Sequence[str], *, language: str, html: bool = False, **options: Any
    ) -> "Multinet":
        """Learn from texts in memory. The options are those of `MultinetOptions`."""
        from bnspark.multinet.training import train_multinet

        documents = LocalEngine().distribute(document_batches(texts, labels=labels))
        return train_multinet(Analyzer.for_language(language, html), documents, MultinetOptions(**options))

    @classmethod
    def load(cls, location: str | os.PathLike[str]) -> "Multinet":
        return cls.from_stored(read_model(location, "multinet"))

    def save(self, location: str | os.PathLike[str], overwrite: bool = False) -> None:
        write_model(self.stored, location, overwrite)

    @classmethod
    def from_stored(cls, stored: StoredModel) -> "Multinet":
        settings, parts = stored.settings, dict[str, Any](stored.parts)
        categories, terms, weighting, weights = parts["categories"], parts["terms"], None, None
        if given := settings["weighting"]:
            weighting = Weighting(**{**given, "reading": Reading(**given["reading"])})
            weights = Weights(*(parts[f"weight_{name}"] for name in Weights._fields))
        forest = Forest.from_table(parts["trees"], numbers(categories["tree_documents"]), len(terms))
        analyzer, options = (
            Analyzer.from_settings(settings["analyzer"]),
            MultinetOptions(**settings["options"]),
        )
        sharpness, keys = settings["sharpness"], parts["training_keys"]
        model = cls(analyzer, options, categories, terms, forest, weighting, weights, sharpness, keys)
        vars(model)["stored"] = stored
        return model

    @cached_property
    def stored(self) -> StoredModel:
        weighting = self.weighting
        settings = {
            "method": self.method,
            "analyzer": self.analyzer.settings(),
            "options": asdict(self.options),
            "sharpness": self.sharpness,
            "weighting": weighting and weighting._asdict() | {"reading": weighting.reading._asdict()},
        }
        parts = {"categories": self.categories, "terms": self.terms, "trees": self.forest.to_table()}
        parts["training_keys"] = self.training_keys
        if self.weights:
            parts |= {f"weight_{name}": array for name, array in self.weights._asdict().items()}
        return StoredModel("multinet", settings, parts)

    @property
    def fingerprint(self) -> str:
        return self.stored.fingerprint

    @property
    def method(self) -> str:
        return self.options.method

    @property
    def labels(self) -> list[str]:
        """The categories, in the order of every array's columns."""
        return self.categories["label"].to_pylist()

    def __repr__(self) -> str:
        return f"<Multinet: {self.method}, {len(self.categories)} categories, {len(self.terms)} terms>"

    def edges(self, label: str) -> pa.Table:
        """A category's whole tree, first the edges that add most to its likelihood."""
        if label not in self.labels:
            close = ", ".join(difflib.get_close_matches(label, self.labels, 5, cutoff=0))
            raise UsageError(f"The model has no category {label!r}. The most similar are: {close}.")
        forest, category = self.forest, self.labels.index(label)
        rows = np.flatnonzero((forest.categories == category) & (forest.parents >= 0))
        documents, names = int(forest.documents[category]), self.terms["term"]
        counts = forest.counts[rows], forest.parent_counts()[rows], forest.together[rows]
        columns = {
            "term": names.take(forest.terms[rows]),
            "parent": names.take(forest.parents[rows]),
            "documents": np.full(len(rows), documents),
            **dict(zip(("term_documents", "parent_documents", "together"), counts, strict=True)),
            **all_measures(documents, *counts),
        }
        order = [("mutual_information", "descending"), ("term", "ascending")]
        return pa.table(columns).sort_by(order)

    def _scorer(self, weights: Weights, weighting: Weighting | None) -> Scorer:
        edges = self.forest.edges(weighting.edge_documents if weighting else 0)
        documents = numbers(self.categories["documents"]).sum()
        idf = inverse_frequencies(numbers(self.terms["documents"]), documents)
        ends = self.forest.terms[edges], self.forest.parents[edges]
        return Scorer(self.analyzer, self.terms["term"], ends, idf, weighting, weights)

    def likelihood(self) -> Scorer:
        """A scorer whose scores are the trees' log P(document | category), whatever the method."""
        weights = table_weights(self.forest, self.options.smoothing, self.options.shrinkage)
        scorer = self._scorer(weights, None)
        if self.weighting:
            scorer.reading = self.weighting.reading
        return scorer

    @cached_property
    def _posterior(self) -> Scorer:
        if self.weights:
            return self._scorer(self.weights, self.weighting)
        scorer = self.likelihood()
        scorer.weights = with_priors(scorer.weights, numbers(self.categories["documents"])).sharpened(
            self.sharpness
        )
        return scorer

    def classifier(self, options: ClassifyOptions | None = None) -> Classifier:
        """What classifies batches of documents. It can be pickled, and holds only what it needs."""
        return Classifier(self._posterior, whole(self.categories["label"]), options or ClassifyOptions())

    def classify_table(self, texts: Sequence[str | None] | pa.Array, **options: Any) -> pa.Table:
        """The rows that `multinet classify` writes. The options are those of `ClassifyOptions`."""
        classifier = self.classifier(ClassifyOptions(**options))
        return pa.Table.from_batches([classifier.classify(batch)[0] for batch in document_batches(texts)])

    def classify(self, texts: Sequence[str | None] | pa.Array, **options: Any) -> list[dict[str, Any]]:
        """For each text: its label, probability and alternatives, and if asked for its explanation."""
        return python_rows(self.classify_table(texts, **options).drop_columns("document_id"))
