"""The sparse linear learner: one classifier per target, on the arcs that it is given.

AdaGrad on squared hinge loss, with the bias fixed. Targets never affect each other, so any division of
them into blocks gives the same weights.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from bnspark.jit import kernel, leaf, prefetch
from bnspark.matrices import structure_of

_LOOK_AHEAD = 256  # features: a book's would leave the cache before they were used


@dataclass(frozen=True)
class Schedule:
    passes: int = 4
    rate: float = 0.5
    bias: float = -1.0  # a target that no feature reaches is a correct negative, and costs no time
    damping: float = 1e-3  # the starting sum of squared gradients: more makes rare features learn less


@leaf
def _forward(
    features: np.ndarray,
    values: np.ndarray,
    arc_offsets: np.ndarray,
    arc_targets: np.ndarray,
    weights: np.ndarray,
    margins: np.ndarray,
) -> None:
    for i in range(len(features)):
        value = values[i]
        for arc in range(np.uint64(arc_offsets[features[i]]), np.uint64(arc_offsets[features[i] + 1])):
            margins[arc_targets[arc]] += value * weights[arc]


@leaf
def _step(
    errors: np.ndarray, scales: np.ndarray, rate: np.float32, weights: np.ndarray, squares: np.ndarray
) -> None:
    for i in range(len(weights)):
        gradient = errors[i] * scales[i]
        square = squares[i] + gradient * gradient
        squares[i] = square
        weights[i] -= rate * scales[i] * gradient / np.sqrt(square)


@leaf
def _clear(
    features: np.ndarray, arc_offsets: np.ndarray, arc_targets: np.ndarray, margins: np.ndarray
) -> None:
    if len(margins) < 256 * len(features):  # a wipe is then cheaper than a third walk
        for target in range(len(margins)):
            margins[target] = 0
        return
    for feature in features:
        for arc in range(arc_offsets[feature], arc_offsets[feature + 1]):
            margins[arc_targets[arc]] = 0


@leaf
def look_ahead(
    row_offsets: np.ndarray,
    features: np.ndarray,
    row: int,
    arc_offsets: np.ndarray,
    arrays: tuple[np.ndarray, ...],
) -> None:
    """Fetch the next row's arcs from each array. Waiting for memory would otherwise take half the time."""
    last = len(row_offsets) - 1
    soon, later = row_offsets[min(row + 2, last)], row_offsets[min(row + 3, last)]
    for feature in features[row_offsets[row + 1] : soon][:_LOOK_AHEAD]:
        for arc in range(np.int64(arc_offsets[feature]), np.int64(arc_offsets[feature + 1]), 16):
            for array in arrays:
                prefetch(array, arc)
    for feature in features[soon:later][:_LOOK_AHEAD]:
        prefetch(arc_offsets, feature)


@kernel
def _one_pass(
    rows: tuple[np.ndarray, np.ndarray, np.ndarray],
    positives: tuple[np.ndarray, np.ndarray],
    arcs: tuple[np.ndarray, np.ndarray, np.ndarray],
    importance: np.ndarray,
    rate: np.float32,
    bias: np.float32,
    margins: np.ndarray,
    weights: np.ndarray,
    squares: np.ndarray,
) -> None:
    row_offsets, row_features, row_values = rows
    positive_offsets, positive_targets = positives
    arc_offsets, arc_targets, scales = arcs
    floor, zero = np.float32(-1 - bias), np.float32(0)  # a negative whose sum is above the floor has a loss
    own = np.zeros(len(margins), np.float32)  # the errors of the document's own targets
    errors = np.empty(len(margins), np.float32)
    fetched = weights, squares, scales, arc_targets.view(np.float32)
    for row in range(len(importance)):
        features = row_features[row_offsets[row] : row_offsets[row + 1]]
        values = row_values[row_offsets[row] : row_offsets[row + 1]]
        targets = positive_targets[positive_offsets[row] : positive_offsets[row + 1]]
        look_ahead(row_offsets, row_features, row, arc_offsets, fetched)
        _forward(features, values, arc_offsets, arc_targets, weights, margins)
        for target in targets:
            own[target], margins[target] = min(margins[target] + bias - 1, 0), floor
        for i in range(len(features)):
            # About half the arcs need no step, but stepping all of them at once beats choosing.
            arcs_of = slice(arc_offsets[features[i]], arc_offsets[features[i] + 1])
            reached, value, weight = arc_targets[arcs_of], values[i], importance[row]
            for j in range(len(reached)):
                errors[j] = value * (weight * max(margins[reached[j]] - floor, zero) + own[reached[j]])
            _step(errors, scales[arcs_of], rate, weights[arcs_of], squares[arcs_of])
        _clear(features, arc_offsets, arc_targets, margins)
        for target in targets:
            own[target] = margins[target] = 0


def learn_weights(
    rows: csr_array,
    positives: csr_array,
    arcs: csr_array,
    schedule: Schedule,
    negative_importance: np.ndarray | None = None,
) -> np.ndarray:
    """Learn a weight for each arc. A target's margin is the bias plus the sum of feature value times weight.

    rows: documents by features, in an order that does not follow the targets, such as by content key.
    positives: documents by targets. Every other pair is a negative.
    arcs: features by targets. An arc's value scales its feature for that target, and is already part of
        the weight that is returned.
    negative_importance: per document, how many negatives it stands for. 0 makes it a positive only.
    """
    weights = np.zeros(arcs.nnz, np.float32)
    squares = np.full(arcs.nnz, schedule.damping, np.float32)
    margins = np.zeros(arcs.shape[1], np.float32)
    importance = np.ones(rows.shape[0]) if negative_importance is None else negative_importance
    arguments = (
        _flat(rows),
        structure_of(positives),
        _flat(arcs),
        importance.astype(np.float32),
        np.float32(schedule.rate),
        np.float32(schedule.bias),
    )
    for _ in range(schedule.passes):
        _one_pass(*arguments, margins, weights, squares)
    return weights


def _flat(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return *structure_of(matrix), np.require(matrix.data, np.float32, "W")
