"""Count how often each feature occurs with each concept, in tasks over blocks of features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from bnspark.indexer.examples import Examples, TrainingSet
from bnspark.indexer.tables import strongest

_PAIRS_PER_TASK = 5_000_000  # each distinct one takes about 100 bytes while it is counted
_PENDING_ENTRIES = 4_000_000


@dataclass(frozen=True)
class Folds:
    """Shares of the documents to hold out. Variant k leaves out fold k, and the last variant nothing."""

    count: int = 0
    width: float = 1.0

    def of(self, draws: np.ndarray) -> np.ndarray:
        """Each document's fold, or `count` if it is in none."""
        return np.minimum(draws / self.width, self.count).astype(np.int8)


class Arcs(NamedTuple):
    together: csr_array  # features by concepts, pruned: N(T,C) of equation 14
    totals: np.ndarray  # for each feature: N(T)
    assignments: np.ndarray  # the row sums of `together` before pruning
    concept_totals: np.ndarray  # and its column sums


class _Piece(NamedTuple):
    amounts: csr_array
    subjects: csr_array
    folds: np.ndarray


def count_arcs(
    training: TrainingSet,
    amounts: Callable[[Examples, csr_array], csr_array],
    width: int,
    limit: int | None,
    folds: Folds,
) -> list[Arcs]:
    """The arcs of each variant, at most `limit` to a feature.

    amounts: a batch and its feature counts to the documents-by-`width` matrix that is summed. It holds
    integers, whose sums do not depend on their order.
    """
    engine, table, size = training.batches.engine, training.table, len(training.vocabulary)
    concept_count = len(training.concept_documents)
    pairs = training.frequencies.sum() * training.concept_documents.sum() / training.size
    blocks = engine.parallelism * int(pairs / _PAIRS_PER_TASK / engine.parallelism + 1)

    def scatter(batches: Iterator[Examples]) -> Iterator[tuple[int, tuple[int, _Piece]]]:
        for examples in batches:
            by_feature = amounts(examples, examples.in_vocabulary(table(), size)).tocsc()
            for block in range(blocks):
                part = by_feature[:, block::blocks].tocsr()
                rows = np.flatnonzero(np.diff(part.indptr))
                yield (
                    block,
                    (block, _Piece(part[rows], examples.subjects[rows], folds.of(examples.draws[rows]))),
                )

    def count(items: Iterator[tuple[int, _Piece]]) -> Iterator[list[Arcs]]:
        yield _variants((piece for _, piece in items), concept_count, limit, folds)

    counted = (
        training.batches.map_partitions(scatter)
        .shuffle(blocks)
        .map_partitions(count)
        .collect("Counting arcs")
    )
    order = np.argsort(np.concatenate([np.arange(block, width, blocks) for block in range(blocks)]))
    return [
        Arcs(
            vstack([arcs.together for arcs in variant], format="csr")[order],
            np.concatenate([arcs.totals for arcs in variant])[order],
            np.concatenate([arcs.assignments for arcs in variant])[order],
            np.sum([arcs.concept_totals for arcs in variant], axis=0),
        )
        for variant in zip(*counted, strict=True)
    ]


def _merged(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """Fewer and larger pieces, since each one costs a pass over the running sums."""
    pending: list[_Piece] = []
    entries = 0
    for piece in pieces:
        if entries > _PENDING_ENTRIES:
            yield _joined(pending)
            pending, entries = [], 0
        pending.append(piece)
        entries += piece.amounts.nnz
    yield _joined(pending)


def _joined(pieces: list[_Piece]) -> _Piece:
    amounts, subjects, folds = zip(*pieces, strict=True)
    return _Piece(vstack(amounts, format="csr"), vstack(subjects, format="csr"), np.concatenate(folds))


def _variants(pieces: Iterator[_Piece], concept_count: int, limit: int | None, folds: Folds) -> list[Arcs]:
    together: dict[int, csr_array] = {}
    totals: dict[int, np.ndarray] = {}
    for piece in _merged(pieces):
        for fold in range(folds.count + 1):
            # The last sum is of every document, and each variant takes its own fold away from it.
            rows = piece.folds == fold if fold < folds.count else slice(None)
            by_feature = piece.amounts[rows].T.tocsr().astype(np.int64)
            product = (
                (by_feature @ piece.subjects[rows].astype(np.int64)).tocsc().tocsr()
            )  # sorts in linear time
            together[fold] = together[fold] + product if fold in together else product
            totals[fold] = totals.get(fold, 0) + by_feature.sum(axis=1)
    whole, whole_totals = together.pop(folds.count), totals[folds.count]
    held_out = [_pruned(whole - part, whole_totals - totals[fold], limit) for fold, part in together.items()]
    return [*held_out, _pruned(whole, whole_totals, limit)]


def _pruned(together: csr_array, totals: np.ndarray, limit: int | None) -> Arcs:
    kept = strongest(together, limit)
    parts = (kept.data.astype(np.float32), kept.indices.astype(np.int32), kept.indptr.astype(np.int32))
    return Arcs(csr_array(parts, shape=kept.shape), totals, together.sum(axis=1), together.sum(axis=0))
