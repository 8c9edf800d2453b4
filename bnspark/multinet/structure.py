"""One category's tree, by any of the four structures."""

import time
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from bnspark.arrays import offsets_of
from bnspark.multinet.chow_liu import exact_tree
from bnspark.multinet.dependence import measure_named
from bnspark.multinet.etc import etc_tree
from bnspark.multinet.features import present_edges
from bnspark.multinet.postings import Postings, merge_twins


@dataclass(frozen=True)
class Tree:
    """A tree over the terms that occur in the documents. The others are constant, and need no edge."""

    documents: int
    terms: np.ndarray  # ascending
    parents: np.ndarray  # per term: the term that it depends on, or -1
    counts: np.ndarray  # per term: the documents that have it
    together: np.ndarray  # per term: the documents that have it and its parent
    variables: int  # terms that occur in exactly the same documents are one variable
    dep_calls: int
    seconds: float


def _search(postings: Postings, structure: str, dependence: str, seed: int | None) -> tuple[np.ndarray, int]:
    measure = measure_named(dependence, len(postings.row_ends))
    if structure == "chow-liu":
        return exact_tree(postings, measure)
    size = len(postings.counts)
    order = np.arange(size) if seed is None else np.random.RandomState(seed).permutation(size)
    return etc_tree(postings, measure, order)


def learn_tree(matrix: csr_array, structure: str, dependence: str, seed: int | None = None) -> Tree:
    """Learn a tree from a matrix of documents by terms, whose stored entries are the terms present.

    ETC inserts frequent terms first, which fits best. With a seed it inserts them in a random order.
    """
    started = time.perf_counter()
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    terms = np.flatnonzero(counts)
    parents, variables, calls = np.full(len(counts), -1), len(terms), 0
    if structure == "random":
        random = np.random.RandomState(seed or 0)  # NumPy promises never to change this generator's stream
        order = random.permutation(terms)
        parents[order[1:]] = order[random.randint(np.arange(1, len(order)))]
    elif structure != "naive" and len(terms):
        postings, first_terms, variable_of = merge_twins(matrix)
        links, calls = _search(postings, structure, dependence, seed)
        parents[terms] = first_terms[variable_of[terms]]
        parents[first_terms] = np.where(links < 0, -1, first_terms[links])
        variables = len(first_terms)
    linked = parents >= 0
    together = np.zeros(len(counts), np.int64)
    edges = present_edges(matrix, offsets_of(linked), parents[linked])
    together[linked] = np.bincount(edges.indices, minlength=edges.shape[1])
    seconds = time.perf_counter() - started
    return Tree(
        matrix.shape[0], terms, parents[terms], counts[terms], together[terms], variables, calls, seconds
    )
