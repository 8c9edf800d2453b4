"""Gather the default method's evidence: a few dozen candidate concepts a document, and a row of values each.

Each source adds to nodes of its own and puts forward its best concepts. The strongest of those then pass
evidence to their neighbours. Every step is bounded by pruned tables, so time is linear in the text.
"""

from typing import NamedTuple

import numpy as np

from bnspark.indexer import evidence as e
from bnspark.indexer import workspace as w
from bnspark.indexer.evidence import Learned, Sources
from bnspark.indexer.lexicon import Lexicon, Senses
from bnspark.indexer.phrases import (
    FIRST_TOKEN,
    HEAD,
    LAST_TOKEN,
    MODIFIER,
    PHRASE,
    QUALITIES,
    WEAKNESS,
    Matches,
    Text,
)
from bnspark.indexer.tables import Table
from bnspark.indexer.workspace import SLACK, Workspace, shortlist
from bnspark.jit import leaf, vector_leaf
from bnspark.text.words import INITIAL, STOP


class Quotas(NamedTuple):
    """How many candidates each source puts forward, and how many concepts lead."""

    matched: int
    learned: int
    similar: int
    neighbours: int
    leaders: int

    @classmethod
    def for_limit(cls, limit: int) -> "Quotas":
        more = max(limit - 10, 0)
        return cls(12 + more, 14 + more, 5 + more, 5 + more, _LEADERS)

    @property
    def most(self) -> int:
        """The most candidates that a document can have."""
        return sum(self[:4]) + 4 * SLACK + _MAX_EXTRA


class Observed(NamedTuple):
    """A batch of documents, as the model's tables know it."""

    text: Text
    matches: Matches
    rows: Table  # tf-idf of the learned features
    leaders: np.ndarray  # [documents, n], filled here for explanations: the strong concepts,
    strengths: np.ndarray  # and how strong, or 0


_LEAD_WORDS = 16
_MAX_EXTRA = 40  # a long text has one more matched candidate for every hundred words, up to this
_LEADERS = 5
MAX_LEADERS = _LEADERS + SLACK + _MAX_EXTRA // 2
_FAR = 6
_LIKENESS = 1 / (1 + np.arange(_FAR + 1) ** 2 / 3)
_TINY = np.float32(1e-9)


@leaf
def _add_learned(learned: Learned, s: Workspace, rows: Table, document: int) -> int:
    count, arcs = np.uint64(0), learned.arcs
    for i in range(rows.offsets[document], rows.offsets[document + 1]):
        feature, value = rows.columns[i], rows.values[i]
        for arc in range(arcs.offsets[feature], arcs.offsets[feature + 1]):
            concept = arcs.columns[arc]
            margin, gate = s.sums[concept, 0], s.sums[concept, 1]
            s.reached[count] = concept
            count += np.uint64(gate == 0)
            s.sums[concept, 0] = margin + value * arcs.values[arc]
            s.sums[concept, 1] = gate + value * learned.or_gate[arc] + _TINY
    return np.int64(count)


@leaf
def _see_terms(s: Workspace, text: Text, document: int) -> int:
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
def _add_similarity(lexicon: Lexicon, s: Workspace, terms: int) -> int:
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
    return np.int64(count)


@leaf
def _distance(senses: Senses, sense: int, written: int, lower: bool) -> int:
    """How unlike its label a match is written. Stems confuse organs and organization, main and Maine."""
    return min(abs(written - senses.lengths[sense]) + 3 * (lower and senses.names[sense] > 0), _FAR)


@leaf
def _add_matches(
    lexicon: Lexicon, s: Workspace, text: Text, matches: Matches, document: int
) -> tuple[int, float]:
    """Tally the matches by concept. Returns how many concepts there are, and the greatest tally."""
    senses, count, most = lexicon.senses, 0, _TINY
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
    return count, most


@leaf
def _match_strength(sources: Sources, s: Workspace, concept: int, begin: int, most: float) -> float:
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
def _strength(sources: Sources, s: Workspace, concept: int, begin: int, most: float) -> float:
    by_labels = 0.7 * min(_match_strength(sources, s, concept, begin, most), 1.0)
    return 1 - (1 - by_labels) * (1 - min(max(s.sums[concept, 0] / 2, 0.0), 1.0))


@leaf
def _spread(sources: Sources, s: Workspace, leader: int, strength: np.float32, count: int) -> int:
    links, together = sources.neighbours, sources.learned.together
    for link in range(links.offsets[leader], links.offsets[leader + 1]):
        concept = links.columns[link]
        s.pulled[count] = concept
        count += s.state[concept, w.PULL] == 0
        s.state[concept, sources.relations[link]] += strength
        s.state[concept, w.PULL] += strength * links.values[link] + _TINY
    for link in range(together.offsets[leader], together.offsets[leader + 1]):
        concept, flow = together.columns[link], strength * together.values[link]
        s.pulled[count] = concept
        count += s.state[concept, w.PULL] == 0
        s.state[concept, w.TOGETHER] += flow
        s.state[concept, w.MOST_TOGETHER] = max(s.state[concept, w.MOST_TOGETHER], flow)
        s.state[concept, w.PULL] += flow + _TINY
    return count


