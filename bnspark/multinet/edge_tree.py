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
    per_side = np.full((nodes, 2), -1, np.int32)
    above, sizes = np.full(nodes, -1, np.int32), np.ones(nodes, np.int32)
    return EdgeTree(above, per_side, per_side.copy(), sizes, sizes.copy())


@leaf
def hang(tree: EdgeTree, parent: int, side: int, child: int) -> None:
    tree.below[parent, side], tree.above[child] = child, parent


@leaf
def side_of(tree: EdgeTree, node: int) -> int:
    return int(np.int64(tree.below[tree.above[node], 1] == node))


@leaf
def attach(tree: EdgeTree, edge: int, old: int, new: int) -> None:
    """Replace the leaf of an old variable by its edge to a new one."""
    hang(tree, np.int64(tree.above[old]), side_of(tree, old), edge)
    for side, variable in enumerate((old, new)):
        tree.ends[edge, side] = variable
        hang(tree, edge, side, variable)
    tree.built[edge] = 2
    while edge >= 0:
        tree.sizes[edge] += 1
        edge = tree.above[edge]


@leaf
def lift(tree: EdgeTree, edge: int, over: int) -> None:
    """Rotate an edge upwards until it lies above another edge of the same variable. The network stays."""
    last_end, side = -1, 0
    while tree.sizes[edge] < tree.sizes[over]:
        parent, place = np.int64(tree.above[edge]), side_of(tree, edge)
        if tree.ends[parent, place] != last_end:  # which half of the edge does the parent hold on to?
            node = last_end = np.int64(tree.ends[parent, place])
            while tree.above[node] != edge:
                node = np.int64(tree.above[node])
            side = side_of(tree, node)
        hang(tree, np.int64(tree.above[parent]), side_of(tree, parent), edge)
        hang(tree, parent, place, np.int64(tree.below[edge, side]))
        hang(tree, edge, side, parent)
        tree.sizes[edge] = tree.sizes[parent]
        tree.sizes[parent] -= tree.sizes[tree.below[edge, 1 - side]]


@kernel
def preorder(tree: EdgeTree, top: int, start: int, heads: np.ndarray) -> np.ndarray:
    """The part of the network under a node, depth first from the variable `start`.

    A row holds a variable, its edge towards the start, and the size of its branch. `heads` is scratch space
    with -1 for each variable.
    """
    size = tree.sizes[top]
    links, stack = np.empty((2 * size, 3), np.int32), np.empty((size + 1, 3), np.int32)
    stack[0, 0], depth, count = top, 1, 0
    while depth:
        depth -= 1
        node = stack[depth, 0]
        for side in range(2 if tree.sizes[node] > 1 else 0):
            end = tree.ends[node, side]
            links[count, 0], links[count, 1], links[count, 2] = tree.ends[node, 1 - side], node, heads[end]
            heads[end], stack[depth, 0] = count, tree.below[node, side]
            count, depth = count + 1, depth + 1
    rows, parents = np.empty((size, 3), np.int32), np.empty(size, np.int32)
    stack[0, 0], stack[0, 1], stack[0, 2], depth = start, -1, -1, 0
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
    rows = preorder(tree, top, np.int64(tree.ends[top, 0]), heads)
    parts = [(0, len(rows), np.int64(tree.above[top]), side_of(tree, top))]
    while parts:
        first, last, parent, place = parts.pop()
        size, cut = last - first, first + 1
        if size == 1:
            hang(tree, parent, place, np.int64(rows[first, 0]))
            continue
        for row in range(first + 2, last):
            if abs(2 * rows[row, 2] - size) <= abs(2 * rows[cut, 2] - size):
                cut = row
        edge, branch = np.int64(rows[cut, 1]), np.int64(rows[cut, 2])
        side = int(np.int64(tree.ends[edge, 1] == rows[cut, 0]))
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
