"""Moves between Arrow columns and the flat NumPy arrays that kernels take."""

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


def list_parts(lists: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Offsets (int64, from 0) and values of a list column. A null is empty."""
    array = whole(lists)
    return offsets_of(numbers(array.value_lengths().fill_null(0))), array.flatten()


def list_array(offsets: np.ndarray, values: pa.Array | np.ndarray) -> pa.ListArray:
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values)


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
