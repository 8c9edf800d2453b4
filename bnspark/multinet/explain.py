"""The terms and pairs of terms that decided between a document's two likeliest categories."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, hstack

from bnspark.arrays import group_offsets, list_array, rows_of, string_buffers
from bnspark.multinet.features import Weights
from bnspark.text.tokens import Tokens
from bnspark.text.words import gather_lines

REASONS = 10
_REASON = pa.struct([("term", pa.string()), ("partner", pa.string()), ("weight", pa.float64())])
EXPLANATION = pa.struct([("against", pa.string()), ("reasons", pa.list_(_REASON))])


def reasons(
    tokens: Tokens,
    columns: np.ndarray,
    features: tuple[csr_array, csr_array, np.ndarray],
    weights: Weights,
    finalists: np.ndarray,
) -> pa.Array:
    """For each document, the features that add most to the log odds of its first finalist over its second.

    columns: each token's term. features: the values of terms and of edges, and the two ends of each edge.
    """
    terms, edges, edge_ends = features
    size, values = terms.shape[1], hstack([terms, edges], format="csr")
    rows, found, matrix = rows_of(values.indptr), values.indices, weights.matrix()
    lead = np.zeros(len(rows))
    if len(rows):
        for sign, categories in zip((1, -1), finalists[rows].T, strict=True):
            lead += sign * (
                values.data * matrix[found, categories] + (found < size) * weights.per_term[categories]
            )
    order = np.lexsort((-lead, rows))
    order = order[(lead[order] > 0) & (np.arange(len(order)) - values.indptr[rows] < REASONS)]
    rows, found = rows[order], found[order]
    paired = found >= size
    ends = np.array([found, found])
    ends[:, paired] = edge_ends[:, found[paired] - size]
    first, second = np.sort(_first_uses(tokens, columns, rows, ends, size), axis=0)
    partners = pa.array(_as_written(tokens, rows, second), pa.string(), mask=~paired)
    fields = [pa.array(_as_written(tokens, rows, first), pa.string()), partners, lead[order]]
    return list_array(
        group_offsets(rows, len(tokens)), pa.StructArray.from_arrays(fields, fields=list(_REASON))
    )


def _first_uses(
    tokens: Tokens, columns: np.ndarray, rows: np.ndarray, terms: np.ndarray, size: int
) -> np.ndarray:
    """The token at which each of these documents first has each of these terms."""
    uses, firsts = np.unique(rows_of(tokens.offsets) * np.int64(size + 1) + columns, return_index=True)
    return firsts[np.searchsorted(uses, rows * np.int64(size + 1) + terms)]


def _as_written(tokens: Tokens, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    offsets, data = string_buffers(tokens.text)
    spans = offsets[rows, None] + np.column_stack([tokens.starts[places], tokens.ends[places]])
    return np.array(gather_lines(data, spans).tobytes().decode().split("\n")[:-1], object)
