"""Cross-validation: a corpus that is tokenized once and parted by content, and the scores of its parts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from bnspark.arrays import numbers
from bnspark.engine import Dataset
from bnspark.hashing import draws_of, sequence_keys, string_keys
from bnspark.text.analyzer import Analyzer

Documents = Dataset[pa.RecordBatch]


@contextmanager
def tokenized(documents: Documents, analyzer: Analyzer) -> Iterator[Documents]:
    """The documents, kept by the engine with their tokens and a key that copies of a text share."""

    def analyse(batch: pa.RecordBatch) -> pa.RecordBatch:
        tokens = analyzer.tokens(batch)
        stored = batch["tokens"] if "tokens" in batch.schema.names else tokens.to_column()
        columns = {name: batch[name] for name in batch.schema.names}
        return pa.record_batch(
            columns | {"text": tokens.text, "tokens": stored, "key": tokens.content_keys()}
        )

    kept = documents.map(analyse).cache()
    try:
        yield kept
    finally:
        kept.release()


def draws(documents: pa.RecordBatch, lottery: str) -> np.ndarray:
    """A number from 0 up to 1 for each text. No lottery depends on another, or on the learners'."""
    keys = np.empty((len(documents), 2), np.uint64)
    keys[:, 0], keys[:, 1] = string_keys(pa.array([lottery])), numbers(documents["key"])
    return draws_of(sequence_keys(np.arange(0, keys.size + 1, 2), keys.ravel()))


def chosen(documents: Documents, mask: Callable[[pa.RecordBatch], np.ndarray]) -> Documents:
    return documents.map_partitions(
        lambda batches: (part for batch in batches if len(part := batch.filter(mask(batch))))
    )


def parted(documents: Documents, lottery: str, low: float, high: float) -> tuple[Documents, Documents]:
    """The documents for training, and those for the test: whose draw lies from `low` up to `high`."""

    def is_test(batch: pa.RecordBatch) -> np.ndarray:
        drawn = draws(batch, lottery)
        return (low <= drawn) & (drawn < high)

    return chosen(documents, lambda batch: ~is_test(batch)), chosen(documents, is_test)


@dataclass
class Trial:
    """One setting, and what it measured on each fold or repeat."""

    name: str
    size_name: str  # its training fraction or dictionary size, which is its place on a curve
    settings: dict[str, Any]
    folds: list[dict[str, float]] = field(default_factory=list)

    @property
    def measures(self) -> list[str]:
        return [name for name in self.folds[0] if all(name in fold for fold in self.folds)]

    def mean(self, measure: str) -> float:
        return float(np.mean([fold[measure] for fold in self.folds]))

    def error(self, measure: str) -> float:
        """The standard error of the mean."""
        return float(np.std([fold[measure] for fold in self.folds], ddof=1) / np.sqrt(len(self.folds)))
