"""ETC: a tree of n variables from about n log n DEP calls, by sending each one down an edge tree.

The paper cites the algorithm without giving it, so this is a reconstruction. docs/multinets.md has its steps.
"""

import math
from typing import NamedTuple

import numpy as np

from bnspark.arrays import rows_of
from bnspark.jit import kernel, leaf
from bnspark.multinet.dependence import Measure, dep
from bnspark.multinet.edge_tree import EdgeTree, attach, empty_edge_tree, hang, rebuild, replace_edge
from bnspark.multinet.postings import Postings

_BIT_SET_SHARE = 256  # a variable in one document out of this many also gets a bit set
_GROWTH = 1.5  # a hub forces depth whatever is done, so rebuilding waits for growth
# An insertion may make this many DEP calls, and one more for each of its documents. Only hubs need more,
# and a rare term has too little evidence to choose among all of a hub's branches.
_PATIENCE = 48
_SEARCH = 4.0  # DEP calls, per level of a balanced tree, up to which an insertion looks into other sides
_CHANCE = 3.0  # standard errors within which a dependence shows no direction


class _Probe(NamedTuple):
    """What is needed to compare the new variable with old ones, and to remember the answers."""

    offsets: np.ndarray
    documents: np.ndarray
    bit_sets: np.ndarray  # uint8, of the most frequent variables
    marks: np.ndarray  # per document: whether it has the new variable
    values: np.ndarray  # per variable: its DEP with the new one, or -1
    asked: np.ndarray  # how many variables have a value, and then those variables


class _Network(NamedTuple):
    """The tree itself, with the new variable as its root."""

    parents: np.ndarray  # per variable
    edges: np.ndarray  # per variable: the edge tree's node for the edge to its parent
    strengths: np.ndarray  # per node: its edge's DEP
    # Per variable: a new variable, and a strength that every edge on the way to that one is known to have.
    checked: np.ndarray
    floors: np.ndarray


@leaf
def _dep_with(probe: _Probe, measure: Measure, new: int, old: int) -> float:
    if probe.values[old] < 0:
        ours = probe.documents[probe.offsets[new] : probe.offsets[new + 1]]
        theirs = probe.documents[probe.offsets[old] : probe.offsets[old + 1]]
        both = np.int64(0)
        if old < len(probe.bit_sets):
            for document in ours:
                both += np.int64(probe.bit_sets[old, document >> 3] >> (document & 7) & 1)
        else:
            for document in theirs:
                both += probe.marks[document]
        probe.values[old] = dep(measure, len(ours), len(theirs), int(both))
        probe.asked[0] += 1
        probe.asked[probe.asked[0]] = old
    return probe.values[old]


@leaf
def _descend(
    tree: EdgeTree, strengths: np.ndarray, probe: _Probe, measure: Measure, new: int, passed: np.ndarray
) -> None:
    """Follow the stronger end of each edge. A frequent variable then tries the largest sides passed by."""
    size, count = len(probe.values), probe.offsets[new + 1] - probe.offsets[new]
    node, waiting = tree.below[size, 0], 0
    search, half = min(count / 2, _SEARCH * math.log2(size)), measure.documents // 2
    chance = dep(measure, half, half, min(int(half / 2 + _CHANCE * math.sqrt(half / 8)), half))
    while probe.asked[0] < _PATIENCE + count:
        if tree.sizes[node] == 1:
            if not waiting or probe.asked[0] >= search:
                return
            waiting -= 1
            for i in range(waiting):
                if tree.sizes[passed[i]] > tree.sizes[passed[waiting]]:
                    passed[i], passed[waiting] = passed[waiting], passed[i]
            node = passed[waiting]
            continue
        left = _dep_with(probe, measure, new, tree.ends[node, 0])
        right = _dep_with(probe, measure, new, tree.ends[node, 1])
        # A tie goes to the smaller side, which is the sooner searched.
        smaller = tree.sizes[tree.below[node, 1]] < tree.sizes[tree.below[node, 0]]
        side = int(right > left or (right == left and smaller))
        lost = max(left, right) < chance and probe.asked[0] < search
        between = min(left, right) > strengths[node]
        passed[waiting], waiting = tree.below[node, 1 - side], waiting + 1
        node = tree.below[node, side]
        if lost or between:  # this descent ends here, as it would at a leaf
            passed[waiting], waiting, node = node, waiting + 1, new


@leaf
def _reverse_path(network: _Network, variable: int, parent: int, edge: int, last: int) -> None:
    """Hang a variable from this parent and edge, and turn round the path above it as far as `last`."""
    while parent != last:
        above, old_edge = network.parents[variable], network.edges[variable]
        network.parents[variable], network.edges[variable] = parent, edge
        if above < 0:
            return
        variable, parent, edge = above, variable, old_edge


