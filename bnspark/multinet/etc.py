"""ETC: a tree of n variables from about n log n DEP calls, by sending each one down an edge tree.

The paper cites the algorithm without giving it, so this is a reconstruction.
"""

import math
from typing import NamedTuple

import numpy as np

from bnspark.arrays import rows_of
from bnspark.jit import kernel, leaf
from bnspark.multinet.dependence import Measure, dep
from bnspark.multinet.edge_tree import EdgeTree, attach, empty_edge_tree, hang, lift, preorder, rebuild
from bnspark.multinet.postings import Postings

_BIT_SET_SHARE = 256  # a variable in one document out of this many also gets a bit set
_GROWTH = 1.5  # a hub forces depth whatever is done, so rebuilding waits for growth


class _Probe(NamedTuple):
    """What is needed to compare the new variable with old ones, and to remember the answers."""

    offsets: np.ndarray
    documents: np.ndarray
    bit_sets: np.ndarray  # uint8, of the most frequent variables
    marks: np.ndarray  # per document: whether it has the new variable
    asked: np.ndarray  # per variable: the new variable that `values` holds its DEP with
    values: np.ndarray
    calls: np.ndarray  # one number


@leaf
def _dep_with(probe: _Probe, measure: Measure, new: int, old: int) -> float:
    if probe.asked[old] != new:
        ours = probe.documents[probe.offsets[new] : probe.offsets[new + 1]]
        theirs = probe.documents[probe.offsets[old] : probe.offsets[old + 1]]
        both = 0
        if old < len(probe.bit_sets):
            for document in ours:
                both += probe.bit_sets[old, document >> 3] >> (document & 7) & 1
        else:
            for document in theirs:
                both += probe.marks[document]
        probe.asked[old], probe.values[old] = new, dep(measure, len(ours), len(theirs), np.int64(both))
        probe.calls[0] += 1
    return probe.values[old]


@leaf
def _descend(tree: EdgeTree, strengths: np.ndarray, probe: _Probe, measure: Measure, new: int) -> int:
    """Follow the stronger end of each edge, and return the strongest variable seen on the way."""
    node = np.int64(tree.below[len(probe.asked), 0])
    landing, strongest = node, -1.0
    while tree.sizes[node] > 1:
        left = _dep_with(probe, measure, new, np.int64(tree.ends[node, 0]))
        right = _dep_with(probe, measure, new, np.int64(tree.ends[node, 1]))
        # A tie goes to the smaller side, which is the sooner searched.
        smaller = tree.sizes[tree.below[node, 1]] < tree.sizes[tree.below[node, 0]]
        side = np.int64(right > left or (right == left and smaller))
        if max(left, right) >= strongest:
            landing, strongest = np.int64(tree.ends[node, side]), max(left, right)
        if min(left, right) > strengths[node]:  # it lies between the two
            break
        node = np.int64(tree.below[node, side])
    return landing


@leaf
def _take_over(
    tree: EdgeTree, strengths: np.ndarray, probe: _Probe, measure: Measure, new: int, queue: np.ndarray
) -> None:
    """Walk outward from the edge in queue[0], and give the new variable each edge that it can better.

    An edge (X, C) that is weaker than both DEP(new, X) and DEP(new, C) is in no maximum spanning tree.
    """
    done, count = 0, 1
    while done < count:
        own, first = queue[done], count
        near = np.int64(tree.ends[own, np.int64(tree.ends[own, 0] == new)])
        edge = np.int64(tree.above[near])
        while edge >= 0:
            if strengths[edge] < strengths[own] and near in (tree.ends[edge, 0], tree.ends[edge, 1]):
                far = np.int64(tree.ends[edge, np.int64(tree.ends[edge, 0] == near)])
                if _dep_with(probe, measure, new, far) > strengths[edge]:
                    queue[count], strengths[edge], count = edge, probe.values[far], count + 1
            edge = np.int64(tree.above[edge])
        for edge in queue[first:count]:
            lift(tree, edge, own)
            tree.ends[edge, np.int64(tree.ends[edge, 1] == near)] = new
        done += 1


@kernel
def _insert_all(tree: EdgeTree, probe: _Probe, measure: Measure, order: np.ndarray) -> np.ndarray:
    size = len(order)
    strengths, queue, heads = np.zeros(2 * size), np.empty(size, np.int64), np.full(size, -1)
    hang(tree, size, np.int64(0), order[0])
    for step in range(1, size):
        new, edge = order[step], size + step
        documents = probe.documents[probe.offsets[new] : probe.offsets[new + 1]]
        for document in documents:
            probe.marks[document] = 1
        landing = _descend(tree, strengths, probe, measure, new)
        attach(tree, edge, landing, new)
        strengths[edge], queue[0] = _dep_with(probe, measure, new, landing), edge
        _take_over(tree, strengths, probe, measure, new, queue)
        for document in documents:
            probe.marks[document] = 0
        node, stale = np.int64(tree.above[new]), -1
        while node != size:
            if tree.sizes[node] > _GROWTH * tree.built[node] + 1:
                stale = node
            node = np.int64(tree.above[node])
        if stale >= 0:
            rebuild(tree, stale, heads)
    return preorder(tree, np.int64(tree.below[size, 0]), np.int64(0), heads)


def etc_tree(postings: Postings, measure: Measure, order: np.ndarray) -> tuple[np.ndarray, int]:
    """Insert the variables in this order. Returns their parents (-1 for variable 0) and the DEP calls."""
    size = len(order)
    frequent = np.count_nonzero(postings.counts * _BIT_SET_SHARE >= measure.documents)
    offsets = postings.offsets[: frequent + 1]
    documents = postings.documents[: offsets[-1]]
    bit_sets = np.zeros((frequent, measure.documents // 8 + 1), np.uint8)
    np.add.at(bit_sets, (rows_of(offsets), documents >> 3), (1 << (documents & 7)).astype(np.uint8))
    marks, calls = np.zeros(measure.documents, np.uint8), np.zeros(1, np.int64)
    probe = _Probe(*postings[:2], bit_sets, marks, np.full(size, -1), np.zeros(size), calls)
    tree = empty_edge_tree(size)
    variables, edges, _ = _insert_all(tree, probe, measure, order)[1:].T
    parents = np.full(size, -1)
    parents[variables] = tree.ends[edges].sum(axis=1) - variables
    return parents, int(calls[0])


def call_constant(calls: int, variables: int) -> float:
    """The paper's p (its section 5.4), which is 2 for a perfectly balanced edge tree."""
    edges = variables - 1
    return calls / (edges * math.log2(edges) - edges) if edges > 2 else math.nan