@leaf
def _lead(
    sources: Sources,
    s: Workspace,
    observed: Observed,
    document: int,
    concepts: np.ndarray,
    most: float,
    wanted: int,
) -> int:
    """Let the strongest of these concepts pass on evidence. Returns how many concepts receive some."""
    for i, concept in enumerate(concepts):
        s.pool[i], s.merit[i] = concept, _strength(sources, s, concept, observed.text.offsets[document], most)
    pulled = 0
    for i in range(shortlist(s.pool[: len(concepts)], s.merit[: len(concepts)], wanted)):
        observed.leaders[document, i], observed.strengths[document, i] = s.pool[i], s.merit[i]
        pulled = _spread(sources, s, s.pool[i], s.merit[i], pulled)
    return pulled


@vector_leaf
def _choose(
    pool: np.ndarray,
    merit: np.ndarray,
    allowed: np.ndarray,
    wanted: int,
    state: np.ndarray,
    chosen: np.ndarray,
    count: int,
) -> int:
    """Add the pool's best to the candidates. `allowed` is empty when every concept is."""
    if len(allowed):
        for i in range(len(pool)):
            merit[i] *= allowed[pool[i]]
    for concept in pool[: shortlist(pool, merit, wanted)]:
        chosen[count] = concept
        count += state[concept, w.CHOSEN] == 0
        state[concept, w.CHOSEN] = 1
    return count


@leaf
def _describe_match(
    sources: Sources,
    s: Workspace,
    observed: Observed,
    slot: int,
    begin: int,
    length: int,
    most: float,
    row: np.ndarray,
) -> None:
    senses, learned, found = sources.lexicon.senses, sources.learned, observed.matches.found
    match, sense, tally = s.places[slot, w.BEST_MATCH], s.places[slot, w.BEST_SENSE], s.tallies[slot, w.TALLY]
    phrase, weakness = found[match, PHRASE], found[match, WEAKNESS]
    first, last, place = found[match, FIRST_TOKEN], found[match, LAST_TOKEN], s.places[slot, w.FIRST] - begin
    row[e.MATCHED] = 1
    row[e.COUNT] = np.log(np.float32(1) + tally)
    row[e.RELATIVE_COUNT] = np.sqrt(tally / most)
    row[e.DENSITY] = np.sqrt(tally / (length + 4))
    row[e.EARLY] = 8 / (8 + place)
    row[e.FIRST_PLACE] = 1 - place / length
    row[e.SPREAD] = (s.places[slot, w.LAST] - s.places[slot, w.FIRST]) / length
    row[e.QUALITY] = s.tallies[slot, w.BEST_WEIGHT]
    row[e.FREE] = QUALITIES[weakness] > 0.5
    row[e.PART] = 1 if weakness & HEAD else 0.5 if weakness & MODIFIER else 0
    row[e.PREFERRED] = senses.preferred[sense]
    row[e.UNQUALIFIED] = senses.unqualified[sense]
    row[e.SHARE] = senses.shares[sense]
    row[e.WORDS] = 1 - 1 / (1 + last - first)
    row[e.SPECIFICITY] = min(senses.specificity[sense], 3)
    row[e.INFLECTED] = s.tallies[slot, w.DISTANCE_TALLY] / tally / _FAR
    row[e.EARLY_COUNT] = np.sqrt(s.tallies[slot, w.EARLY_TALLY])
    row[e.BACKGROUND] = sources.background[phrase]
    row[e.RELIABILITY] = learned.reliability[sense]
    row[e.PHRASE_DOCUMENTS] = learned.phrase_documents[phrase]


@leaf
def _describe_coverage(lexicon: Lexicon, s: Workspace, concept: int, row: np.ndarray) -> None:
    table = lexicon.label_terms
    best = best_lead = np.float32(0)
    for label in range(lexicon.concept_labels[concept], lexicon.concept_labels[concept + 1]):
        covered = lead = np.float32(0)
        for arc in range(table.offsets[label], table.offsets[label + 1]):
            covered += table.values[arc] * min(s.seen[table.columns[arc], 0], np.float32(1))  # equation 7
            lead += table.values[arc] * s.seen[table.columns[arc], 1]
        best, best_lead = max(best, covered), max(best_lead, lead)
    row[e.COVERAGE], row[e.LEAD_COVERAGE] = best * best * best, best_lead * best_lead * best_lead


