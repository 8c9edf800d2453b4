"""Evaluate rankings against the documents' own subjects, in one pass, on any engine."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, eye_array

from bnspark.arrays import list_array, offsets_of, pair_keys, rows_of
from bnspark.counting import NAMES_KEPT, most_common, sum_by_key
from bnspark.engine import Dataset
from bnspark.errors import BnsparkError
from bnspark.evaluation.options import DEPTH
from bnspark.evaluation.subjects import SubjectCounts, level_counts, summarize
from bnspark.evaluation.tally import RECALL_RANKS, Marked, Tally, among, f_score, precision_recall_f1
from bnspark.hashing import string_keys
from bnspark.indexer.model import Indexer
from bnspark.indexer.options import SuggestOptions
from bnspark.indexer.ranking import Ranking
from bnspark.indexer.tables import link_matrix
from bnspark.thesaurus.model import Thesaurus
from bnspark.thesaurus.subjects import SubjectResolver

# Documents and their rankings. A concept one past the thesaurus's last is a subject that it lacks.
Ranked = tuple[pa.RecordBatch, Ranking]

_AVERAGES = ("doc avg", "subj avg", "weighted subj avg", "microavg")
# Every measure, in the order in which they are shown.
MEASURES = {
    "Annif's measures": (
        *(f"{name} ({average})" for average in _AVERAGES for name in ("Precision", "Recall", "F1 score")),
        *("F1@5", "NDCG", "NDCG@5", "NDCG@10", "Precision@1", "Precision@3", "Precision@5"),
        *("True positives", "False positives", "False negatives", "Documents evaluated"),
    ),
    "The thesaurus paper's measures": (
        *("Micro break-even point", "Macro break-even point", "Average precision (11-point)"),
        *("Micro F1@5", "Macro F1@5", *(f"Recall@{n}" for n in RECALL_RANKS)),
    ),
    "Near misses and calibration": (
        *("Hierarchical precision", "Hierarchical recall", "Hierarchical F1", "Expected calibration error"),
    ),
}
_SAMPLES = 8


class Judge:
    """Knows the thesaurus, and which suggestions count. Sampling keeps some documents for a report."""

    def __init__(
        self, thesaurus: Thesaurus, language: str, options: SuggestOptions, sampling: bool = False
    ) -> None:
        self.resolver = SubjectResolver(thesaurus, language)
        self.allowed = thesaurus.select(options.include, options.exclude)
        self.limit, self.sampling = options.limit, sampling
        step = link_matrix(thesaurus.broader, len(thesaurus) + 1).astype(bool)
        self.ancestors: csr_array = eye_array(len(thesaurus) + 1, dtype=bool, format="csr")
        above = step
        while above.nnz:
            self.ancestors, above = self.ancestors + above, above @ step

    def mark(self, documents: pa.RecordBatch, ranking: Ranking, threshold: float) -> tuple[Marked, "_Part"]:
        offsets, subjects, unknown = self.resolver.resolve(documents["subjects"])
        allowed = self.allowed[subjects]
        offsets, subjects = offsets_of(allowed)[offsets], subjects[allowed]
        marked = Marked.of(ranking, offsets, subjects, self.limit, threshold)
        part = _Part(Tally.of(marked, self.ancestors), len(documents), unknown.total(), unknown)
        if self.sampling:
            part.samples = self._drawn(documents.filter(np.diff(offsets) > 0), marked)
        return marked, part

    def _drawn(self, documents: pa.RecordBatch, marked: Marked) -> list[tuple[tuple, pa.RecordBatch]]:
        """Drawn by the ids' keys: nobody picks them, and reports on one corpus show the same ones."""
        keys = string_keys(documents["id"])
        offsets, concepts, scores = marked.ranking.filter(marked.kept)
        for name, column in (
            ("wanted", list_array(marked.subject_offsets, marked.subjects)),
            ("suggested", list_array(offsets, concepts)),
            ("scores", list_array(offsets, scores)),
        ):
            documents = documents.append_column(name, column)
        order = pa.table({"key": keys, "text": documents["text"], "row": np.arange(len(keys))})
        first = order.filter(keys <= np.sort(keys)[:_SAMPLES].max(initial=0))
        first = first.sort_by([("key", "ascending"), ("text", "ascending")])[:_SAMPLES]
        return [((row["key"], row["text"]), documents.take([row["row"]])) for row in first.to_pylist()]


