"""What a multinet sees of a document: the terms that it has, and the edges whose two ends it has."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bnspark.arrays import group_offsets
from bnspark.jit import kernel
from bnspark.matrices import presence, structure_of
from bnspark.multinet.bags import Reading


class Weighting(NamedTuple):
    """The default method's view of a document. A model stores it, so these defaults are free to change."""

    # Titles and opening lines say what a text is, and its small words often say who wrote it.
    reading: Reading = Reading(stop_words=True, lead=100.0, span=3.0)
    power: float = 0.4  # of a term's amount, which damps repetition
    edge_documents: int = 3  # an edge that its category had less often gets no weight
    edge_scale: float = 0.3


@kernel
def _present_edges(
    offsets: np.ndarray, terms: np.ndarray, edge_offsets: np.ndarray, edge_parents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    present = np.zeros(len(edge_offsets), np.uint8)
    found_offsets, found = np.zeros(len(offsets), np.int32), np.empty(len(terms) + 1, np.int32)
    count = np.uint64(0)
    for row in range(len(offsets) - 1):
        own = terms[offsets[row] : offsets[row + 1]]
        room = np.int64(count) + 1
        for term in own:
            present[term] = 1
            room += edge_offsets[term + 1] - edge_offsets[term]
        if room > len(found):
            found = np.concatenate((found, np.empty(room, np.int32)))
        for term in own:
            for edge in range(np.uint64(edge_offsets[term]), np.uint64(edge_offsets[term + 1])):
                found[count] = edge  # kept only if the parent is there: a branch would be unpredictable
                count += present[edge_parents[edge]]
        for term in own:
            present[term] = 0
        found_offsets[row + 1] = count
    return found_offsets, found[: np.int64(count)]


def present_edges(matrix: csr_array, edge_offsets: np.ndarray, edge_parents: np.ndarray) -> csr_array:
    """Documents by edges, where term t has edges edge_offsets[t] to edge_offsets[t + 1] to its parents.

    A term has one parent in each tree, however many children it has, so hubs cost nothing.
    """
    parents = np.asarray(edge_parents, np.int32).view(np.uint32)
    offsets, found = _present_edges(*structure_of(matrix), edge_offsets, parents)
    shape = (matrix.shape[0], len(edge_parents))
    return csr_array((np.ones(len(found), np.float32), found, offsets), shape)


@kernel
def _tf_idf(offsets: np.ndarray, terms: np.ndarray, values: np.ndarray, idf: np.ndarray) -> None:
    for row in range(len(offsets) - 1):
        squares = 0.0
        for i in range(offsets[row], offsets[row + 1]):
            values[i] *= idf[terms[i]]
            squares += values[i] ** 2
        scale = np.float32(1 / np.sqrt(squares))
        for i in range(offsets[row], offsets[row + 1]):
            values[i] *= scale


class Encoder:
    """Turns amounts of terms into the values of term features and of edge features.

    Without a weighting these are the paper's binary vectors. Edges are given in order of their terms.
    """

    def __init__(
        self, edge_terms: np.ndarray, edge_parents: np.ndarray, idf: np.ndarray, weighting: Weighting | None
    ) -> None:
        self._edges = group_offsets(edge_terms, len(idf)), edge_parents.astype(np.int32)
        self._idf, self._weighting = idf.astype(np.float32), weighting

    def encode(self, amounts: csr_array) -> tuple[csr_array, csr_array]:
        terms, edges = presence(amounts, np.float32), present_edges(amounts, *self._edges)
        if self._weighting:
            terms.data = amounts.data ** np.float32(self._weighting.power)
            _tf_idf(*structure_of(amounts), terms.data, self._idf)
            scales = self._weighting.edge_scale / np.sqrt(np.maximum(np.diff(amounts.indptr), 1))
            edges.data = np.repeat(scales.astype(np.float32), np.diff(edges.indptr))
        return terms, edges


@kernel
def _add_weights(
    rows: tuple[np.ndarray, np.ndarray, np.ndarray],
    arcs: tuple[np.ndarray, np.ndarray, np.ndarray],
    scores: np.ndarray,
) -> None:
    (offsets, features, values), (arc_offsets, categories, weights) = rows, arcs
    for row in range(len(offsets) - 1):
        own = scores[row]
        for i in range(offsets[row], offsets[row + 1]):
            value = values[i]
            for arc in range(np.uint64(arc_offsets[features[i]]), np.uint64(arc_offsets[features[i] + 1])):
                own[categories[arc]] += value * weights[arc]


class Weights(NamedTuple):
    """A category's score is a constant, plus a weight for each term and edge that the document has."""

    offsets: np.ndarray  # int64: terms and then edges. Feature f has entries offsets[f] to offsets[f + 1].
    categories: np.ndarray  # uint32
    values: np.ndarray  # float32
    constants: np.ndarray  # per category
    per_term: np.ndarray  # per category: a further weight that every term has

    @classmethod
    def of(cls, matrix: csr_array, constants: np.ndarray, per_term: np.ndarray) -> "Weights":
        return cls(*structure_of(matrix), matrix.data.astype(np.float32), constants, per_term)

    def sharpened(self, factor: float) -> "Weights":
        values, constants, per_term = (part * factor for part in self[2:])
        return Weights(self.offsets, self.categories, values, constants, per_term)

    def matrix(self) -> csr_array:
        parts = (self.values, self.categories.view(np.int32), self.offsets)
        return csr_array(parts, shape=(len(self.offsets) - 1, len(self.constants)))

    def scores(self, terms: csr_array, edges: csr_array) -> np.ndarray:
        """Documents by categories."""
        scores = self.constants + np.outer(np.diff(terms.indptr), self.per_term)
        for features, first in ((terms, 0), (edges, terms.shape[1])):
            arcs = (self.offsets[first:], self.categories, self.values)
            _add_weights((*structure_of(features), features.data), arcs, scores)
        return scores