@leaf
def _describe_concept(
    sources: Sources, s: Workspace, concept: int, best: tuple[float, float, float], row: np.ndarray
) -> None:
    best_margin, best_gate, best_similarity = best
    row[e.COSINE] = s.state[concept, w.SIMILARITY]
    row[e.RELATIVE_COSINE] = row[e.COSINE] / best_similarity
    for relation in range(3):
        row[e.FROM_NARROWER + relation] = np.sqrt(s.state[concept, relation])
    for kind in range(4):
        row[e.NARROWER_COUNT + kind] = sources.link_counts[4 * concept + kind]
    row[e.DOCUMENTS] = sources.learned.documents[concept]
    row[e.UNSEEN] = row[e.DOCUMENTS] == 0
    row[e.MARGIN], row[e.BEST_MARGIN] = s.sums[concept, 0], best_margin
    row[e.RELATIVE_MARGIN] = max(row[e.MARGIN], np.float32(0)) / best_margin
    row[e.OR_GATE] = np.sqrt(s.sums[concept, 1])
    row[e.RELATIVE_OR_GATE] = s.sums[concept, 1] / best_gate
    row[e.FROM_TOGETHER] = np.sqrt(s.state[concept, w.TOGETHER])
    row[e.BEST_TOGETHER] = np.sqrt(s.state[concept, w.MOST_TOGETHER])


@leaf
def _clear_state(s: Workspace, concepts: np.ndarray) -> None:
    for concept in concepts:
        for column in range(8):
            s.state[concept, column] = 0


@leaf
def gather(
    sources: Sources,
    s: Workspace,
    observed: Observed,
    allowed: np.ndarray,
    quotas: Quotas,
    first: int,
    offsets: np.ndarray,
    chosen: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Fill the candidates of len(offsets) - 1 documents from `first` on. `evidence` must be zeros."""
    count = 0
    for document in range(first, first + len(offsets) - 1):
        begin, start = observed.text.offsets[document], count
        length = observed.text.offsets[document + 1] - begin
        extra = min(length // 100, _MAX_EXTRA)

        matched, most = _add_matches(sources.lexicon, s, observed.text, observed.matches, document)
        reached = _add_learned(sources.learned, s, observed.rows, document)
        best_margin = best_gate = best_similarity = _TINY
        pulled = 0
        # The leaders come from all concepts, so that leaving some out changes no other's score.
        for restricted in range(1 + (len(allowed) > 0)):
            for concept in chosen[start:count]:
                s.state[concept, w.CHOSEN] = 0
            among = allowed if restricted else allowed[:0]
            for i in range(matched):
                s.pool[i], s.merit[i] = s.matched[i], _match_strength(sources, s, s.matched[i], begin, most)
            count = _choose(
                s.pool[:matched], s.merit[:matched], among, quotas.matched + extra, s.state, chosen, start
            )
            for i in range(reached):
                margin, gate = s.sums[s.reached[i], 0], s.sums[s.reached[i], 1]
                s.pool[i], s.merit[i] = s.reached[i], max(margin + gate, _TINY)
                best_margin, best_gate = max(best_margin, margin), max(best_gate, gate)
            count = _choose(
                s.pool[:reached], s.merit[:reached], among, quotas.learned, s.state, chosen, count
            )
            if not restricted:
                pulled = _lead(
                    sources, s, observed, document, chosen[start:count], most, quotas.leaders + extra // 2
                )

        terms = _see_terms(s, observed.text, document)
        similar = _add_similarity(sources.lexicon, s, terms)
        for i in range(similar):
            s.pool[i], s.merit[i] = s.similar[i], s.state[s.similar[i], w.SIMILARITY]
            best_similarity = max(best_similarity, s.merit[i])
        count = _choose(s.pool[:similar], s.merit[:similar], allowed, quotas.similar, s.state, chosen, count)

        for i in range(pulled):
            s.pool[i], s.merit[i] = (
                s.pulled[i],
                s.state[s.pulled[i], w.PULL] * (1 - s.state[s.pulled[i], w.CHOSEN]),
            )
        count = _choose(s.pool[:pulled], s.merit[:pulled], allowed, quotas.neighbours, s.state, chosen, count)

        size = np.log(1 + length) / 4
        for i in range(start, count):
            concept, row = chosen[i], evidence[i]
            row[e.ONE], row[e.LENGTH] = 1, size
            row[e.STRENGTH] = _strength(sources, s, concept, begin, most)
            _describe_concept(sources, s, concept, (best_margin, best_gate, best_similarity), row)
            if s.slot[concept] >= 0:
                _describe_match(sources, s, observed, s.slot[concept], begin, length, most, row)
            if row[e.COSINE] or row[e.MATCHED]:
                _describe_coverage(sources.lexicon, s, concept, row)
        offsets[document - first + 1] = count

        for concept in s.reached[:reached]:
            s.sums[concept, 0] = s.sums[concept, 1] = 0
        for concept in s.matched[:matched]:
            s.slot[concept] = -1
        for term in s.terms[:terms]:
            s.seen[term, 0] = s.seen[term, 1] = 0
        _clear_state(s, s.similar[:similar])
        _clear_state(s, s.pulled[:pulled])
        _clear_state(s, chosen[start:count])
