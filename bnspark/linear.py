"""The sparse linear learner: one classifier per target, on the arcs that it is given.

AdaGrad on squared hinge loss, with the bias fixed. Targets never affect each other, so any division of
them into blocks gives the same weights.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from bnspark.jit import kernel, leaf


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
def _backward(
    features: np.ndarray,
    values: np.ndarray,
    arc_offsets: np.ndarray,
    arc_targets: np.ndarray,
    scales: np.ndarray,
    margins: np.ndarray,
    floor: np.float32,
    importance: np.float32,
    own: np.ndarray,
    rate: np.float32,
    weights: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Step the weights of every target that the document misplaces, which is few of those it reaches."""
    for i in range(len(features)):
        for arc in range(np.uint64(arc_offsets[features[i]]), np.uint64(arc_offsets[features[i] + 1])):
            target = arc_targets[arc]
            if margins[target] > floor:
                error = own[target] if own[target] <= 0 else importance * (margins[target] - floor)
                gradient = error * values[i] * scales[arc]
                squares[arc] += gradient * gradient
                weights[arc] -= rate * scales[arc] * gradient / np.sqrt(squares[arc])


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


@kernel
def _one_pass(
    rows: tuple[np.ndarray, np.ndarray, np.ndarray],
    positives: tuple[np.ndarray, np.ndarray],
    arcs: tuple[np.ndarray, np.ndarray, np.ndarray],
    order: np.ndarray,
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
    floor = np.float32(-1 - bias)  # a negative above this sum has a loss
    own = np.ones(len(margins), np.float32)  # the error of the document's own targets, and 1 for the rest
    for row in order:
        features = row_features[row_offsets[row] : row_offsets[row + 1]]
        values = row_values[row_offsets[row] : row_offsets[row + 1]]
        targets = positive_targets[positive_offsets[row] : positive_offsets[row + 1]]
        _forward(features, values, arc_offsets, arc_targets, weights, margins)
        for target in targets:
            own[target] = min(margins[target] + bias - 1, 0)
            margins[target] = np.inf if own[target] < 0 else floor
        _backward(
            features, values, arc_offsets, arc_targets, scales, margins,
            floor, importance[row], own, rate, weights, squares,
        )  # fmt: skip
        _clear(features, arc_offsets, arc_targets, margins)
        for target in targets:
            own[target], margins[target] = 1, 0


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
        _flat(positives)[:2],
        _flat(arcs),
        np.arange(rows.shape[0]),
        importance.astype(np.float32),
        np.float32(schedule.rate),
        np.float32(schedule.bias),
    )
    for _ in range(schedule.passes):
        _one_pass(*arguments, margins, weights, squares)
    return weights


def _flat(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Unsigned indices spare numba its check for negative ones.
    columns = np.require(matrix.indices, np.int32, "W").view(np.uint32)
    return matrix.indptr.astype(np.int64), columns, np.require(matrix.data, np.float32, "W")
