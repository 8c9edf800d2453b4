"""One document's state while its evidence is gathered. Only what the document reaches is touched."""

from typing import NamedTuple

import numpy as np

from bnspark.indexer.evidence import Sources
from bnspark.indexer.ranking import offer
from bnspark.jit import vector_leaf

SLACK = 3  # `shortlist` may keep this many more than it was asked for

# Columns of Workspace.state. The first three line up with the evidence's FROM_ columns.
TOGETHER, MOST_TOGETHER, PULL, SIMILARITY, CHOSEN = range(3, 8)
# Columns of Workspace.tallies and of Workspace.places.
TALLY, EARLY_TALLY, DISTANCE_TALLY, BEST_WEIGHT = range(4)
BEST_MATCH, BEST_SENSE, FIRST, LAST = range(4)


class Workspace(NamedTuple):
    sums: np.ndarray  # [concepts, 2]: margin and OR gate. They are apart from `state` to stay in cache.
    reached: np.ndarray  # the concepts that have sums
    state: np.ndarray  # [concepts, 8]
    similar: np.ndarray  # the concepts that have a similarity
    pulled: np.ndarray  # and those that have evidence from neighbours
    slot: np.ndarray  # per concept: its place in `matched`, or -1
    matched: np.ndarray  # the concepts whose labels match
    tallies: np.ndarray  # a row for each of those
    places: np.ndarray
    seen: np.ndarray  # [label terms, 2]: their weight in the text, and in its opening words
    terms: np.ndarray  # the label terms that were seen
    pool: np.ndarray  # concepts from which a shortlist is being drawn,
    merit: np.ndarray  # and by what


def workspace(sources: Sources) -> Workspace:
    # Lists are appended to without a branch, which writes one place past their end.
    concepts, terms = len(sources.learned.documents) + 1, len(sources.lexicon.idf) + 2

    def listed(count: int = concepts) -> np.ndarray:
        return np.zeros(count, np.uint32)

    def values(*shape: int) -> np.ndarray:
        return np.zeros(shape, np.float32)

    return Workspace(
        sums=values(concepts, 2),
        reached=listed(),
        state=values(concepts, 8),
        similar=listed(),
        pulled=listed(),
        slot=np.full(concepts, -1, np.int32),
        matched=listed(),
        tallies=values(concepts, 4),
        places=np.zeros((concepts, 4), np.int32),
        seen=values(terms, 2),
        terms=listed(terms),
        pool=listed(),
        merit=values(concepts),
    )


@vector_leaf
def _count_above(merit: np.ndarray, floor: np.float32) -> int:
    count = np.int32(0)
    for i in range(len(merit)):
        count = np.int32(count + (merit[i] > floor))
    return int(count)


@vector_leaf
def shortlist(pool: np.ndarray, merit: np.ndarray, wanted: int) -> int:
    """Move the pool's best few to its front, in no set order, and return their number. None has merit 0.

    Halving towards a cut has no branch to mispredict, which makes it several times faster than a heap.
    """
    low, total, count = np.float32(0), np.float32(0), len(merit)
    for i in range(count):
        total += merit[i]
    high = total / np.float32(wanted)  # fewer than `wanted` can lie above this
    for _ in range(12):
        if count <= wanted + SLACK:
            break
        middle = (low + high) * np.float32(0.5)
        above = _count_above(merit, middle)
        low, high, count = (middle, high, above) if above >= wanted else (low, middle, count)
    kept = np.uint64(0)
    for i in range(len(merit)):
        value = merit[i]
        pool[kept], merit[kept] = pool[i], value
        kept += np.uint64(value > low)
    count = int(np.int64(kept))
    if count <= wanted + SLACK:
        return count
    for i in range(count):  # ties, which no cut can separate
        offer(pool[:wanted], merit[:wanted], min(i, wanted), pool[i], merit[i])
    return wanted
