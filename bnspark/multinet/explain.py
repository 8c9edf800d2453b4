"""The terms and pairs of terms that decided between a document's two likeliest categories."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, hstack

from bnspark.arrays import group_offsets, list_array, ranks_of, rows_of
from bnspark.multinet.features import Weights
from bnspark.text.passages import Passages
from bnspark.text.tokens import Tokens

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
    order = order[(lead[order] > 0) & (ranks_of(values.indptr) < REASONS)]
    rows, found = rows[order], found[order]
    paired = found >= size
    ends = np.array([found, found])
    ends[:, paired] = edge_ends[:, found[paired] - size]
    first, second = np.sort(_first_uses(tokens, columns, rows, ends, size), axis=0)
    passages = Passages(tokens)
    partners = passages.words(rows, second, second).take(pa.array(np.arange(len(rows)), mask=~paired))
    fields = [passages.words(rows, first, first), partners, lead[order]]
    return list_array(
        group_offsets(rows, len(tokens)), pa.StructArray.from_arrays(fields, fields=list(_REASON))
    )


def _first_uses(
    tokens: Tokens, columns: np.ndarray, rows: np.ndarray, terms: np.ndarray, size: int
) -> np.ndarray:
    """The token at which each of these documents first has each of these terms."""
    uses, firsts = np.unique(rows_of(tokens.offsets) * np.int64(size + 1) + columns, return_index=True)
    return firsts[np.searchsorted(uses, rows * np.int64(size + 1) + terms)]
