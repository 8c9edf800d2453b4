"""Sparse tables in the flat form that kernels read and models store."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar, get_type_hints

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from bnspark.arrays import numbers
from bnspark.jit import kernel
from bnspark.matrices import selected, with_values

T = TypeVar("T")


class Table(NamedTuple):
    """Row i has entries offsets[i] to offsets[i + 1]. Unsigned numbers spare numba a check on each use."""

    offsets: np.ndarray  # uint64
    columns: np.ndarray  # uint32
    values: np.ndarray  # float32

    @classmethod
    def of(cls, matrix: csr_array) -> "Table":
        return cls(
            matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data.astype(np.float32)
        )

    def matrix(self, width: int) -> csr_array:
        parts = (self.values, self.columns.view(np.int32), self.offsets.view(np.int64))
        return csr_array(parts, shape=(len(self.offsets) - 1, width))


def sparse(rows: np.ndarray, columns: np.ndarray, values: Any, shape: tuple[int, int]) -> csr_array:
    """A matrix from its entries. Repeated entries add up."""
    return csr_array((np.broadcast_to(values, len(rows)), (rows, columns)), shape=shape)


def link_matrix(links: pa.Table, concept_count: int) -> csr_array:
    return sparse(numbers(links["concept"]), numbers(links["other"]), 1.0, (concept_count, concept_count))


def scaled(
    matrix: csr_array, by_row: np.ndarray | None = None, by_column: np.ndarray | None = None
) -> csr_array:
    values = matrix.data if by_column is None else matrix.data * by_column[matrix.indices]
    if by_row is not None:
        values = values * np.repeat(by_row, np.diff(matrix.indptr))
    return with_values(matrix, values)


def inverse(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 for 0."""
    return np.divide(1, values, out=np.zeros(len(values)), where=values != 0)


def unit_rows(matrix: csr_array) -> csr_array:
    return scaled(matrix, by_row=inverse(np.sqrt(with_values(matrix, matrix.data**2).sum(axis=1))))


def strongest(matrix: csr_array, limit: int | None) -> csr_array:
    """The greatest entries of each row. Ties go to the lower column."""
    matrix.sort_indices()
    if limit is None:
        return matrix
    return selected(matrix, _strongest(matrix.indptr.astype(np.int64), matrix.data.astype(np.float64), limit))


@kernel
def _strongest(offsets: np.ndarray, values: np.ndarray, limit: int) -> np.ndarray:
    kept = np.ones(len(values), np.bool_)
    best = np.empty(limit)
    for row in range(len(offsets) - 1):
        if offsets[row + 1] - offsets[row] <= limit:
            continue
        best[:] = -np.inf
        for i in range(offsets[row], offsets[row + 1]):
            at = limit - 1
            if values[i] > best[at]:
                while at and best[at - 1] < values[i]:
                    best[at], at = best[at - 1], at - 1
                best[at] = values[i]
        cut, ties = best[limit - 1], 0
        for value in best:
            ties += value == cut
        for i in range(offsets[row], offsets[row + 1]):
            kept[i] = values[i] > cut or (values[i] == cut and ties > 0)
            ties -= values[i] == cut
    return kept


def flatten(value: Any, name: str) -> dict[str, np.ndarray]:
    """The arrays of nested named tuples, under dotted names."""
    if isinstance(value, np.ndarray):
        return {name: value.ravel()}
    fields = (flatten(part, f"{name}.{field}") for field, part in value._asdict().items())
    return {key: array for arrays in fields for key, array in arrays.items()}


def unflatten(kind: type[T], parts: Mapping[str, Any], name: str) -> T:
    if kind is np.ndarray:
        return parts[name]
    return kind(*(unflatten(part, parts, f"{name}.{field}") for field, part in get_type_hints(kind).items()))
