"""Fit a gate to candidates whose answers are known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnspark.arrays import offsets_of, ranges, ranks_of, rows_of
from bnspark.indexer.evidence import ONE
from bnspark.indexer.gate import Gate, logistic

_BATCH = 1024
_MIN_STEPS = 600
_RATE = 0.01


class Judged(NamedTuple):
    """Documents' candidates, and which are right. Document i has the rows offsets[i] to offsets[i + 1]."""

    offsets: np.ndarray
    evidence: np.ndarray
    right: np.ndarray
    subjects: np.ndarray  # per document: how many it really has

    @classmethod
    def join(cls, parts: Sequence["Judged"]) -> "Judged":
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        return cls(offsets, *(np.concatenate(arrays) for arrays in list(zip(*parts, strict=True))[1:]))

    def take(self, documents: np.ndarray) -> "Judged":
        offsets, rows = ranges(self.offsets[documents], np.diff(self.offsets)[documents])
        return Judged(offsets, self.evidence[rows], self.right[rows], self.subjects[documents])

    def top_ten(self, log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each document's ten best candidates, and their ranks."""
        documents = rows_of(self.offsets)
        order = np.argsort(documents * 256.0 - np.clip(log_odds, -100, 100), kind="stable")
        ranks = ranks_of(self.offsets)
        return order[ranks < 10], ranks[ranks < 10]

    def gains(self, log_odds: np.ndarray) -> np.ndarray:
        """Each document's nDCG@10."""
        rows, ranks = self.top_ten(log_odds)
        discounts = 1 / np.log2(np.arange(10) + 2)
        gains = np.bincount(
            rows_of(self.offsets)[rows], self.right[rows] * discounts[ranks], len(self.subjects)
        )
        return gains / np.cumsum(discounts)[np.clip(self.subjects, 1, 10) - 1]

    def best_threshold(self, log_odds: np.ndarray) -> float:
        """The threshold on the top ten that gives the best mean F1 over documents."""
        rows, _ = self.top_ten(log_odds)
        documents, scores, right = rows_of(self.offsets)[rows], logistic(log_odds[rows]), self.right[rows]

        def f1(threshold: float) -> float:
            kept = scores >= threshold
            suggested, hits = (
                np.bincount(documents[which], minlength=len(self.subjects)) for which in (kept, kept & right)
            )
            return float(np.mean(2 * hits / (suggested + self.subjects)))

        return max((step / 100 for step in range(1, 81)), key=f1)


def fit_gate(
    evidence: np.ndarray,
    right: np.ndarray,
    start: np.ndarray,
    *,
    units: int,
    penalty: float,
    epochs: int,
    signs: np.ndarray | None = None,
) -> Gate:
    """Fit the log-odds to add to `start`, by Adam on the logistic loss.

    The penalty is on the sum of the losses and not their mean, so the less data, the nearer the gate is to 0.
    A column whose sign is 1 may only raise the log-odds, and one whose sign is -1 only lower them.
    """
    random = np.random.default_rng(0)
    order = random.permutation(len(right))
    inputs, right, start = evidence[order], right[order].astype(np.float32), start[order].astype(np.float32)
    sample = inputs[:50_000]
    mean, scale = sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.1)
    mean[ONE], scale[ONE] = 0, 1
    inputs -= mean
    inputs /= scale
    hidden = (random.normal(size=(len(mean), units)) / np.sqrt(len(mean))).astype(np.float32)
    hidden[:, 0] = 0
    output = np.eye(1, units, dtype=np.float32)[0]
    directions = np.resize([1, -1], units)  # rising units make the gate convex, and falling ones concave
    decay = np.full(hidden.shape, penalty / len(right), np.float32)
    decay[ONE, 0] /= max(penalty, 1)  # the share of right candidates is learned from very little
    optimisers = _Adam(hidden), _Adam(output[1:])
    batches = -(-len(right) // _BATCH)
    steps = max(epochs * batches, _MIN_STEPS)
    for step in range(steps):
        batch = slice(step % batches * len(right) // batches, (step % batches + 1) * len(right) // batches)
        active = inputs[batch] @ hidden
        slope = active > 0
        slope[:, 0] = True
        active *= slope
        errors = logistic(np.einsum("ij,j", active, output) + start[batch]) - right[batch]
        errors /= len(errors)
        rate = _RATE * min(1, 2 * (1 - step / steps), (step + 1) / 20)
        optimisers[0].step(inputs[batch].T @ (slope * errors[:, None]) * output + decay * hidden, rate)
        optimisers[1].step(np.einsum("i,ij", errors, active)[1:] + decay[0, 0] * output[1:], rate)
        if signs is not None:
            hidden[hidden * signs[:, None] * directions < 0] = 0
            output[output * directions < 0] = 0
    hidden /= scale[:, None]
    hidden[ONE] -= np.einsum("i,ij", mean, hidden)
    return Gate(hidden, output)


class _Adam:
    def __init__(self, values: np.ndarray) -> None:
        self._values, self._steps = values, 0
        self._mean, self._square = np.zeros_like(values), np.zeros_like(values)

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.01 * (gradient * gradient - self._square)
        self._values -= rate * (1 - 0.99**self._steps) ** 0.5 * self._mean / (np.sqrt(self._square) + 1e-8)