@dataclass
class _Part:
    """What some batches have to tell the driver."""

    tally: Tally
    read: int
    unknown_uses: int
    unknown: Counter[str]
    samples: list[tuple[tuple, pa.RecordBatch]] = field(default_factory=list)

    def __add__(self, other: "_Part") -> "_Part":
        return _Part(
            self.tally + other.tally,
            self.read + other.read,
            self.unknown_uses + other.unknown_uses,
            self.unknown + other.unknown,
            sorted(self.samples + other.samples, key=lambda sample: sample[0])[:_SAMPLES],
        )


@dataclass(frozen=True)
class Evaluation:
    tally: Tally
    subjects: SubjectCounts
    without_subjects: int  # documents that were left out
    unknown_subjects: int  # uses of subjects that the thesaurus lacks
    commonest_unknown: dict[str, int]
    samples: list[pa.RecordBatch]  # a document each, with its wanted and suggested concepts and their scores

    def by_subject(self) -> dict[str, np.ndarray]:
        return precision_recall_f1(self.subjects.right, self.subjects.suggested, self.subjects.wanted)

    def measures(self) -> dict[str, float]:
        subjects, found = self.subjects, self.tally.measures()
        for name, values in self.by_subject().items():
            found[f"{name} (subj avg)"] = float(values.mean())
            found[f"{name} (weighted subj avg)"] = float(np.average(values, weights=subjects.wanted))
        used = subjects.wanted > 0
        in_five = f_score(subjects.right_in_five, subjects.suggested_in_five, subjects.wanted)
        found["Micro break-even point"] = subjects.micro_break_even
        found["Macro break-even point"] = float(subjects.break_even[used].mean())
        found["Macro F1@5"] = float(in_five[used].mean())
        return {name: found[name] for names in MEASURES.values() for name in names}


def rank_documents(
    indexer: Indexer, options: SuggestOptions, documents: Dataset[pa.RecordBatch]
) -> Dataset[Ranked]:
    """Rankings that go on past the limit and the threshold, as the paper's measures need."""
    # The default method weighs more candidates for a longer list, so its start may differ from a short one.
    limits = {max(options.limit, DEPTH)} | ({options.limit} if indexer.method == "default" else set())
    suggesters = [indexer.suggester(replace(options, limit=n, threshold=0.0)) for n in sorted(limits)]
    shared, limit = documents.engine.share(suggesters), options.limit

    def rank(batches: Iterator[pa.RecordBatch]) -> Iterator[Ranked]:
        for batch in shared()[-1].slices(batches):
            first, *deeper = (suggester.rank(batch) for suggester in shared())
            yield batch, _continued(first, deeper[0], limit) if deeper else first

    return documents.map_partitions(rank)


def _continued(first: Ranking, deep: Ranking, limit: int) -> Ranking:
    """The lists that `index` writes. Those that are full go on with the rest of the deeper ones."""
    documents, full = rows_of(deep.offsets), np.diff(first.offsets) == limit
    listed = np.sort(pair_keys(rows_of(first.offsets), first.concepts))
    rest = deep.filter(full[documents] & ~among(pair_keys(documents, deep.concepts), listed))
    places = np.repeat(rest.offsets[:-1], np.diff(first.offsets))
    concepts, scores = (np.insert(rest[i], places, first[i]) for i in (1, 2))
    return Ranking(first.offsets + rest.offsets, concepts, scores)


def evaluate_rankings(
    ranked: Dataset[Ranked], judge: Judge, threshold: float, activity: str = "Evaluating"
) -> Evaluation:
    shared, ledger = ranked.engine.share(judge), ranked.engine.ledger()

    def mark(partition: int, batches: Iterator[Ranked]) -> Iterator[pa.Table]:
        total = None
        for documents, ranking in batches:
            marked, part = shared().mark(documents, ranking, threshold)
            total = total + part if total else part
            yield level_counts(marked)
        if total:
            total.unknown = Counter(most_common(total.unknown, NAMES_KEPT))
            ledger.put(partition, total)

    summaries = sum_by_key(ranked.map_numbered(mark), ["concept", "level"]).map(summarize).collect(activity)
    if not ledger.entries():
        raise BnsparkError("There are no documents to evaluate.")
    whole: _Part = reduce(add, ledger.entries().values())
    commonest = most_common(whole.unknown, 5)
    if not whole.tally.documents:
        hint = f" The commonest subjects that it lacks are: {', '.join(commonest)}." if commonest else ""
        raise BnsparkError(f"No document has a subject from the thesaurus to be evaluated against.{hint}")
    return Evaluation(
        whole.tally,
        SubjectCounts.of(summaries, len(judge.allowed)),
        whole.read - whole.tally.documents,
        whole.unknown_uses,
        commonest,
        [document for _, document in whole.samples],
    )
