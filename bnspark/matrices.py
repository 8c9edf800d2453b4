"""Sparse matrices of documents by terms, as both kinds of model use them. Rows keep their order."""

import numpy as np
from scipy.sparse import csr_array

from bnspark.arrays import offsets_of


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def presence(matrix: csr_array, dtype: type = np.int32) -> csr_array:
    return with_values(matrix, np.ones(matrix.nnz, dtype))


def selected(matrix: csr_array, kept: np.ndarray) -> csr_array:
    """The entries that a mask over `matrix.data` keeps."""
    parts = (matrix.data[kept], matrix.indices[kept], offsets_of(kept)[matrix.indptr])
    return csr_array(parts, shape=matrix.shape)


def renumbered(matrix: csr_array, columns: np.ndarray, width: int) -> csr_array:
    """Move each column to its new number, or drop it for -1."""
    moved = columns[matrix.indices]
    kept = moved >= 0
    parts = (matrix.data[kept], moved[kept], offsets_of(kept)[matrix.indptr].astype(np.int32))
    return csr_array(parts, shape=(matrix.shape[0], width))


def structure_of(matrix: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and columns for a kernel. Unsigned columns spare numba its check for negative ones."""
    return matrix.indptr.astype(np.int64), np.require(matrix.indices, np.int32, "W").view(np.uint32)


def inverse_frequencies(frequencies: np.ndarray, total: int) -> np.ndarray:
    """Smoothed idf, and 0 for a feature that never occurs."""
    return np.where(frequencies > 0, np.log((1 + total) / (1 + frequencies)) + 1, 0).astype(np.float32)
