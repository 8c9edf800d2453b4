"""The gate: a small network that turns a candidate's row of evidence into the log-odds that it is right."""

from typing import NamedTuple

import numpy as np

from bnspark.indexer.ranking import offer
from bnspark.jit import kernel, vector_leaf


class Gate(NamedTuple):
    """One layer of rectified units. Evidence has a column of ones, which gives each unit its bias.

    The first unit is not rectified, so a gate with no other unit is a logistic regression.
    """

    hidden: np.ndarray  # [evidence columns, units], or that flattened
    output: np.ndarray  # a weight for each unit; the first is 1

    @property
    def matrix(self) -> np.ndarray:
        return self.hidden.reshape(-1, len(self.output))

    def plus(self, other: "Gate") -> "Gate":
        """The gate whose log-odds are the sum of both gates'."""
        linear = self.matrix[:, :1] + other.matrix[:, :1]
        hidden = np.hstack([linear, self.matrix[:, 1:], other.matrix[:, 1:]])
        return Gate(hidden, np.concatenate([self.output, other.output[1:]]))

    def log_odds(self, offsets: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Of each candidate. Document i has the rows offsets[i] to offsets[i + 1]."""
        return _log_odds(self.matrix, self.output, offsets, evidence)


@vector_leaf
def _read_out(units: np.ndarray, output: np.ndarray, log_odds: np.ndarray) -> None:
    for row in range(len(log_odds)):
        total = min(units[row, 0], np.float32(0))
        for unit in range(len(output)):
            total += max(units[row, unit], np.float32(0)) * output[unit]
        log_odds[row] = total


@kernel
def _log_odds(
    hidden: np.ndarray, output: np.ndarray, offsets: np.ndarray, evidence: np.ndarray
) -> np.ndarray:
    log_odds, most = np.empty(offsets[-1], np.float32), 0
    for document in range(len(offsets) - 1):
        most = max(most, offsets[document + 1] - offsets[document])
    units = np.empty((most, len(output)), np.float32)
    for document in range(len(offsets) - 1):
        # A product for each document, since BLAS may round a row differently at another place in a matrix.
        first, end = offsets[document], offsets[document + 1]
        if end > first:
            np.dot(evidence[first:end], hidden, units[: end - first])
            _read_out(units, output, log_odds[first:end])
    return log_odds


@kernel
def keep_best(
    offsets: np.ndarray, concepts: np.ndarray, log_odds: np.ndarray, best: np.ndarray, best_odds: np.ndarray
) -> None:
    """Fill a row of `best` and `best_odds` from each document's candidates."""
    limit = best.shape[1]
    for document in range(len(offsets) - 1):
        top, odds, kept = best[document], best_odds[document], 0
        for i in range(offsets[document], offsets[document + 1]):
            if kept < limit or log_odds[i] >= odds[limit - 1]:
                kept = offer(top, odds, kept, concepts[i], log_odds[i])


def logistic(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(log_odds, -60)))
