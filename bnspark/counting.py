"""Sums by key over a whole corpus, added up inside each partition before the shuffle."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from bnspark.arrays import numbers
from bnspark.engine import Dataset
from bnspark.hashing import string_keys

NAMES_KEPT = 1000  # of the names that a task has counted for a report, how many it tells the driver
_PENDING_ROWS = 1_000_000  # what a task holds before it adds up, or hands on what it has


def add_up(tables: Iterable[pa.Table], keys: Sequence[str]) -> pa.Table:
    """One row for each distinct key, with the sum of every other column, in no set order."""
    table = pa.concat_tables(tables)
    sums = [name for name in table.column_names if name not in keys]
    totals = table.group_by(list(keys), use_threads=False).aggregate([(name, "sum") for name in sums])
    return totals.rename_columns({f"{name}_sum": name for name in sums}).select(table.column_names)


def _partial_sums(tables: Iterator[pa.Table], keys: Sequence[str], spill: bool) -> Iterator[pa.Table]:
    pending: list[pa.Table] = []
    rows = 0
    for table in tables:
        pending.append(table)
        rows += len(table)
        if rows > max(_PENDING_ROWS, 2 * len(pending[0])):
            pending = [add_up(pending, keys)]
            rows = len(pending[0])
            if spill and rows > _PENDING_ROWS // 2:
                yield pending.pop()
                rows = 0
    if pending:
        yield add_up(pending, keys)


def sum_by_key(
    tables: Dataset[pa.Table], keys: Sequence[str], partitions: int | None = None
) -> Dataset[pa.Table]:
    """`add_up` over a dataset: at most one table a partition, which has all the rows of its first keys.

    The first key is a string or an integer. Sum integers only: a sum of floats would depend on the order.
    """
    # A task holds all of its keys, and a split can have millions.
    count = partitions or max(4 * min(tables.engine.parallelism, tables.partitions), tables.partitions, 1)

    def scatter(parts: Iterator[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
        for table in _partial_sums(parts, keys, spill=True):
            first = table[keys[0]]
            key = numbers(first, np.uint64) if pa.types.is_integer(first.type) else string_keys(first)
            home = key % np.uint64(count)
            table = table.take(np.argsort(home.astype(np.uint32), kind="stable"))
            sizes = np.bincount(home.astype(np.int64), minlength=count)
            starts = np.cumsum(sizes) - sizes
            yield from ((int(i), table.slice(starts[i], sizes[i])) for i in np.flatnonzero(sizes))

    return (
        tables.map_partitions(scatter)
        .shuffle(count)
        .map_partitions(lambda parts: _partial_sums(parts, keys, False))
    )


def most_common(counts: Mapping[str, int], limit: int) -> dict[str, int]:
    """Ties go by name. A Counter's own method leaves them in the order in which it met them."""
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:limit])