@leaf
def _link_if_stronger(tree: EdgeTree, network: _Network, new: int, old: int, value: float) -> bool:
    """Join two variables if that is stronger than the weakest edge between them, which it then replaces."""
    weakest, strength, variable = -1, value, old
    while variable != new and not (network.checked[variable] == new and network.floors[variable] >= value):
        if network.strengths[network.edges[variable]] < strength:
            weakest, strength = variable, network.strengths[network.edges[variable]]
        variable = network.parents[variable]
    if weakest < 0:
        while old != variable:
            network.checked[old], network.floors[old], old = new, value, network.parents[old]
        return False
    edge = network.edges[weakest]
    _reverse_path(network, old, new, edge, weakest)
    replace_edge(tree, edge, new, old)
    network.strengths[edge] = value
    return True


@leaf
def _join(tree: EdgeTree, network: _Network, probe: _Probe, measure: Measure, new: int, edge: int) -> None:
    """Keep the maximum spanning tree of the old edges and of those to the new variable that were evaluated.

    It may be a branching point, so the neighbours of each variable that it joins are evaluated as well.
    """
    asked, limit = probe.asked, _PATIENCE + probe.offsets[new + 1] - probe.offsets[new]
    done = 0
    while done < asked[0]:
        done += 1
        for i in range(done + 1, asked[0] + 1):  # the strongest first, so that few links are undone
            if probe.values[asked[i]] > probe.values[asked[done]]:
                asked[i], asked[done] = asked[done], asked[i]
        old = asked[done]
        if done == 1:
            attach(tree, edge, old, new)
            _reverse_path(network, old, new, edge, -1)
            network.strengths[edge] = probe.values[old]
        elif not _link_if_stronger(tree, network, new, old, probe.values[old]):
            continue
        node = tree.above[old]
        while node >= 0 and asked[0] < limit:
            left, right = tree.ends[node, 0], tree.ends[node, 1]
            if old in (left, right) and left + right - old != new:
                _dep_with(probe, measure, new, left + right - old)
            node = tree.above[node]


@kernel
def _insert_all(tree: EdgeTree, network: _Network, probe: _Probe, measure: Measure, order: np.ndarray) -> int:
    size, calls = len(order), 0
    passed, heads = np.empty(size + 1, np.int64), np.full(size, -1)
    latest = np.zeros(len(probe.marks), np.int64)  # per document: the last step that inserted a term of it
    hang(tree, size, 0, order[0])
    for step in range(1, size):
        new, recent = order[step], 0
        documents = probe.documents[probe.offsets[new] : probe.offsets[new + 1]]
        for document in documents:
            recent = max(recent, int(latest[document]))
            probe.marks[document], latest[document] = 1, step
        # A rare term meets few of the variables on its way down, and would swell a hub that it never meets.
        _dep_with(probe, measure, new, order[recent])
        _descend(tree, network.strengths, probe, measure, new, passed)
        _join(tree, network, probe, measure, new, size + step)
        for document in documents:
            probe.marks[document] = 0
        for old in probe.asked[1 : probe.asked[0] + 1]:
            probe.values[old] = -1
        calls, probe.asked[0] = calls + probe.asked[0], 0
        node, stale = tree.above[new], -1
        while node != size:
            if tree.sizes[node] > _GROWTH * tree.built[node] + 1:
                stale = node
            node = tree.above[node]
        if stale >= 0:
            rebuild(tree, stale, heads)
    _reverse_path(network, 0, -1, -1, size)
    return calls


def etc_tree(postings: Postings, measure: Measure, order: np.ndarray) -> tuple[np.ndarray, int]:
    """Insert the variables in this order. Returns their parents (-1 for variable 0) and the DEP calls."""
    size = len(order)
    frequent = np.count_nonzero(postings.counts * _BIT_SET_SHARE >= measure.documents)
    offsets = postings.offsets[: frequent + 1]
    documents = postings.documents[: offsets[-1]]
    bit_sets = np.zeros((frequent, measure.documents // 8 + 1), np.uint8)
    np.add.at(bit_sets, (rows_of(offsets), documents >> 3), (1 << (documents & 7)).astype(np.uint8))
    marks, asked = np.zeros(measure.documents, np.uint8), np.zeros(size + 1, np.int64)
    probe = _Probe(postings.offsets, postings.documents, bit_sets, marks, np.full(size, -1.0), asked)
    parents, edges, checked = np.full((3, size), -1)
    network = _Network(parents, edges, np.zeros(2 * size), checked, np.zeros(size))
    return parents, _insert_all(empty_edge_tree(size), network, probe, measure, order)


def call_constant(calls: int, variables: int) -> float:
    """The paper's p (its section 5.4), which is 2 for a perfectly balanced edge tree."""
    edges = variables - 1
    return calls / (edges * math.log2(edges) - edges) if edges > 2 else math.nan
