"""Propagation in the thesaurus network of de Campos and Romero (2009). Equation numbers are theirs.

Evidence is held as -log(1 - p): equation 13 reaches 1.0 in floating point on an ordinary abstract, while its
logarithm still ranks. The baselines are networks that have training arcs only.
"""

from typing import NamedTuple

import numpy as np

from bnspark.indexer.ranking import offer
from bnspark.indexer.tables import Table
from bnspark.jit import kernel, leaf


class Network(NamedTuple):
    label_arcs: Table  # terms to labels: w(T,D)
    label_concepts: np.ndarray
    broader: Table  # concepts to broader concepts: w(C',H_C)
    heights: np.ndarray  # the longest way down from each concept, so narrower ones come first
    training_arcs: Table  # terms to concepts: -log(1 - w(T,T_C)), or a baseline's weights
    priors: np.ndarray  # naive Bayes only: added for each concept,
    length_weights: np.ndarray  # and this times the document's length
    weights: np.ndarray  # w(D,C), w(E,C), w(H,C), w(T,C)


class _Nodes(NamedTuple):
    """One document's state. Whatever it touches is listed, and cleared before the next document."""

    label: np.ndarray  # p(d+|q)
    labels_reached: np.ndarray
    concept: np.ndarray  # [concepts, 4]: the columns below
    reached: np.ndarray
    first_waiting: np.ndarray  # for each height, a linked list of its reached concepts
    next_waiting: np.ndarray
    support: np.ndarray  # [concepts, 2]: the strongest label and narrower concept, for explanations
    support_strength: np.ndarray


_TRAINING, _EQUIVALENCE, _HIERARCHY, _REACHED = range(4)


@leaf
def _through(weight: float, evidence: float) -> float:
    """-log(1 - weight * p), where evidence is -log(1 - p): one factor of equations 6 and 10."""
    return evidence if weight == 1 or evidence == 0 else -np.log1p(weight * np.expm1(-evidence))


@leaf
def _reach(nodes: _Nodes, concept: int, count: int) -> int:
    nodes.reached[count] = concept
    count += nodes.concept[concept, _REACHED] == 0
    nodes.concept[concept, _REACHED] = 1
    return count


@leaf
def _support(nodes: _Nodes, concept: int, column: int, source: int, strength: float) -> None:
    if strength > nodes.support_strength[concept, column]:
        nodes.support[concept, column], nodes.support_strength[concept, column] = source, strength


@leaf
def _observe(network: Network, nodes: _Nodes, terms: np.ndarray, values: np.ndarray) -> int:
    """Fill the equivalence and training nodes, and return how many concepts they reach."""
    count = label_count = 0
    labels, training = network.label_arcs, network.training_arcs
    for i in range(len(terms)):
        for arc in range(training.offsets[terms[i]], training.offsets[terms[i] + 1]):
            count = _reach(nodes, training.columns[arc], count)
            nodes.concept[training.columns[arc], _TRAINING] += values[i] * training.values[arc]  # equation 13
        for arc in range(labels.offsets[terms[i]], labels.offsets[terms[i] + 1]):
            label = labels.columns[arc]
            nodes.labels_reached[label_count] = label
            label_count += nodes.label[label] == 0
            nodes.label[label] += labels.values[arc]  # equation 7
    for label in nodes.labels_reached[:label_count]:
        concept, belief = network.label_concepts[label], min(nodes.label[label], 1.0)
        count = _reach(nodes, concept, count)
        nodes.concept[concept, _EQUIVALENCE] -= np.log1p(-network.weights[0] * belief)  # equation 5
        _support(nodes, concept, 0, label, belief)
        nodes.label[label] = 0
    return count


