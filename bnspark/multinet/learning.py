"""The default method's weights on the trees' terms and edges: each category against the rest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from bnspark.arrays import rows_of
from bnspark.engine import Dataset
from bnspark.linear import Schedule, learn_weights
from bnspark.matrices import presence
from bnspark.multinet.calibration import fit_sharpness, held_out_folds
from bnspark.multinet.examples import Examples
from bnspark.multinet.features import Encoder, Weighting, Weights
from bnspark.multinet.forest import Forest

SCHEDULE = Schedule(passes=6, rate=0.5, damping=2.0)
_CONSTANT = 0.1  # the value of a feature that every document has, which lets each category's bias move

# These bound a task's memory and the model's size, whatever the corpus.
SAMPLE_ENTRIES = 12_000_000
MODEL_WEIGHTS = 16_000_000
_TASK_ARCS = 4_000_000  # terms times the task's categories
_TASK_REACH = 60_000_000  # sampled entries times the task's categories, of which some are present edges
_FEWEST_DOCUMENTS = 30  # sampling leaves a category about this many, however long they are


def sample_rates(documents: np.ndarray, entries: np.ndarray, budget: int) -> np.ndarray:
    """The share to take of each category: the largest are cut to one size, until all fit the budget."""
    ordered = np.sort(entries)
    # The size at which to cut, if all before this place were left whole.
    cuts = (budget - (np.cumsum(ordered) - ordered)) / np.arange(len(ordered), 0, -1)
    return np.minimum(np.maximum(cuts.max() / np.maximum(entries, 1), _FEWEST_DOCUMENTS / documents), 1)


@dataclass(frozen=True)
class _Plan:
    weighting: Weighting
    idf: np.ndarray
    edge_terms: np.ndarray
    edge_parents: np.ndarray
    edge_categories: np.ndarray
    blocks: list[np.ndarray]  # each task's categories, which are consecutive
    most_weights: int  # for one category
    calibrate: bool


class _Learned(NamedTuple):
    weights: csr_array  # the block's categories by all features
    biases: np.ndarray
    margins: np.ndarray  # held-out documents by the block's categories
    truth: np.ndarray  # each held-out document's category


def _scaled_arcs(rows: csr_array, positives: csr_array, edge_targets: np.ndarray) -> csr_array:
    """Arcs from each term, and the constant, to every target, and from each edge to its own.

    Each is scaled by the square root of its absolute log-count ratio (after Wang and Manning, 2012).
    """
    terms, targets = rows.shape[1] - 1 - len(edge_targets), positives.shape[1]
    inside = (positives.T.tocsr() @ presence(rows)).T.tocsr()
    overall = np.bincount(rows.indices, minlength=rows.shape[1])
    own_terms = inside[:terms].toarray()
    own_edges = inside[terms + 1 :][np.arange(len(edge_targets)), edge_targets] if len(edge_targets) else 0
    own_total = own_terms.sum(axis=0)
    balance = (overall[:terms].sum() - own_total + terms) / (own_total + terms)

    def scale(own: np.ndarray | int, anywhere: np.ndarray, factor: np.ndarray) -> np.ndarray:
        return np.sqrt(np.abs(np.log((own + 1) / (anywhere - own + 1) * factor))).ravel()

    scales = [scale(own_terms, overall[:terms, None], balance), np.ones(targets)]
    scales.append(scale(own_edges, overall[terms + 1 :], balance[edge_targets]))
    columns = np.concatenate([np.tile(np.arange(targets), terms + 1), edge_targets])
    dense = (terms + 1) * targets
    offsets = np.concatenate([np.arange(0, dense, targets), dense + np.arange(len(edge_targets) + 1)])
    return csr_array((np.concatenate(scales), columns, offsets), shape=(rows.shape[1], targets))


def _fit(rows: csr_array, positives: csr_array, edge_targets: np.ndarray, most: int) -> csr_array:
    """Targets by features, with each target's `most` greatest weights."""
    arcs = _scaled_arcs(rows, positives, edge_targets)
    arcs.data = learn_weights(rows, positives, arcs, SCHEDULE)
    weights = arcs.T.tocsr()
    for own in np.split(weights.data, weights.indptr[1:-1]):
        if len(own) > most:
            own[np.abs(own) < np.partition(np.abs(own), -most)[-most]] = 0
    weights.eliminate_zeros()
    return weights


