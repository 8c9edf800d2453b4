"""Recognise a model's training documents again, from a small sample of their content keys."""

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np

from bnspark.engine import Dataset

_SIZE = 4096
NO_KEYS = np.zeros(0, np.uint32)


def _halves(keys: np.ndarray) -> np.ndarray:
    return (keys >> np.uint64(32)).astype(np.uint32)  # training may mix the subjects into the lower half


def _lowest(parts: Iterable[np.ndarray]) -> np.ndarray:
    return reduce(lambda kept, more: np.union1d(kept, more)[:_SIZE], parts, NO_KEYS)


def sample_keys(keys: Dataset[np.ndarray]) -> np.ndarray:
    """The lowest keys, so that a later document can tell from its own whether it would be among them."""

    def task(parts: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        yield _lowest(map(_halves, parts))

    return _lowest(keys.map_partitions(task).collect("Sampling"))


def count_copies(keys: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """How many of the documents the sample can speak for, and how many of those it holds."""
    halves = _halves(keys)
    if len(sample) == _SIZE:
        halves = halves[halves <= sample[-1]]
    return np.array([len(halves), np.isin(halves, sample).sum()])
