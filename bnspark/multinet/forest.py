"""Every category's tree, as one table of counts, and the tasks that learn them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from bnspark.arrays import members_of, numbers
from bnspark.engine import Dataset
from bnspark.matrices import presence
from bnspark.multinet.examples import Examples
from bnspark.multinet.options import TASK_POSTINGS
from bnspark.multinet.structure import Tree, learn_tree

_COLUMNS = ("categories", "terms", "parents", "counts", "together")


@dataclass(frozen=True)
class Forest:
    """One row for each term that a category has, in order of category and term. See `Tree`."""

    dictionary_size: int
    documents: np.ndarray  # per category: how many the counts come from
    categories: np.ndarray
    terms: np.ndarray
    parents: np.ndarray
    counts: np.ndarray
    together: np.ndarray

    @classmethod
    def of(cls, trees: Sequence[Tree], dictionary_size: int) -> "Forest":
        categories = np.repeat(np.arange(len(trees)), [len(tree.terms) for tree in trees])
        columns = (np.concatenate([getattr(tree, name) for tree in trees]) for name in _COLUMNS[1:])
        return cls(dictionary_size, np.array([tree.documents for tree in trees]), categories, *columns)

    def to_table(self) -> pa.Table:
        return pa.table({name: getattr(self, name).astype(np.int32) for name in _COLUMNS})

    @classmethod
    def from_table(cls, table: pa.Table, documents: np.ndarray, dictionary_size: int) -> "Forest":
        return cls(dictionary_size, documents, *(numbers(table[name], np.int64) for name in _COLUMNS))

    def parent_counts(self) -> np.ndarray:
        """Per row: the category's documents that have the parent, or 0 without one."""
        base = self.categories * self.dictionary_size
        rows = np.searchsorted(base + self.terms, base + np.maximum(self.parents, 0))
        return np.where(self.parents >= 0, self.counts[rows], 0)

    def edges(self, minimum: int) -> np.ndarray:
        """The rows whose term was seen with its parent at least so often, in order of term."""
        rows = np.flatnonzero((self.parents >= 0) & (self.together >= minimum))
        return rows[np.argsort(self.terms[rows], kind="stable")]


def learn_trees(
    examples: Dataset[Examples], entries: np.ndarray, dictionary_size: int, structure: str, dependence: str
) -> list[Tree]:
    """One task for each category, the largest first. `entries` has the size of each one's postings.

    A category that is too large for one task is learned from a sample.
    """
    task_of = np.argsort(np.argsort(-entries, kind="stable"))
    rates = TASK_POSTINGS / np.maximum(entries, 1)

    def scatter(batches: Iterator[Examples]) -> Iterator[tuple[int, csr_array]]:
        for batch in batches:
            rows, present = batch.sample(rates), presence(batch.amounts, bool)
            for task, own in members_of(task_of[batch.categories[rows]]):
                yield task, present[rows[own]]

    def learn(pieces: Iterator[csr_array]) -> Iterator[Tree]:
        matrix = vstack([csr_array((0, dictionary_size), dtype=bool), *pieces], format="csr")
        yield learn_tree(matrix, structure, dependence)

    trees = examples.map_partitions(scatter).shuffle(len(entries)).map_partitions(learn)
    learned = trees.collect("Learning trees")
    return [learned[task] for task in task_of]
