"""Add a document's evidence to the nodes of each source."""

import numpy as np

from bnspark.indexer import workspace as w
from bnspark.indexer.evidence import Learned, Sources
from bnspark.indexer.lexicon import Lexicon, Senses
from bnspark.indexer.phrases import (
    FIRST_TOKEN,
    LAST_TOKEN,
    PHRASE,
    QUALITIES,
    WEAKNESS,
    Matches,
    Text,
)
from bnspark.indexer.tables import Table
from bnspark.indexer.workspace import Workspace
from bnspark.jit import leaf
from bnspark.linear import look_ahead
from bnspark.text.words import INITIAL, STOP

_LEAD_WORDS = 16
FAR = 6  # the greatest `_distance`
_LIKENESS = 1 / (1 + np.arange(FAR + 1) ** 2 / 3)
TINY = np.float32(1e-9)  # keeps a reached node from being exactly 0


@leaf
def add_learned(learned: Learned, s: Workspace, rows: Table, document: int) -> int:
    count, arcs = np.uint64(0), learned.arcs
    fetched = arcs.values, learned.or_gate, arcs.columns.view(np.float32)
    look_ahead(rows.offsets, rows.columns, document, arcs.offsets, fetched)
    for i in range(rows.offsets[document], rows.offsets[document + 1]):
        feature, value = rows.columns[i], rows.values[i]
        for arc in range(arcs.offsets[feature], arcs.offsets[feature + 1]):
            concept = arcs.columns[arc]
            margin, gate = s.sums[concept, 0], s.sums[concept, 1]
            s.reached[count] = concept
            count += np.uint64(gate == 0)
            s.sums[concept, 0] = margin + value * arcs.values[arc]
            s.sums[concept, 1] = gate + value * learned.or_gate[arc] + TINY
    return int(np.int64(count))


@leaf
def depth_of(learned: Learned, rows: Table, document: int) -> float:
    total, weight = 0.0, 1e-9
    for i in range(rows.offsets[document], rows.offsets[document + 1]):
        total, weight = total + rows.values[i] * learned.depth[rows.columns[i]], weight + rows.values[i]
    return 5 * total / weight


@leaf
def see_terms(s: Workspace, text: Text, document: int) -> int:
    """Weigh the label terms in the text, of which parts of compounds count half."""
    count = words = 0
    for token in range(text.offsets[document], text.offsets[document + 1]):
        if text.flags[token] & STOP:
            continue
        for part in range(4):
            term = text.parts[text.term[token], part - 1] if part else text.label_term[text.term[token]]
            if term >= 0:
                weight = 0.5 if part else 1.0
                s.terms[count] = term
                count += s.seen[term, 0] == 0
                s.seen[term, 0] += weight
                s.seen[term, 1] = max(s.seen[term, 1], weight if words < _LEAD_WORDS else 0)
        words += 1
    return count


@leaf
def add_similarity(lexicon: Lexicon, s: Workspace, terms: int) -> int:
    squares, table, count = 1e-9, lexicon.term_concepts, np.uint64(0)
    for term in s.terms[:terms]:
        squares += s.seen[term, 0] * lexicon.idf[term] ** 2
    for term in s.terms[:terms]:
        value = np.float32(np.sqrt(s.seen[term, 0] / squares) * lexicon.idf[term])
        for arc in range(table.offsets[term], table.offsets[term + 1]):
            concept = table.columns[arc]
            similarity = s.state[concept, w.SIMILARITY]
            s.similar[count] = concept
            count += np.uint64(similarity == 0)
            s.state[concept, w.SIMILARITY] = similarity + value * table.values[arc]
    return int(np.int64(count))


@leaf
def _distance(senses: Senses, sense: int, written: int, lower: bool) -> int:
    """How unlike its label a match is written. Stems confuse organs and organization, main and Maine."""
    return min(abs(written - senses.lengths[sense]) + 3 * (lower and senses.names[sense] > 0), FAR)


