"""Moves between Arrow columns and the flat NumPy arrays that kernels take, and ragged arrays."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def numbers(column: pa.Array | pa.ChunkedArray, dtype: type | None = None) -> np.ndarray:
    """A writable copy: numba would compile each kernel a second time for read-only arrays."""
    return np.array(whole(column).to_numpy(zero_copy_only=False), dtype)


def string_buffers(strings: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Offsets (int64, from 0) and UTF-8 bytes of a string column. A null is empty."""
    array = whole(strings).cast(pa.large_string())
    if array.null_count:
        array = array.fill_null("")
    if not len(array):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    _, offset_buffer, data_buffer = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[array.offset : array.offset + len(array) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    return offsets - offsets[0], data.copy()


def all_bytes(strings: pa.Array) -> pa.Buffer:
    """The values of a large string or binary column, end to end."""
    if not len(strings):
        return pa.py_buffer(b"")
    _, offsets, data = strings.buffers()
    first, last = np.frombuffer(offsets, np.int64)[[strings.offset, strings.offset + len(strings)]]
    return data[first:last]


def list_parts(lists: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Offsets (int64, from 0) and values of a list column. A null is empty."""
    array = whole(lists)
    return offsets_of(numbers(array.value_lengths().fill_null(0))), array.flatten()


def list_array(offsets: np.ndarray, values: pa.Array | np.ndarray) -> pa.ListArray:
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values)


def struct_array(fields: dict[str, pa.Array | np.ndarray]) -> pa.StructArray:
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def rows_of(offsets: np.ndarray) -> np.ndarray:
    """The row that each value of a ragged array belongs to."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def group_offsets(sorted_rows: np.ndarray, row_count: int) -> np.ndarray:
    """The inverse of `rows_of`."""
    return offsets_of(np.bincount(sorted_rows, minlength=row_count))


def ranks_of(offsets: np.ndarray) -> np.ndarray:
    """Each value's place in its row, from 0."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and values of the ragged array whose row i counts lengths[i] places up from starts[i]."""
    offsets = offsets_of(lengths)
    return offsets, np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def members_of(groups: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each group number that occurs, with the places that have it, both ascending."""
    order, offsets = np.argsort(groups, kind="stable"), group_offsets(groups, 0)
    return ((i, order[offsets[i] : offsets[i + 1]]) for i in np.flatnonzero(np.diff(offsets)).tolist())


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One number for each pair of numbers, which sorts as the pairs do."""
    return first.astype(np.int64) << 32 | second


def slices_of(batch: pa.RecordBatch, rows: int) -> Iterator[pa.RecordBatch]:
    """At least one."""
    return (batch.slice(start, rows) for start in range(0, max(len(batch), 1), rows))
