"""What every method provides to the suggester."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from bnspark.indexer.explain import Reasons
from bnspark.indexer.ranking import Ranking
from bnspark.text.tokens import Tokens


class Scored(NamedTuple):
    ranking: Ranking
    known: np.ndarray  # for each of the batch's distinct terms: whether the model has met it
    reasons: Callable[[np.ndarray], Reasons]  # for the suggestions that a mask over `ranking` keeps


class Scorer(Protocol):
    def score(self, tokens: Tokens, allowed: np.ndarray, limit: int) -> Scored:
        """Rank the concepts that the mask allows."""
