"""Send rows to the bucket of their record's id, in pieces that are neither tiny nor huge."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from bnspark.archive.digests import row_hashes
from bnspark.arrays import members_of
from bnspark.engine import Dataset
from bnspark.output.columns import compacted

Item = tuple[str, pa.RecordBatch]  # a kind of rows, and some of them

_BUCKET_SUBJECTS = 10 << 18  # a task holds a whole bucket, which may grow to twice this
_EXPLAINED_WEIGHT = 32
_FAN_OUT = 64
_HELD_BYTES = 16 << 20


def bucket_capacity(limit: int, explain: bool) -> int:
    """In records."""
    return max(1, _BUCKET_SUBJECTS // (max(limit, 10) * (_EXPLAINED_WEIGHT if explain else 1)))


def bucket_count(records: int, capacity: int) -> int:
    """A power of two, so that a bucket of one count is a whole number of buckets of another."""
    return 1 << max(0, (records - 1) // capacity).bit_length()


def buckets_of(ids: pa.Array, count: int) -> np.ndarray:
    return ((row_hashes(ids) >> 32) & 0xFFFFFFFF) * count >> 32


def gathered(items: Iterable[Item], size: int) -> Iterator[Item]:
    """Join the batches of each kind, until they have about this many bytes."""
    held: dict[tuple[str, tuple[str, ...]], list[pa.RecordBatch]] = defaultdict(list)
    sizes: dict[tuple[str, tuple[str, ...]], int] = defaultdict(int)
    for kind, rows in items:
        key, more = (kind, tuple(rows.schema.names)), rows.nbytes
        if key in held and sizes[key] + more > size:
            del sizes[key]
            yield kind, pa.concat_batches(held.pop(key))
        if len(rows):
            held[key].append(rows)
            sizes[key] += more
    for (kind, _), batches in held.items():
        yield kind, pa.concat_batches(batches)


def trimmed(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Without the thesaurus's unused URIs and labels, which would travel with every piece."""
    return pa.record_batch([compacted(column) for column in rows.columns], rows.schema.names)


def pieces(rows: pa.RecordBatch, targets: np.ndarray) -> Iterator[tuple[int, pa.RecordBatch]]:
    return ((target, trimmed(rows.take(own))) for target, own in members_of(targets))


def route(items: Dataset[Item], count: int) -> Dataset[Item]:
    """A partition for each bucket. Many buckets are reached in two hops, or the pieces would be crumbs."""

    def hop(items: Dataset[Item], group: int) -> Dataset[Item]:
        def task(number: int, partition: Iterator[Item]) -> Iterator[tuple[int, Item]]:
            for kind, rows in gathered(partition, _HELD_BYTES):
                for target, piece in pieces(rows, buckets_of(rows["document_id"], count // group)):
                    yield target * group + (number + target) % group, (kind, piece)

        return items.map_numbered(task).shuffle(count)

    if count > _FAN_OUT:
        items = hop(items, 1 << count.bit_length() // 2)
    return hop(items, 1)


def by_kind(items: Iterable[Item]) -> dict[str, list[pa.RecordBatch]]:
    kinds = defaultdict(list)
    for kind, rows in gathered(items, _HELD_BYTES):
        kinds[kind].append(rows)
    return kinds