@leaf
def _posterior(network: Network, nodes: _Nodes, concept: int) -> float:
    """Equation 10, which is equation 6 when there are no training arcs."""
    weights, state = network.weights, nodes.concept
    evidence = _through(weights[1], state[concept, _EQUIVALENCE]) + _through(
        weights[3], state[concept, _TRAINING]
    )
    if state[concept, _HIERARCHY] > 0:
        evidence -= np.log1p(-weights[2] * min(state[concept, _HIERARCHY], 1.0))
    return evidence


@leaf
def _wait(network: Network, nodes: _Nodes, concept: int) -> None:
    if network.broader.offsets[concept] < network.broader.offsets[concept + 1]:
        height = network.heights[concept]
        nodes.next_waiting[concept], nodes.first_waiting[height] = nodes.first_waiting[height], concept


@leaf
def _climb(network: Network, nodes: _Nodes, count: int) -> int:
    """Equation 8, from narrower concepts to broader ones."""
    broader = network.broader
    for concept in nodes.reached[:count]:
        _wait(network, nodes, concept)
    for height in range(len(nodes.first_waiting)):
        concept, nodes.first_waiting[height] = nodes.first_waiting[height], -1
        while concept >= 0:
            belief = -np.expm1(-_posterior(network, nodes, concept))
            for arc in range(broader.offsets[concept], broader.offsets[concept + 1]):
                parent = broader.columns[arc]
                if nodes.concept[parent, _REACHED] == 0:
                    count = _reach(nodes, parent, count)
                    _wait(network, nodes, parent)
                nodes.concept[parent, _HIERARCHY] += broader.values[arc] * belief
                _support(nodes, parent, 1, concept, belief)
            concept = nodes.next_waiting[concept]
    return count


@kernel
def _propagate(
    network: Network,
    nodes: _Nodes,
    rows: Table,
    allowed: np.ndarray,
    best: np.ndarray,
    evidence: np.ndarray,
    support: np.ndarray,
) -> None:
    limit = best.shape[1]
    for document in range(len(best)):
        terms = rows.columns[rows.offsets[document] : rows.offsets[document + 1]]
        values = rows.values[rows.offsets[document] : rows.offsets[document + 1]]
        count = _observe(network, nodes, terms, values)
        if len(network.broader.columns):
            count = _climb(network, nodes, count)
        length, kept = values.sum(), 0
        concepts, scores = best[document], evidence[document]
        for concept in nodes.reached[:count]:
            score = _posterior(network, nodes, concept)
            if len(network.priors):
                score += network.priors[concept] + length * network.length_weights[concept]
            elif score <= 0:
                continue
            if (kept < limit or score >= scores[limit - 1]) and allowed[concept]:
                kept = offer(concepts, scores, kept, concept, score)
        for rank in range(kept):
            for column in range(2):
                if nodes.support_strength[concepts[rank], column] > 0:
                    support[document, rank, column] = nodes.support[concepts[rank], column]
        for concept in nodes.reached[:count]:
            for column in range(4):
                nodes.concept[concept, column] = 0
            nodes.support_strength[concept, 0] = nodes.support_strength[concept, 1] = 0


def propagate(
    network: Network, rows: Table, allowed: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row of term counts: its best concepts (-1 pads), their -log(1 - p), and their support."""
    concepts, labels, documents = len(network.heights), len(network.label_concepts), len(rows.offsets) - 1
    nodes = _Nodes(
        label=np.zeros(labels),
        labels_reached=np.zeros(labels + 1, np.uint32),
        concept=np.zeros((concepts, 4)),
        reached=np.zeros(concepts + 1, np.uint32),
        first_waiting=np.full(network.heights.max() + 1, -1, np.int32),
        next_waiting=np.zeros(concepts, np.int32),
        support=np.zeros((concepts, 2), np.int32),
        support_strength=np.zeros((concepts, 2), np.float32),
    )
    best, evidence = np.full((documents, limit), -1, np.int32), np.zeros((documents, limit))
    support = np.full((documents, limit, 2), -1, np.int32)
    _propagate(network, nodes, rows, allowed, best, evidence, support)
    return best, evidence, support
