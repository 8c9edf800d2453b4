"""Each term's strongest partners, one term at a time, so that the pairs are never held together."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from bnspark.arrays import group_offsets, offsets_of
from bnspark.jit import kernel, leaf
from bnspark.multinet.dependence import Measure, all_measures, dep, measure_named
from bnspark.multinet.options import MEASURES
from bnspark.multinet.postings import Postings, count_together, merge_twins

_ROWS = 500_000  # in one batch of output
_COUNTS = ("rank", "documents", "term_documents", "partner_documents", "together")
PARTNERS = pa.schema(
    [
        ("term", pa.string()),
        ("partner", pa.string()),
        *((name, pa.int64()) for name in _COUNTS),
        *((name.replace("-", "_"), pa.float64()) for name in MEASURES),
    ]
)


@leaf
def _rank_variables(
    postings: Postings,
    measure: Measure,
    variable: int,
    scratch: tuple[np.ndarray, np.ndarray],
    values: np.ndarray,
    best: np.ndarray,
) -> int:
    """Fill `best` with the strongest variables, this one too, and their joint counts. Gives how many."""
    (together, met), counts, room = scratch, postings.counts, len(values)
    found = count_together(postings, variable, together, met)
    # Of the variables that it never meets, it depends most on the most frequent, which come first.
    enough, stranger = found + room, 0
    while found < enough and stranger < len(counts):
        met[found] = stranger
        found, stranger = found + (together[stranger] == 0), stranger + 1
    kept = 0
    for other in met[:found]:
        both, together[other] = together[other], 0
        value, at = dep(measure, counts[variable], counts[other], both), kept
        while at and (values[at - 1] < value or (values[at - 1] == value and best[at - 1, 0] > other)):
            if at < room:
                values[at], best[at, 0], best[at, 1] = values[at - 1], best[at - 1, 0], best[at - 1, 1]
            at -= 1
        if at < room and value > 0:
            values[at], best[at, 0], best[at, 1], kept = value, other, both, min(kept + 1, room)
    return kept


@kernel
def _partners(
    postings: Postings,
    measure: Measure,
    variables: np.ndarray,
    twins: np.ndarray,
    first: int,
    last: int,
    top: int,
) -> np.ndarray:
    """Rows of term, partner, rank and joint count for terms first to last.

    Terms are numbered in order of their `variables`, and variable v has terms twins[v] to twins[v + 1].
    """
    size = len(postings.counts)
    scratch = np.zeros(size, np.uint32), np.empty(size + 1, np.uint32)
    values, best = np.empty(top + 1), np.empty((top + 1, 2), np.int64)
    rows, count, kept = np.empty(((last - first) * top, 4), np.int64), 0, 0
    for term in range(first, last):
        if term == first or variables[term] != variables[term - 1]:
            kept = _rank_variables(postings, measure, variables[term], scratch, values, best)
        rank = 0
        for i in range(kept):
            for partner in range(twins[best[i, 0]], twins[best[i, 0] + 1]):
                if rank == top:
                    break
                if partner != term:
                    rank += 1
                    rows[count, 0], rows[count, 1], rows[count, 2] = term, partner, rank
                    rows[count, 3], count = best[i, 1], count + 1
    return rows[:count]


def strongest_partners(
    matrix: csr_array, names: pa.Array, measure: str, top: int, block: int = 0, blocks: int = 1
) -> Iterator[pa.RecordBatch]:
    """Rows of PARTNERS for one block of the terms, frequent terms first. Independent pairs are left out."""
    if not matrix.nnz:
        return
    postings, _, variable_of = merge_twins(matrix)
    terms = np.flatnonzero(variable_of >= 0)
    terms = terms[np.argsort(variable_of[terms], kind="stable")]
    variables, documents = variable_of[terms], matrix.shape[0]
    twins, ranking = group_offsets(variables, len(postings.counts)), measure_named(measure, documents)
    lengths = (postings.row_ends - postings.row_starts)[postings.documents]
    work = offsets_of(np.add.reduceat(lengths, postings.offsets[:-1]))
    del lengths
    start, end = twins[np.searchsorted(work, work[-1] * np.array([block, block + 1]) // blocks)].tolist()
    for first in range(start, end, step := _ROWS // top):
        found = _partners(postings, ranking, variables, twins, first, min(first + step, end), top)
        term, partner, rank, both = found.T
        counts = postings.counts[variables[term]], postings.counts[variables[partner]], both
        columns = [names.take(terms[term]), names.take(terms[partner]), rank, np.full(len(rank), documents)]
        measures = all_measures(documents, *counts).values()
        yield pa.record_batch([*columns, *counts, *measures], schema=PARTNERS)
