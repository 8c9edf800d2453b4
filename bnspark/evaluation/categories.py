"""Evaluate a classifier: the confusion matrix, and what follows from it (the ETC paper's section 4)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.special import softmax

from bnspark.arrays import numbers, whole
from bnspark.counting import add_up, sum_by_key
from bnspark.engine import Dataset
from bnspark.errors import BnsparkError
from bnspark.evaluation.options import BETA
from bnspark.evaluation.tally import ScoreHistogram, binned, f_score, ratio, score_bins, units
from bnspark.multinet.classifier import Classifier, Scorer
from bnspark.multinet.model import Multinet

_KEYS = ("label", "predicted", "bin")
_LOG_UNIT = 2.0**-16


def confusion_counts(
    labels: pa.Array, predicted: pa.Array, probabilities: np.ndarray, likelihoods: np.ndarray | None = None
) -> pa.Table:
    """A batch's sums, for `CategoryEvaluation.of`. A document without a label is left out.

    `likelihoods` has log P(document | its own category), or NaN where the category has no tree.
    """
    likelihoods = np.full(len(labels), np.nan) if likelihoods is None else likelihoods
    rows = {
        "label": labels.cast(pa.string()),
        "predicted": predicted.cast(pa.string()),
        "bin": score_bins(probabilities),
        "documents": np.ones(len(labels), np.int64),
        "probability": units(probabilities),
        "with_tree": np.isfinite(likelihoods).astype(np.int64),
        "likelihood": units(np.nan_to_num(likelihoods), _LOG_UNIT),
    }
    return add_up([pa.table(rows).filter(pc.not_equal(rows["label"], ""))], _KEYS)


@dataclass(frozen=True)
class CategoryEvaluation:
    labels: list[str]  # those that a document has or was given, in order
    confusion: csr_array  # true categories by predicted ones
    histogram: ScoreHistogram  # of the predicted category's probability
    with_tree: np.ndarray  # per category: its documents, if the model knows it
    likelihood: np.ndarray  # per category: the sum over those documents
    beta: float

    @classmethod
    def of(cls, counts: Iterable[pa.Table], beta: float = BETA) -> "CategoryEvaluation":
        tables = [table for table in counts if len(table)]
        if not tables:
            raise BnsparkError("No document has a label to be evaluated against. Check the label column.")
        table = pa.concat_tables(tables)
        labels = pc.unique(pa.concat_arrays([whole(table["label"]), whole(table["predicted"])])).sort()
        true, given = (numbers(pc.index_in(table[name], labels)) for name in _KEYS[:2])
        documents, size = numbers(table["documents"]), len(labels)
        sums = binned(
            numbers(table["bin"]), documents, documents * (true == given), numbers(table["probability"])
        )
        with_tree, likelihood = np.zeros((2, size), np.int64)
        np.add.at(with_tree, true, numbers(table["with_tree"]))
        np.add.at(likelihood, true, numbers(table["likelihood"]))
        confusion = csr_array((documents, (true, given)), shape=(size, size))
        return cls(
            labels.to_pylist(), confusion, ScoreHistogram(*sums), with_tree, likelihood * _LOG_UNIT, beta
        )

    @property
    def documents(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    @property
    def f_name(self) -> str:
        return f"F{self.beta:g} score"

    def by_category(self) -> dict[str, np.ndarray]:
        right, given = self.confusion.diagonal(), self.confusion.sum(axis=0)
        return {
            "Precision": ratio(right, given),
            "Recall": ratio(right, self.documents),
            self.f_name: f_score(right, given, self.documents, self.beta),
        }

    def measures(self) -> dict[str, float]:
        total = int(self.documents.sum())
        found = {"Accuracy": float(self.confusion.diagonal().sum() / total)}
        for average, weights in (("macro avg", None), ("weighted avg", self.documents)):
            for name, values in self.by_category().items():
                found[f"{name} ({average})"] = float(np.average(values, weights=weights))
        if self.with_tree.any():
            found["Log-likelihood"] = float(self.likelihood.sum())
            found["Log-likelihood (doc avg)"] = float(self.likelihood.sum() / self.with_tree.sum())
        found["Expected calibration error"] = self.histogram.calibration_error()
        return found | {"Documents evaluated": total}


def _counts(documents: pa.RecordBatch, classifier: Classifier, trees: Scorer) -> Iterator[pa.Table]:
    for batch in classifier.slices(documents):
        tokens = trees.analyzer.tokens(batch)
        scores, likelihoods = (
            scorer.weights.scores(*scorer.features(tokens)[1:]) for scorer in (classifier.scorer, trees)
        )
        own = numbers(pc.index_in(batch["label"], classifier.labels).fill_null(-1))
        yield confusion_counts(
            batch["label"],
            classifier.labels.take(scores.argmax(axis=1)),
            softmax(scores, axis=1).max(axis=1),
            np.where(own < 0, np.nan, likelihoods[np.arange(len(own)), own]),
        )


def evaluate_multinet(
    model: Multinet, documents: Dataset[pa.RecordBatch], beta: float = BETA, activity: str = "Evaluating"
) -> CategoryEvaluation:
    shared = documents.engine.share((model.classifier(), model.likelihood()))
    counts = documents.map_partitions(
        lambda batches: (table for batch in batches for table in _counts(batch, *shared()))
    )
    return CategoryEvaluation.of(sum_by_key(counts, _KEYS).collect(activity), beta)
