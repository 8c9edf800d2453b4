"""Sums over documents, from which the measures of a ranking follow. Tallies of batches add up."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bnspark.arrays import offsets_of, pair_keys, rows_of
from bnspark.indexer.ranking import Ranking

# Fractions are summed as whole multiples of this, so that the order of the batches has no say.
UNIT = 2.0**-30
RANKS = 20
RECALL_RANKS = (5, 7, 10, 12, 15, 17, 20)  # those of the paper's figure 5
CALIBRATED_RANKS = 10
THRESHOLDS = (np.arange(100) / 100).astype(np.float32)


def units(fractions: np.ndarray, unit: float = UNIT) -> np.ndarray:
    return np.rint(fractions / unit).astype(np.int64)


def ratio(part: np.ndarray | float, total: np.ndarray | float) -> np.ndarray:
    """0/0 is 0."""
    return np.divide(part, np.where(total == 0, 1, total))


def f_score(right: np.ndarray, suggested: np.ndarray, wanted: np.ndarray, beta: float = 1) -> np.ndarray:
    return ratio((1 + beta**2) * right, beta**2 * wanted + suggested)


def precision_recall_f1(
    right: np.ndarray, suggested: np.ndarray, wanted: np.ndarray
) -> dict[str, np.ndarray]:
    return {
        "Precision": ratio(right, suggested),
        "Recall": ratio(right, wanted),
        "F1 score": f_score(right, suggested, wanted),
    }


def among(keys: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    return np.append(ascending, -1)[np.searchsorted(ascending, keys)] == keys


def score_bins(scores: np.ndarray) -> np.ndarray:
    """The highest of THRESHOLDS that each score reaches."""
    bins = np.minimum(scores * len(THRESHOLDS), len(THRESHOLDS) - 1).astype(np.int64)
    # The product can round across a threshold, which --threshold would not.
    bins -= scores < THRESHOLDS[bins]
    return bins + (scores >= np.append(THRESHOLDS[1:], np.inf)[bins])


@dataclass(frozen=True)
class ScoreHistogram:
    """For each of THRESHOLDS, the answers whose score lies from it up to the next."""

    answers: np.ndarray
    right: np.ndarray
    scores: np.ndarray  # their sum, in UNITs

    def at_least(self) -> tuple[np.ndarray, np.ndarray]:
        """The answers, and the right ones, that each threshold keeps."""
        return self.answers[::-1].cumsum()[::-1], self.right[::-1].cumsum()[::-1]

    def calibration(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each tenth of the scale that has answers: how many, their mean score, and the share right."""
        answers, right, scores = (sums.reshape(10, -1).sum(axis=1) for sums in vars(self).values())
        used = answers > 0
        return answers[used], scores[used] * UNIT / answers[used], right[used] / answers[used]

    def calibration_error(self) -> float:
        answers, promised, delivered = self.calibration()
        return float(ratio(answers @ np.abs(promised - delivered), answers.sum()))


@dataclass(frozen=True)
class Marked:
    """A batch's rankings beside its true subjects. Every document has at least one of those."""

    ranking: Ranking  # as deep as it is known
    subject_offsets: np.ndarray
    subjects: np.ndarray  # ascending within each document
    limit: int
    threshold: float

    @classmethod
    def of(
        cls,
        ranking: Ranking,
        offsets: np.ndarray,
        subjects: np.ndarray,
        limit: int = 10,
        threshold: float = 0,
    ) -> "Marked":
        """Leaves out the documents that have no subjects."""
        has = np.diff(offsets) > 0
        if not has.all():
            bounds = np.append(has, True)
            ranking = ranking.filter(np.repeat(has, np.diff(ranking.offsets)))
            ranking, offsets = ranking._replace(offsets=ranking.offsets[bounds]), offsets[bounds]
        return cls(ranking, offsets, subjects, limit, threshold)

    @cached_property
    def documents(self) -> np.ndarray:
        return rows_of(self.ranking.offsets)

    @cached_property
    def ranks(self) -> np.ndarray:
        return self.ranking.ranks()

    @cached_property
    def right(self) -> np.ndarray:
        wanted = pair_keys(rows_of(self.subject_offsets), self.subjects)
        return among(pair_keys(self.documents, self.ranking.concepts), wanted)

    @cached_property
    def kept(self) -> np.ndarray:
        """The suggestions that `index` would write."""
        return (self.ranks < self.limit) & (self.ranking.scores >= np.float32(self.threshold))