@leaf
def add_matches(
    lexicon: Lexicon, s: Workspace, text: Text, matches: Matches, document: int
) -> tuple[int, float]:
    """Tally the matches by concept. Returns how many concepts there are, and the greatest tally."""
    senses, count, most = lexicon.senses, 0, TINY
    for match in range(matches.offsets[document], matches.offsets[document + 1]):
        phrase, first = matches.found[match, PHRASE], matches.found[match, FIRST_TOKEN]
        quality = QUALITIES[matches.found[match, WEAKNESS]]
        written = text.ends[matches.found[match, LAST_TOKEN]] - text.starts[first]
        lower, earliness = not text.flags[first] & INITIAL, 1 / (1 + (first - text.offsets[document]) / 40)
        total = 0.0
        for sense in range(senses.offsets[phrase], senses.offsets[phrase + 1]):
            total += senses.shares[sense] * _LIKENESS[_distance(senses, sense, written, lower)]
        for sense in range(senses.offsets[phrase], senses.offsets[phrase + 1]):
            distance = _distance(senses, sense, written, lower)
            share = senses.shares[sense] * _LIKENESS[distance] / total * (1 - distance / 10)
            concept = senses.concepts[sense]
            weight = np.float32(quality * share * (1 - senses.unqualified[sense] / 2))
            if s.slot[concept] < 0:
                s.slot[concept], s.matched[count] = count, concept
                for column in range(4):
                    s.tallies[count, column] = 0
                count += 1
            slot = s.slot[concept]
            if weight > 2 * s.tallies[slot, w.BEST_WEIGHT]:  # a much weaker match does not count as the first
                s.places[slot, w.FIRST] = first
            if weight > s.tallies[slot, w.BEST_WEIGHT]:
                s.tallies[slot, w.BEST_WEIGHT] = weight
                s.places[slot, w.BEST_MATCH], s.places[slot, w.BEST_SENSE] = match, sense
            s.places[slot, w.LAST] = first
            s.tallies[slot, w.TALLY] += weight
            s.tallies[slot, w.EARLY_TALLY] += weight * earliness
            s.tallies[slot, w.DISTANCE_TALLY] += weight * distance
            most = max(most, s.tallies[slot, w.TALLY])
    return count, float(most)


@leaf
def match_strength(sources: Sources, s: Workspace, concept: int, begin: int, most: float) -> float:
    slot = s.slot[concept]
    if slot < 0:
        return 0.0
    sense = s.places[slot, w.BEST_SENSE]
    strength = np.sqrt(s.tallies[slot, w.TALLY] / most * s.tallies[slot, w.BEST_WEIGHT])
    strength *= 0.7 + 2.4 / (8 + s.places[slot, w.FIRST] - begin)
    return (
        strength
        * sources.learned.reliability[sense]
        * (0.5 + min(sources.lexicon.senses.specificity[sense], 1.5))
    )


@leaf
def rough_strength(sources: Sources, s: Workspace, concept: int, begin: int, most: float) -> float:
    by_labels = 0.7 * min(match_strength(sources, s, concept, begin, most), 1.0)
    return 1 - (1 - by_labels) * (1 - min(max(s.sums[concept, 0] / 2, 0.0), 1.0))


@leaf
def spread(sources: Sources, s: Workspace, leader: int, strength: np.float32, count: int) -> int:
    links, together = sources.neighbours, sources.learned.together
    for link in range(links.offsets[leader], links.offsets[leader + 1]):
        concept = links.columns[link]
        s.pulled[count] = concept
        count += s.state[concept, w.PULL] == 0
        s.state[concept, sources.relations[link]] += strength
        s.state[concept, w.PULL] += strength * links.values[link] + TINY
    for link in range(together.offsets[leader], together.offsets[leader + 1]):
        concept, flow = together.columns[link], strength * together.values[link]
        s.pulled[count] = concept
        count += s.state[concept, w.PULL] == 0
        s.state[concept, w.TOGETHER] += flow
        s.state[concept, w.MOST_TOGETHER] = max(s.state[concept, w.MOST_TOGETHER], flow)
        s.state[concept, w.PULL] += flow + TINY
    return count
