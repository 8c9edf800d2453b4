"""Turn scores into probabilities, with one factor that is fitted on held-out documents."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import softmax

from bnspark.engine import Dataset
from bnspark.multinet.examples import Examples
from bnspark.multinet.features import Encoder, Weights
from bnspark.multinet.forest import Forest

_FOLDS = 5
_ENOUGH = 2000  # held-out documents
_FLOOR = 1e-4  # under a probability, so that a few long documents that are badly wrong do not rule the fit


def _fold_count(documents: int) -> int:
    return max(_FOLDS, documents // (2 * _ENOUGH))


def held_out_folds(keys: np.ndarray) -> list[np.ndarray]:
    """Masks of documents to hold out in turn, as few as give enough of them. Equal keys stay together."""
    folds = np.unique(keys, return_inverse=True)[1] % _fold_count(len(keys))
    sizes = np.bincount(folds)
    return [folds == fold for fold in np.flatnonzero(np.cumsum(sizes) - sizes < _ENOUGH)]


def fit_sharpness(scores: np.ndarray, truth: np.ndarray, low: float, high: float) -> float:
    """The factor, within bounds, under which the softmax of the scores makes the truth likeliest."""
    scores = np.ascontiguousarray(scores, np.float64)
    # As in Platt's scaling, n cases without an error still leave a doubt of 1 / (n + 2).
    doubt = 1 / (len(truth) + 2)
    wanted = (1 - doubt) * (truth[:, None] == np.arange(scores.shape[1])) + doubt / scores.shape[1]
    for _ in range(3):
        factors = np.geomspace(low, high, 9)
        fits = [(wanted * np.log(softmax(each * scores, axis=1) + _FLOOR)).sum() for each in factors]
        best = int(np.argmax(fits))
        low, high = factors[max(best - 1, 0)], factors[min(best + 1, 8)]
    return float(f"{factors[best]:.3g}")


def table_sharpness(
    examples: Dataset[Examples], documents: int, fit: Callable[[Dataset[Examples]], tuple[Forest, Weights]]
) -> float:
    """The factor for the paper's method. `fit` learns trees, and their weights, from some of the examples."""
    folds = np.uint64(_fold_count(documents))
    forest, weights = fit(examples.map(lambda batch: batch.take(np.flatnonzero(batch.keys % folds != 1))))
    edges = forest.edges(0)
    encoder = Encoder(forest.terms[edges], forest.parents[edges], np.ones(forest.dictionary_size), None)
    shared = examples.engine.share((encoder, weights))

    def score(batches: Iterator[Examples]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        encoder, weights = shared()
        for batch in batches:
            held_out = batch.take(np.flatnonzero(batch.keys % folds == 1))
            yield held_out.keys, held_out.categories, weights.scores(*encoder.encode(held_out.amounts))

    scored = examples.map_partitions(score).collect("Calibrating")
    keys, truth, scores = (np.concatenate(column) for column in zip(*scored, strict=True))
    order = np.lexsort((truth, keys))
    return fit_sharpness(scores[order], truth[order], 0.005, 1) if len(keys) else 1.0
