"""Each document's best concepts, and the short sorted list that kernels keep them in."""

from typing import NamedTuple

import numpy as np

from bnspark.arrays import offsets_of, ranks_of
from bnspark.jit import leaf


class Ranking(NamedTuple):
    """Document i has suggestions offsets[i] to offsets[i + 1], best first."""

    offsets: np.ndarray
    concepts: np.ndarray  # int32 rows of the thesaurus
    scores: np.ndarray  # float32, from 0 to 1

    @classmethod
    def of(cls, concepts: np.ndarray, scores: np.ndarray) -> "Ranking":
        """From a row for each document, which -1 pads."""
        kept = concepts >= 0
        return cls(offsets_of(kept.sum(axis=1)), concepts[kept], scores[kept].astype(np.float32))

    def ranks(self) -> np.ndarray:
        """Each suggestion's place in its document's list, from 0."""
        return ranks_of(self.offsets)

    def filter(self, kept: np.ndarray) -> "Ranking":
        return Ranking(offsets_of(kept)[self.offsets], self.concepts[kept], self.scores[kept])


@leaf
def offer(concepts: np.ndarray, scores: np.ndarray, count: int, concept: int, score: float) -> int:
    """Keep the concept if it is among the len(concepts) best, and return how many are kept.

    Ties go to the lower number, which is the lower URI.
    """
    at = count
    while at and (scores[at - 1] < score or (scores[at - 1] == score and concepts[at - 1] > concept)):
        if at < len(concepts):
            concepts[at], scores[at] = concepts[at - 1], scores[at - 1]
        at -= 1
    if at < len(concepts):
        concepts[at], scores[at] = concept, score
    return min(count + 1, len(concepts))
