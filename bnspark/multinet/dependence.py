"""The paper's three DEP measures of two binary variables (its section 2), from counts of documents."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from bnspark.jit import kernel, leaf
from bnspark.multinet.options import MEASURES

_MUTUAL_INFORMATION, _DEP_PLUS = MEASURES.index("mutual-information"), MEASURES.index("dep-plus")


class Measure(NamedTuple):
    """A DEP measure over a fixed number of documents."""

    kind: int
    documents: int
    entropies: np.ndarray  # p log p for p = k / documents, so that no pair needs a logarithm


def measure_named(name: str, documents: int) -> Measure:
    shares = np.arange(documents + 1) / max(documents, 1)
    return Measure(MEASURES.index(name), documents, xlogy(shares, shares))


@leaf
def dep(measure: Measure, x: int, y: int, both: int) -> float:
    """DEP(X, Y) when x documents have X, y have Y, and `both` have both. It is symmetric to the last bit."""
    kind, total, table = measure
    covariance = both * total - x * y
    if covariance == 0:  # independent, as a constant is of everything
        return 0.0
    if kind == _MUTUAL_INFORMATION:
        # Unsigned indices spare numba its check for negative ones.
        cells = table[np.uint64(both)] + table[np.uint64(total - x - y + both)]
        cells += table[np.uint64(x - both)] + table[np.uint64(y - both)]
        of_x = table[np.uint64(x)] + table[np.uint64(total - x)]
        of_y = table[np.uint64(y)] + table[np.uint64(total - y)]
        return max(cells - (of_x + of_y), 0.0)
    # P(x|y) - P(x|not y), and the same the other way round, which the paper misprints.
    forward, backward = covariance / (y * (total - y)), covariance / (x * (total - x))
    return forward**2 + backward**2 if kind == _DEP_PLUS else forward**2 * backward**2


@kernel
def _dep_of_pairs(measure: Measure, x: np.ndarray, y: np.ndarray, both: np.ndarray) -> np.ndarray:
    values = np.empty(len(x))
    for i in range(len(x)):
        values[i] = dep(measure, x[i], y[i], both[i])
    return values


def all_measures(documents: int, x: np.ndarray, y: np.ndarray, both: np.ndarray) -> dict[str, np.ndarray]:
    """A column for each measure."""
    return {name.replace("-", "_"): dependence(name, documents, x, y, both) for name in MEASURES}


def dependence(name: str, documents: int, x: np.ndarray, y: np.ndarray, both: np.ndarray) -> np.ndarray:
    """`dep` for arrays of pairs. Mutual information is in nats."""
    counts = (np.array(count, np.int64) for count in (x, y, both))
    return _dep_of_pairs(measure_named(name, documents), *counts)
