"""Training documents in the dictionary's and the categories' own numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from bnspark.hashing import draws_of, find_all, string_keys
from bnspark.matrices import renumbered
from bnspark.multinet.bags import Bags


@dataclass(frozen=True)
class Examples:
    keys: np.ndarray  # uint64 per document, from its content
    amounts: csr_array  # documents by the dictionary's terms
    categories: np.ndarray

    @classmethod
    def of(cls, bags: Bags, term_table: np.ndarray, size: int, categories: pa.Array) -> "Examples":
        """Each document must have one category. `term_table` is the key table of the dictionary."""
        amounts = renumbered(bags.amounts, find_all(term_table, string_keys(bags.terms)), size)
        return cls(bags.keys, amounts, bags.concept_numbers(categories)[bags.concepts.indices])

    @classmethod
    def in_order(cls, batches: Sequence["Examples"]) -> "Examples":
        """All the batches' documents, in an order that depends on nothing but their content."""
        keys = np.concatenate([batch.keys for batch in batches])
        categories = np.concatenate([batch.categories for batch in batches])
        amounts = vstack([batch.amounts for batch in batches], format="csr")
        # Sampling goes by a key's upper bits, so the order must not: it would follow the categories' rates.
        return cls(keys, amounts, categories).take(np.lexsort((categories, keys.byteswap())))

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.keys[rows], self.amounts[rows], self.categories[rows])

    def sample(self, rates: np.ndarray) -> np.ndarray:
        """The rows of a sample that takes this share of each category."""
        return np.flatnonzero(draws_of(self.keys) < rates[self.categories])
