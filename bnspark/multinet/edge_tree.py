"""ETC's edge tree: a binary tree whose leaves are variables and whose inner nodes are the network's edges.

The node of edge (A, B) has A's side of the network on its left and B's side on its right. So every edge
that ends at a variable lies above that variable's leaf, and the network needs no lists of neighbours.
With n variables, nodes below n are leaves, and node n + i is the edge that came with the i-th insertion.
"""

from typing import NamedTuple

import numpy as np

from bnspark.jit import kernel, leaf


class EdgeTree(NamedTuple):
    above: np.ndarray  # per node: its parent. Node n is no edge: it holds the root as its left child.
    below: np.ndarray  # per node and side: its child
    ends: np.ndarray  # per node and side: the edge's variable on that side
    sizes: np.ndarray  # per node: the leaves under it
    built: np.ndarray  # per node: its size when it was last balanced


def empty_edge_tree(variables: int) -> EdgeTree:
    nodes = 2 * variables
    per_side = np.full((nodes, 2), -1)
    above, sizes = np.full(nodes, -1), np.ones(nodes, np.int64)
    return EdgeTree(above, per_side, per_side.copy(), sizes, np.ones(nodes))


@leaf
def hang(tree: EdgeTree, parent: int, side: int, child: int) -> None:
    tree.below[parent, side], tree.above[child] = child, parent


@leaf
def side_of(tree: EdgeTree, node: int) -> int:
    return int(tree.below[tree.above[node], 1] == node)


@leaf
def attach(tree: EdgeTree, edge: int, old: int, new: int) -> None:
    """Replace the leaf of an old variable by its edge to a new one."""
    hang(tree, tree.above[old], side_of(tree, old), edge)
    for side, variable in enumerate((old, new)):
        tree.ends[edge, side] = variable
        hang(tree, edge, side, variable)
    tree.built[edge] = 2
    while edge >= 0:
        tree.sizes[edge] += 1
        edge = tree.above[edge]


@leaf
def _side_holding(tree: EdgeTree, edge: int, node: int) -> int:
    if node in (tree.ends[edge, 0], tree.ends[edge, 1]):  # spares the long walk up from a hub
        return int(tree.ends[edge, 1] == node)
    while tree.above[node] != edge:
        node = tree.above[node]
    return side_of(tree, node)


@leaf
def _rotate(tree: EdgeTree, edge: int, side: int) -> None:
    """Put an edge above its parent, whose end lies on this side of it. The network stays as it is."""
    parent, place = tree.above[edge], side_of(tree, edge)
    hang(tree, tree.above[parent], side_of(tree, parent), edge)
    hang(tree, parent, place, tree.below[edge, side])
    hang(tree, edge, side, parent)
    share = tree.built[edge] / tree.sizes[edge]  # each place stays as near to a rebuild as it was
    tree.sizes[edge] = tree.sizes[parent]
    tree.sizes[parent] -= tree.sizes[tree.below[edge, 1 - side]]
    tree.built[edge], tree.built[parent] = tree.built[parent], share * tree.sizes[parent]


@leaf
def replace_edge(tree: EdgeTree, edge: int, first: int, second: int) -> None:
    """Join two variables directly, in place of an edge on the path between them."""
    top, other = first, second
    while top != other:
        if tree.sizes[top] > tree.sizes[other]:
            top, other = other, top
        top = tree.above[top]
    # Only an edge that lies above both of its new ends can take them.
    last_end, side = -1, 0
    while tree.sizes[edge] < tree.sizes[top]:
        end = tree.ends[tree.above[edge], side_of(tree, edge)]
        if end != last_end:  # a hub's edges all hold on to the same side
            last_end, side = end, _side_holding(tree, edge, end)
        _rotate(tree, edge, side)
    side = _side_holding(tree, edge, first)
    tree.ends[edge, side], tree.ends[edge, 1 - side] = first, second
    # It sinks again for as long as the edge below it would divide the variables more evenly.
    while True:
        heavy = int(tree.sizes[tree.below[edge, 1]] > tree.sizes[tree.below[edge, 0]])
        child = tree.below[edge, heavy]
        if tree.sizes[child] == 1:
            return
        side = _side_holding(tree, child, tree.ends[edge, heavy])
        if tree.sizes[tree.below[child, 1 - side]] <= tree.sizes[tree.below[edge, 1 - heavy]]:
            return
        _rotate(tree, child, side)


@kernel
def _preorder(tree: EdgeTree, top: int, heads: np.ndarray) -> np.ndarray:
    """The part of the network under a node, depth first.

    A row holds a variable, its edge towards the first row, and the size of its branch. `heads` is scratch
    space with -1 for each variable.
    """
    size = tree.sizes[top]
    links, stack = np.empty((2 * size, 3), np.int64), np.empty((size + 1, 3), np.int64)
    stack[0, 0], depth, count = top, 1, 0
    while depth:
        depth -= 1
        node = stack[depth, 0]
        for side in range(2 if tree.sizes[node] > 1 else 0):
            end = tree.ends[node, side]
            links[count, 0], links[count, 1], links[count, 2] = tree.ends[node, 1 - side], node, heads[end]
            heads[end], stack[depth, 0] = count, tree.below[node, side]
            count, depth = count + 1, depth + 1
    rows, parents = np.empty((size, 3), np.int64), np.empty(size, np.int64)
    stack[0, 0], stack[0, 1], stack[0, 2], depth = tree.ends[top, 0], -1, -1, 0
    for row in range(size):
        variable, edge, parents[row] = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        rows[row, 0], rows[row, 1], rows[row, 2] = variable, edge, 1
        link, heads[variable] = heads[variable], -1
        while link >= 0:
            if links[link, 1] != edge:
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = links[link, 0], links[link, 1], row
                depth += 1
            link = links[link, 2]
        depth -= 1
    for row in range(size - 1, 0, -1):
        rows[parents[row], 2] += rows[row, 2]
    return rows


@leaf
def _reverse(rows: np.ndarray, first: int, last: int) -> None:
    for i in range((last - first) // 2):
        for column in range(3):
            low, high = rows[first + i, column], rows[last - 1 - i, column]
            rows[first + i, column], rows[last - 1 - i, column] = high, low


@kernel
def rebuild(tree: EdgeTree, top: int, heads: np.ndarray) -> None:
    """Arrange the edges under a node so that each one divides its part of the network most evenly."""
    rows = _preorder(tree, top, heads)
    parts = [(0, len(rows), tree.above[top], side_of(tree, top))]
    while parts:
        first, last, parent, place = parts.pop()
        size, cut = last - first, first + 1
        if size == 1:
            hang(tree, parent, place, rows[first, 0])
            continue
        for row in range(first + 2, last):
            if abs(2 * rows[row, 2] - size) <= abs(2 * rows[cut, 2] - size):
                cut = row
        edge, branch = rows[cut, 1], rows[cut, 2]
        side = int(tree.ends[edge, 1] == rows[cut, 0])
        for row in range(first, cut):
            if row + rows[row, 2] > cut:
                rows[row, 2] -= branch
        # Three reversals move the branch to the end, and leave both parts in depth-first order.
        for start, end in ((cut, cut + branch), (cut + branch, last), (cut, last)):
            _reverse(rows, start, end)
        hang(tree, parent, place, edge)
        tree.sizes[edge] = tree.built[edge] = size
        parts.append((first, last - branch, edge, 1 - side))
        parts.append((last - branch, last, edge, side))
