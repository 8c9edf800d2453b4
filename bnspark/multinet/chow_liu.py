"""The exact maximum spanning tree of Chow and Liu, by Prim's algorithm on sparse postings.

Only pairs that occur together are counted. Among the others, every measure grows with both frequencies
(Meila, 1999), so a variable need only hear of the most frequent tree member that it never meets.
"""

import numpy as np

from bnspark.jit import kernel, leaf
from bnspark.multinet.dependence import Measure, dep
from bnspark.multinet.postings import Postings, count_together

_JOINED = -1.0
_UNREACHED = -0.5


@leaf
def _raise(best: np.ndarray, node: int, value: float) -> None:
    """`best` is a tournament: its second half has each variable's strongest link into the tree."""
    while node and best[node] < value:
        best[node] = value
        node >>= 1


@leaf
def _take_strongest(best: np.ndarray) -> int:
    leaves, node = len(best) // 2, 1
    while node < leaves:
        node = 2 * node + (best[2 * node] < best[node])
    variable = node - leaves
    best[node] = _JOINED
    while node > 1:
        node >>= 1
        best[node] = max(best[2 * node], best[2 * node + 1])
    return variable


@leaf
def _withdraw(postings: Postings, variable: int) -> None:
    """Take a variable out of its documents' rows, so that each pair is counted once."""
    for document in postings.documents[postings.offsets[variable] : postings.offsets[variable + 1]]:
        at = np.uint64(postings.row_starts[document])
        while postings.variables[at] != variable:
            at += np.uint64(1)
        postings.variables[at] = postings.variables[postings.row_starts[document]]
        postings.row_starts[document] += 1


@kernel
def exact_tree(postings: Postings, measure: Measure) -> tuple[np.ndarray, int]:
    """Each variable's parent (-1 for variable 0), and the number of DEP calls. It uses up the rows."""
    counts, size = postings.counts, len(postings.counts)
    leaves = 1
    while leaves < size:
        leaves *= 2
    best, parents = np.full(2 * leaves, _JOINED), np.full(size, -1)
    together, met = np.zeros(size, np.uint32), np.empty(size + 1, np.uint32)
    # Linked lists of the outside variables, by the count of the most frequent member that they never meet.
    heads, following = np.full(counts[0] + 1, -1), np.arange(-1, size - 1)
    heads[0] = size - 1
    for variable in range(size):
        _raise(best, leaves + variable, _UNREACHED)
    calls = 0
    for _ in range(size):
        member = _take_strongest(best)
        count = counts[member]
        _withdraw(postings, member)
        found = count_together(postings, member, together, met)
        for level in range(count):
            other, heads[level] = heads[level], -1
            while other >= 0:
                after = following[other]
                if best[leaves + other] != _JOINED:
                    home = level if together[other] else count
                    following[other], heads[home] = heads[home], other
                    met[found] = other
                    found += home == count
                other = after
        calls += found
        for rival in met[:found]:
            value = dep(measure, count, counts[rival], together[rival])
            together[rival] = 0
            if value > best[np.uint64(leaves + rival)]:
                parents[rival] = member
                _raise(best, leaves + rival, value)
    return parents, calls