def _learn_block(examples: Examples, plan: _Plan, block: np.ndarray) -> _Learned:
    edges = np.flatnonzero(np.isin(plan.edge_categories, block))
    encoder = Encoder(plan.edge_terms[edges], plan.edge_parents[edges], plan.idf, plan.weighting)
    term_values, edge_values = encoder.encode(examples.amounts)
    constant = csr_array(np.full((len(examples.keys), 1), _CONSTANT, np.float32))
    rows = hstack([term_values, constant, edge_values], format="csr")
    del term_values, edge_values
    positives = csr_array(examples.categories[:, None] == block, dtype=np.int32)
    targets = plan.edge_categories[edges] - block[0]
    margins, truth = [np.zeros((0, len(block)))], [examples.categories[:0]]
    for fold in held_out_folds(examples.keys) if plan.calibrate else ():
        trial = _fit(rows[~fold], positives[~fold], targets, plan.most_weights)
        margins.append((rows[fold] @ trial.T).toarray())
        truth.append(examples.categories[fold])
    weights, terms = _fit(rows, positives, targets, plan.most_weights), len(plan.idf)
    is_constant = weights.indices == terms
    biases = np.bincount(rows_of(weights.indptr), is_constant * weights.data * _CONSTANT, len(block))
    weights.data[is_constant] = 0
    features = np.concatenate([np.arange(terms), [0], terms + edges])[weights.indices]
    weights = csr_array((weights.data, features, weights.indptr), (len(block), terms + len(plan.edge_terms)))
    weights.eliminate_zeros()
    return _Learned(weights, biases, np.vstack(margins), np.concatenate(truth))


def learn_multinet_weights(
    examples: Dataset[Examples],
    sizes: tuple[np.ndarray, np.ndarray],
    forest: Forest,
    idf: np.ndarray,
    weighting: Weighting,
    calibrate: bool,
) -> Weights:
    """Weights whose softmax is calibrated. `sizes` has each category's documents and entries.

    Every task gets the same sample of all categories, and learns a block of them.
    """
    engine, rates = examples.engine, sample_rates(*sizes, SAMPLE_ENTRIES)
    load = max(len(idf) / _TASK_ARCS, sizes[1] @ rates / _TASK_REACH)
    block_count = min(len(rates), max(engine.parallelism, math.ceil(len(rates) * load)))
    edges = forest.edges(weighting.edge_documents)
    edge_columns = (forest.terms[edges], forest.parents[edges], forest.categories[edges])
    blocks = np.array_split(np.arange(len(rates)), block_count)
    plan = engine.share(_Plan(weighting, idf, *edge_columns, blocks, MODEL_WEIGHTS // len(rates), calibrate))

    def scatter(batches: Iterator[Examples]) -> Iterator[tuple[int, Examples]]:
        for batch in batches:
            sample = batch.take(batch.sample(rates))
            yield from ((block, sample) for block in range(block_count))

    def learn(block: int, batches: Iterator[Examples]) -> Iterator[_Learned]:
        yield _learn_block(Examples.in_order(list(batches)), plan(), plan().blocks[block])

    tasks = examples.map_partitions(scatter).shuffle(block_count).map_numbered(learn)
    weights, biases, margins, truths = zip(*tasks.collect("Learning weights"), strict=True)
    # The lower bound keeps the categories apart when a corpus is too small to show any skill.
    sharpness = fit_sharpness(np.hstack(margins), truths[0], 1, 64) if calibrate else 1.0
    # A category that was sampled is likelier than the learner saw it.
    constants = sharpness * np.concatenate(biases) - np.log(rates)
    return Weights.of(vstack(weights).T.tocsr() * sharpness, constants, np.zeros(len(rates)))
