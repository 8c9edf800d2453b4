"""Learn the weights of the training arcs, in tasks over blocks of concepts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from bnspark.indexer.arcs import Folds
from bnspark.indexer.examples import Examples, TrainingSet
from bnspark.indexer.features import tf_idf
from bnspark.linear import Schedule, learn_weights
from bnspark.matrices import selected

# Each is the best on held-out documents. A bias below -1 spares a concept that a document only faintly
# suggests by mistake, which leaves the gate more to choose from but ranks worse alone.
FOR_THE_GATE = Schedule(passes=4, rate=0.3, bias=-1.3, damping=0.2)
ALONE = Schedule(passes=4, rate=0.3, bias=-1.0, damping=0.5)
# A task holds a sample of all documents, and its own concepts' other documents, each of about this many
# feature entries at most. That bounds its memory whatever the size of the corpus.
ENTRIES_PER_TASK = 6_000_000


class _Piece(NamedTuple):
    keys: np.ndarray
    counts: csr_array
    positives: csr_array
    folds: np.ndarray
    sampled: np.ndarray  # whether the document is also a negative for the concepts that it lacks


class _Plan(NamedTuple):
    rate: float  # the share of all documents that serve as negatives
    concept_rates: np.ndarray  # the share of each concept's documents that it learns from
    blocks: np.ndarray  # of each concept
    block_count: int


def _plan(training: TrainingSet) -> _Plan:
    budget, entries = ENTRIES_PER_TASK, training.frequencies.sum()
    rate = min(1.0, budget / entries)
    own = training.concept_documents * (entries / training.size)
    concept_rates = np.clip(budget / 4 / np.maximum(own, 1), rate, 1)
    needed, cores = (own * (concept_rates - rate)).sum() / budget, training.batches.engine.parallelism
    count = cores * (int(needed / cores) + 1)  # whole rounds, so that no core waits at the end
    # Dealing concepts out by size evens both the blocks' memory and their work.
    blocks = np.empty(len(own), np.int64)
    blocks[np.argsort(-training.concept_documents, kind="stable")] = np.arange(len(own)) % count
    return _Plan(rate, concept_rates, blocks, count)


def _pieces(examples: Examples, counts: csr_array, plan: _Plan, folds: Folds) -> Iterator[tuple[int, _Piece]]:
    subjects = examples.subjects
    draws = examples.draws * 4096 % 1  # the lower bits, which are independent of the fold
    wanted = np.repeat(draws, np.diff(subjects.indptr)) < plan.concept_rates[subjects.indices]
    for block in range(plan.block_count):
        positives = selected(subjects, wanted & (plan.blocks[subjects.indices] == block))
        rows = np.flatnonzero((draws < plan.rate) | (np.diff(positives.indptr) > 0))
        fold = folds.of(examples.draws[rows])
        yield block, _Piece(examples.keys[rows], counts[rows], positives[rows], fold, draws[rows] < plan.rate)


def learn_arcs(
    training: TrainingSet,
    arcs: Sequence[csr_array],
    idf: Sequence[np.ndarray],
    folds: Folds,
    schedule: Schedule,
) -> list[np.ndarray]:
    """The weights of each variant's arcs, given those arcs (features by concepts) and its idf."""
    engine, table, size = training.batches.engine, training.table, len(training.vocabulary)
    plan = _plan(training)
    shared_plan, shared_idf = engine.share(plan), engine.share(idf)
    shared_arcs = engine.share([(variant.indptr, variant.indices) for variant in arcs])

    def scatter(batches: Iterator[Examples]) -> Iterator[tuple[int, _Piece]]:
        for examples in batches:
            yield from _pieces(examples, examples.in_vocabulary(table(), size), shared_plan(), folds)

    def learn(block: int, pieces: Iterator[_Piece]) -> Iterator[list[np.ndarray]]:
        mine = shared_plan().blocks == block
        piece = _in_order(list(pieces))
        weights = []
        for variant, (offsets, concepts) in enumerate(shared_arcs()):
            structure = csr_array((np.ones(len(concepts), np.float32), concepts, offsets), (size, len(mine)))
            rows = np.flatnonzero((piece.folds != variant) | (variant == folds.count))
            features = tf_idf(piece.counts[rows], shared_idf()[variant])
            own = selected(structure, mine[concepts])[:, mine]
            weights.append(
                learn_weights(features, piece.positives[rows][:, mine], own, schedule, piece.sampled[rows])
            )
        yield weights

    learned = training.batches.map_partitions(scatter).shuffle(plan.block_count).map_numbered(learn)
    by_block = learned.collect("Learning weights")
    results = []
    for variant, structure in enumerate(arcs):
        weights = np.empty(structure.nnz, np.float32)
        weights[np.argsort(plan.blocks.astype(np.uint16)[structure.indices], kind="stable")] = np.concatenate(
            [block[variant] for block in by_block]
        )
        results.append(weights)
    return results


def _in_order(pieces: list[_Piece]) -> _Piece:
    """The documents in an order that depends on their content alone, and mixes the folds."""
    keys, counts, positives, folds, sampled = zip(*pieces, strict=True)
    key = np.concatenate(keys)
    order = np.argsort(key * np.uint64(0x9E3779B97F4A7C15))
    rows, answers = (vstack(parts, format="csr")[order] for parts in (counts, positives))
    return _Piece(key[order], rows, answers, np.concatenate(folds)[order], np.concatenate(sampled)[order])
