"""Walks over links. None recurses, so a chain or a cycle may have any length."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa

Node = TypeVar("Node", bound=Hashable)

_SHOWN_STEPS = 6


@dataclass(frozen=True)
class Cycle:
    """A cycle of broader links, which is broken by dropping the link from `concept` to `broader`."""

    concept: int
    broader: int
    length: int
    start: tuple[int, ...]  # its first few concepts, upwards from `broader`


def children_of(children: pa.ChunkedArray, parents: pa.ChunkedArray) -> dict[Any, list[Any]]:
    found = defaultdict(list)
    for child, parent in zip(children.to_pylist(), parents.to_pylist(), strict=True):
        found[parent].append(child)
    return dict(found)


def reach(starts: Iterable[Node], children: Mapping[Node, Sequence[Node]]) -> set[Node]:
    """The starts, and everything below them."""
    seen = set(starts)
    waiting = list(seen)
    while waiting:
        for child in children.get(waiting.pop(), ()):
            if child not in seen:
                seen.add(child)
                waiting.append(child)
    return seen


def find_cycles(links: pa.Table) -> list[Cycle]:
    """The links to drop from sorted LINKS: those that lead back up, on a walk down from the top concepts.

    The walk goes in URI order, so the order of the file has no say.
    """
    children = children_of(links["concept"], links["other"])
    has_broader = set(links["concept"].to_pylist())
    cycles = []
    finished: set[int] = set()
    for top in sorted(children, key=lambda concept: (concept in has_broader, concept)):
        if top in finished:
            continue
        path, depth, remaining = [top], {top: 0}, [iter(children[top])]
        while path:
            for child in remaining[-1]:
                if child in depth:
                    length = len(path) - depth[child]
                    start = tuple(reversed(path[-min(length, _SHOWN_STEPS) :]))
                    cycles.append(Cycle(child, path[-1], length, start))
                elif child in children and child not in finished:
                    depth[child] = len(path)
                    path.append(child)
                    remaining.append(iter(children[child]))
                    break
            else:
                finished.add(path[-1])
                del depth[path.pop()]
                remaining.pop()
    return cycles
