"""The documents of each term, and the terms that occur together in them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bnspark.hashing import sequence_keys
from bnspark.jit import leaf


class Postings(NamedTuple):
    """A binary matrix of documents by variables, stored both ways. The most frequent variable is first."""

    offsets: np.ndarray  # int64: variable v is in documents[offsets[v]:offsets[v + 1]]
    documents: np.ndarray  # uint32
    counts: np.ndarray  # int64 per variable
    row_starts: np.ndarray  # int64: document d has variables[row_starts[d]:row_ends[d]]
    row_ends: np.ndarray
    variables: np.ndarray  # uint32


def merge_twins(matrix: csr_array) -> tuple[Postings, np.ndarray, np.ndarray]:
    """Make one variable of all the terms that occur in exactly the same documents.

    Such twins depend on each other as much as is possible, and equally on all else. They are most of a
    long document's words. Returns the postings, each variable's first term, and each term's variable,
    which is -1 for a term that does not occur.
    """
    columns = matrix.tocsc()
    counts = np.diff(columns.indptr)
    keys = sequence_keys(columns.indptr.astype(np.int64), columns.indices.astype(np.uint64))
    terms = np.flatnonzero(counts)
    terms = terms[np.argsort(-counts[terms], kind="stable")]
    _, firsts, twins = np.unique(keys[terms], return_index=True, return_inverse=True)
    variable_of = np.full(matrix.shape[1], -1)
    variable_of[terms] = np.argsort(np.argsort(firsts))[twins]
    first_terms = terms[np.sort(firsts)]
    columns = columns[:, first_terms]
    rows = columns.tocsr()
    postings = Postings(
        columns.indptr.astype(np.int64),
        columns.indices.astype(np.uint32),
        counts[first_terms].astype(np.int64),
        rows.indptr[:-1].astype(np.int64),
        rows.indptr[1:].astype(np.int64),
        rows.indices.astype(np.uint32),
    )
    return postings, first_terms, variable_of


@leaf
def count_together(postings: Postings, variable: int, together: np.ndarray, met: np.ndarray) -> int:
    """Count the documents that each variable shares with this one, and list in `met` those that share any.

    `together` must be zeros. `met` needs one place to spare. Returns how many were met.
    """
    found = np.uint64(0)
    for document in postings.documents[postings.offsets[variable] : postings.offsets[variable + 1]]:
        for i in range(np.uint64(postings.row_starts[document]), np.uint64(postings.row_ends[document])):
            other = postings.variables[i]
            met[found] = other  # kept only if it is new: a branch here would be unpredictable
            found += np.uint64(together[other] == 0)
            together[other] += 1
    return int(np.int64(found))