@dataclass(frozen=True)
class Tally:
    sums: Mapping[str, np.ndarray]  # all of integers

    @classmethod
    def of(cls, marked: Marked, ancestors: csr_array | None = None) -> "Tally":
        """Without `ancestors` the concepts' numbers need to hold only within the batch."""
        ranks, right, kept = marked.ranks, marked.right, marked.kept
        sums = {name: units(values).sum() for name, values in _by_document(marked).items()}
        sums["documents"] = np.int64(len(marked.subject_offsets) - 1)
        sums["pooled"] = np.array([np.sum(right & kept), kept.sum(), len(marked.subjects)])
        sums["ranked"] = np.bincount(ranks, minlength=RANKS)[:RANKS]
        sums["right"] = np.bincount(ranks[right], minlength=RANKS)[:RANKS]
        sums["limited"] = _histogram(marked, ranks < marked.limit)
        sums["calibrated"] = _histogram(marked, ranks < CALIBRATED_RANKS)
        if ancestors is not None:
            sums["hierarchy"] = _with_ancestors(marked, ancestors)
        return cls(sums)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally({name: value + other.sums[name] for name, value in self.sums.items()})

    @property
    def documents(self) -> int:
        return int(self.sums["documents"])

    @property
    def wanted(self) -> int:
        return int(self.sums["pooled"][2])

    def histogram(self, name: str) -> ScoreHistogram:
        """Of the suggestions within the limit ("limited"), or of the top ten ("calibrated")."""
        return ScoreHistogram(*self.sums[name])

    def by_rank(self) -> dict[str, np.ndarray]:
        """Pooled precision, recall and F1 of the first 1 to RANKS suggestions."""
        right, ranked = self.sums["right"].cumsum(), self.sums["ranked"].cumsum()
        return precision_recall_f1(right, ranked, self.sums["pooled"][2])

    def by_threshold(self) -> dict[str, np.ndarray]:
        suggested, right = self.histogram("limited").at_least()
        return precision_recall_f1(right, suggested, self.sums["pooled"][2])

    def measures(self) -> dict[str, float]:
        """Every measure that needs no counts by subject. docs/evaluation.md defines them."""
        means = {name: value for name, value in self.sums.items() if name[0].isupper()}
        found = {name: ratio(value * UNIT, self.documents) for name, value in means.items()}
        found |= {f"{name} (microavg)": v for name, v in precision_recall_f1(*self.sums["pooled"]).items()}
        by_rank = self.by_rank()
        found["Micro F1@5"] = by_rank["F1 score"][4]
        found |= {f"Recall@{n}": by_rank["Recall"][n - 1] for n in RECALL_RANKS}
        if "hierarchy" in self.sums:
            names = ("Hierarchical precision", "Hierarchical recall", "Hierarchical F1")
            found |= zip(names, precision_recall_f1(*self.sums["hierarchy"]).values(), strict=True)
        right, suggested, wanted = self.sums["pooled"].tolist()
        return {name: float(value) for name, value in found.items()} | {
            "Expected calibration error": self.histogram("calibrated").calibration_error(),
            "True positives": right,
            "False positives": suggested - right,
            "False negatives": wanted - right,
            "Documents evaluated": self.documents,
        }


def _by_document(marked: Marked) -> dict[str, np.ndarray]:
    """The measures that are averaged over documents."""
    wanted = np.diff(marked.subject_offsets)
    suggested = np.diff(offsets_of(marked.kept)[marked.ranking.offsets])
    hits = np.flatnonzero(marked.right & marked.kept)
    documents, ranks = marked.documents[hits], marked.ranks[hits]

    def right(first: int) -> np.ndarray:
        return np.bincount(documents[ranks < first], minlength=len(wanted))

    def ndcg(first: int) -> np.ndarray:
        gain = np.bincount(documents, (ranks < first) / np.log2(ranks + 2), len(wanted))
        ideal = np.cumsum(1 / np.log2(np.arange(wanted.max(initial=0)) + 2))
        return gain / ideal[np.minimum(wanted, first) - 1]

    everything = np.iinfo(np.int32).max
    plain = precision_recall_f1(right(everything), suggested, wanted)
    return {
        **{f"{name} (doc avg)": values for name, values in plain.items()},
        "F1@5": f_score(right(5), np.minimum(suggested, 5), wanted),
        "NDCG": ndcg(everything),
        **{f"NDCG@{k}": ndcg(k) for k in (5, 10)},
        **{f"Precision@{k}": ratio(right(k), np.minimum(suggested, k)) for k in (1, 3, 5)},
        "Average precision (11-point)": _eleven_point_precision(marked, wanted),
    }


def _eleven_point_precision(marked: Marked, wanted: np.ndarray) -> np.ndarray:
    documents, ranks = marked.documents[marked.right], marked.ranks[marked.right]
    found = np.arange(len(documents)) - np.searchsorted(documents, documents) + 1
    best = np.zeros((len(wanted), 11))  # by recall, from 1.0 down to 0.0
    np.maximum.at(best, (documents, 10 - 10 * found // wanted[documents]), found / (ranks + 1))
    return np.maximum.accumulate(best, axis=1).mean(axis=1)


def _histogram(marked: Marked, chosen: np.ndarray) -> np.ndarray:
    scores = marked.ranking.scores[chosen]
    return binned(score_bins(scores), np.ones(len(scores), np.int64), marked.right[chosen], units(scores))


def binned(bins: np.ndarray, *counts: np.ndarray) -> np.ndarray:
    """For each array of integers, its exact sum in each bin of THRESHOLDS."""
    sums = np.zeros((len(counts), len(THRESHOLDS)), np.int64)
    for row, values in zip(sums, counts, strict=True):
        np.add.at(row, bins, values.astype(np.int64))
    return sums


def _with_ancestors(marked: Marked, ancestors: csr_array) -> np.ndarray:
    """Right, suggested and wanted, once both sides also hold every concept above their own."""

    def widened(offsets: np.ndarray, concepts: np.ndarray) -> csr_array:
        shape = (len(offsets) - 1, ancestors.shape[0])
        return csr_array((np.ones(len(concepts), bool), concepts, offsets), shape) @ ancestors

    suggested = widened(*marked.ranking.filter(marked.kept)[:2])
    wanted = widened(marked.subject_offsets, marked.subjects)
    return np.array([suggested.multiply(wanted).nnz, suggested.nnz, wanted.nnz])
