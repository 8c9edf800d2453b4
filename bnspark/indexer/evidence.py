"""Gather the default method's evidence: a few dozen candidate concepts a document, and a row of values each."""

from typing import NamedTuple

import numpy as np

from bnspark.indexer.lexicon import Lexicon
from bnspark.indexer.phrases import (
    COMMONPLACE,
    FIRST_TOKEN,
    HEAD,
    LAST_TOKEN,
    LOOSE,
    MODIFIER,
    NESTED,
    PHRASE,
    QUALITIES,
    WEAKNESS,
    Matches,
    Text,
)
from bnspark.indexer.ranking import offer
from bnspark.indexer.tables import Table
from bnspark.jit import kernel, leaf
from bnspark.text.words import STOP

NAMES = """MATCHED COUNT RELATIVE_COUNT EARLY FIRST_PLACE SPREAD QUALITY PREFERRED UNQUALIFIED SHARE WORDS SPECIFICITY INFLECTED
FREE PART COSINE RELATIVE_COSINE COVERAGE LEAD_COVERAGE FROM_NARROWER FROM_BROADER FROM_RELATED NARROWER_COUNT RELATED_COUNT BROADER_COUNT LABEL_COUNT LENGTH BEST_MATCH
BACKGROUND RELIABILITY SEEN_MATCHES MARGIN RELATIVE_MARGIN BEST_MARGIN OR_GATE RELATIVE_OR_GATE DOCUMENTS UNSEEN FROM_TOGETHER BEST_TOGETHER STRENGTH ONE DENSITY SECOND_MARGIN""".split()
(
    MATCHED,
    COUNT,
    RELATIVE_COUNT,
    EARLY,
    FIRST_PLACE,
    SPREAD,
    QUALITY,
    PREFERRED,
    UNQUALIFIED,
    SHARE,
    WORDS,
    SPECIFICITY,
    INFLECTED,
    FREE,
    PART,
    COSINE,
    RELATIVE_COSINE,
    COVERAGE,
    LEAD_COVERAGE,
    FROM_NARROWER,
    FROM_BROADER,
    FROM_RELATED,
    NARROWER_COUNT,
    RELATED_COUNT,
    BROADER_COUNT,
    LABEL_COUNT,
    LENGTH,
    BEST_MATCH,
    BACKGROUND,
    RELIABILITY,
    SEEN_MATCHES,
    MARGIN,
    RELATIVE_MARGIN,
    BEST_MARGIN,
    OR_GATE,
    RELATIVE_OR_GATE,
    DOCUMENTS,
    UNSEEN,
    FROM_TOGETHER,
    BEST_TOGETHER,
    STRENGTH,
    ONE,
    DENSITY,
    SECOND_MARGIN,
) = range(len(NAMES))
WIDTH = len(NAMES)
RANK = ONE
_LEAD_WORDS = 16


class Learned(NamedTuple):
    feature_keys: np.ndarray
    idf: np.ndarray
    arcs: Table  # features to concepts: learned weights
    or_gate: np.ndarray  # per arc
    reliability: np.ndarray  # per sense
    phrase_documents: np.ndarray
    background: np.ndarray
    documents: np.ndarray  # per concept, log
    together: Table


class Sources(NamedTuple):
    lexicon: Lexicon
    neighbours: Table
    relations: np.ndarray
    link_counts: np.ndarray  # [concepts * 4]
    learned: Learned


class Scratch(NamedTuple):
    sums: np.ndarray  # [concepts, 2]
    reached: np.ndarray
    cosine: np.ndarray
    similar: np.ndarray
    term_weight: np.ndarray  # per label term
    term_lead: np.ndarray
    terms: np.ndarray
    slot: np.ndarray  # per concept
    slots: np.ndarray  # concepts with a slot
    work: np.ndarray  # [slots, WIDTH]
    chosen: np.ndarray  # per slot
    top: np.ndarray
    top_scores: np.ndarray
    counts: np.ndarray  # slots, candidates


def scratch(sources: Sources, longest: int) -> Scratch:
    concepts, terms = len(sources.neighbours.offsets) - 1, len(sources.lexicon.idf) + 1
    f, u = np.float32, np.uint32
    return Scratch(
        np.zeros((concepts, 2), f),
        np.zeros(concepts + 1, u),
        np.zeros(concepts, f),
        np.zeros(concepts + 1, u),
        np.zeros(terms, f),
        np.zeros(terms, f),
        np.zeros(terms, u),
        np.full(concepts, -1, np.int32),
        np.zeros(concepts, u),
        np.zeros((concepts, WIDTH), f),
        np.zeros(concepts, np.uint8),
        np.zeros(longest, np.int32),
        np.zeros(longest, f),
        np.zeros(2, np.int64),
    )


@leaf
def _slot(s: Scratch, concept: int) -> int:
    if s.slot[concept] < 0:
        slot = s.counts[0]
        s.slot[concept], s.slots[slot], s.chosen[slot], s.counts[0] = slot, concept, 0, slot + 1
        for i in range(WIDTH):
            s.work[slot, i] = 0
    return s.slot[concept]


@leaf
def _add_learned(learned: Learned, s: Scratch, rows: Table, document: int) -> int:
    count, arcs = 0, learned.arcs
    for i in range(rows.offsets[document], rows.offsets[document + 1]):
        feature, value = rows.columns[i], rows.values[i]
        for arc in range(arcs.offsets[feature], arcs.offsets[feature + 1]):
            concept = arcs.columns[arc]
            s.reached[count] = concept
            count += s.sums[concept, 1] == 0
            s.sums[concept, 0] += value * arcs.values[arc]
            s.sums[concept, 1] += value * learned.or_gate[arc]
    return count


@leaf
def _see_term(s: Scratch, count: int, term: int, weight: float, lead: bool) -> int:
    s.terms[count] = term
    count += s.term_weight[term] == 0
    s.term_weight[term] += weight
    if lead:
        s.term_lead[term] = max(s.term_lead[term], weight)
    return count


@leaf
def _add_cosine(lexicon: Lexicon, s: Scratch, text: Text, document: int) -> tuple[int, int]:
    terms = words = count = 0
    for token in range(text.offsets[document], text.offsets[document + 1]):
        if not text.flags[token] & STOP:
            term = text.term[token]
            if text.label_term[term] >= 0:
                terms = _see_term(s, terms, text.label_term[term], 1.0, words < _LEAD_WORDS)
            for part in text.parts[term]:
                if part >= 0:
                    terms = _see_term(s, terms, part, 0.5, words < _LEAD_WORDS)
            words += 1
    squares, table = 1e-9, lexicon.term_concepts
    for term in s.terms[:terms]:
        squares += s.term_weight[term] * lexicon.idf[term] ** 2
    for term in s.terms[:terms]:
        value = np.float32(np.sqrt(s.term_weight[term] / squares) * lexicon.idf[term])
        for arc in range(table.offsets[term], table.offsets[term + 1]):
            concept = table.columns[arc]
            s.similar[count] = concept
            count += s.cosine[concept] == 0
            s.cosine[concept] += value * table.values[arc]
    return terms, count


@leaf
def _add_matches(sources: Sources, s: Scratch, text: Text, matches: Matches, document: int) -> None:
    senses, learned = sources.lexicon.senses, sources.learned
    begin, length = text.offsets[document], text.offsets[document + 1] - text.offsets[document]
    for match in range(matches.offsets[document], matches.offsets[document + 1]):
        phrase, weakness = matches.found[match, PHRASE], matches.found[match, WEAKNESS]
        first, last = matches.found[match, FIRST_TOKEN], matches.found[match, LAST_TOKEN]
        quality = QUALITIES[weakness]
        for sense in range(senses.offsets[phrase], senses.offsets[phrase + 1]):
            row = s.work[_slot(s, senses.concepts[sense])]
            weight = quality * senses.shares[sense] * (0.5 if senses.unqualified[sense] else 1.0)
            if not row[MATCHED] or (quality > 0.5 and not row[FREE]):
                row[MATCHED], row[EARLY], row[FIRST_PLACE] = (
                    1,
                    1 / (1 + (first - begin) / 8),
                    1 - (first - begin) / length,
                )
            row[COUNT] += weight
            row[SPREAD] = row[FIRST_PLACE] - 1 + (first - begin) / length
            if quality > 0.5:
                row[FREE] = 1
            if weight > row[QUALITY]:
                row[QUALITY], row[PREFERRED], row[UNQUALIFIED] = (
                    weight,
                    senses.preferred[sense],
                    senses.unqualified[sense],
                )
                row[SHARE], row[WORDS], row[SPECIFICITY] = (
                    senses.shares[sense],
                    1 - 1 / (1 + last - first),
                    senses.specificity[sense],
                )
                row[PART] = 1 if weakness & HEAD else 0.5 if weakness & MODIFIER else 0
                row[INFLECTED] = min(abs(text.ends[last] - text.starts[first] - senses.lengths[sense]), 6) / 6
                row[BACKGROUND], row[SEEN_MATCHES] = (
                    learned.background[phrase],
                    learned.phrase_documents[phrase],
                )
                row[RELIABILITY] = learned.reliability[sense]


@leaf
def _choose(s: Scratch, kept: int, concepts: np.ndarray) -> None:
    for concept in s.top[:kept]:
        slot = _slot(s, concept)
        if not s.chosen[slot]:
            s.chosen[slot], concepts[s.counts[1]] = 1, concept
            s.counts[1] += 1


@leaf
def _best(
    s: Scratch, concepts: np.ndarray, values: np.ndarray, allowed: np.ndarray, limit: int
) -> tuple[int, float]:
    top, scores, kept, floor, best = s.top[:limit], s.top_scores[:limit], 0, np.float32(1e-9), np.float32(0)
    for concept in concepts:
        value = values[concept]
        if value >= floor:
            best = max(best, value)
            if allowed[concept]:
                kept = offer(top, scores, kept, concept, value)
                floor = scores[limit - 1] if kept == limit else floor
    return kept, best


@leaf
def _best_slots(s: Scratch, column: int, allowed: np.ndarray, limit: int) -> int:
    top, scores, kept = s.top[:limit], s.top_scores[:limit], 0
    for slot in range(s.counts[0]):
        if s.work[slot, column] > 0 and (not len(allowed) or allowed[s.slots[slot]]):
            kept = offer(top, scores, kept, s.slots[slot], s.work[slot, column])
    return kept


@leaf
def _spread(sources: Sources, s: Scratch, leader: int, strength: float) -> None:
    links, together = sources.neighbours, sources.learned.together
    for link in range(links.offsets[leader], links.offsets[leader + 1]):
        row = s.work[_slot(s, links.columns[link])]
        row[FROM_NARROWER + sources.relations[link]] += strength
        row[RANK] += strength * links.values[link]
    for link in range(together.offsets[leader], together.offsets[leader + 1]):
        row, flow = s.work[_slot(s, together.columns[link])], strength * together.values[link]
        row[FROM_TOGETHER] += flow
        row[BEST_TOGETHER] = max(row[BEST_TOGETHER], flow)
        row[RANK] += flow


@leaf
def _coverage(lexicon: Lexicon, s: Scratch, concept: int) -> tuple[float, float, int]:
    best, best_lead, best_label, table = 0.0, 0.0, -1, lexicon.label_terms
    for label in range(lexicon.concept_labels[concept], lexicon.concept_labels[concept + 1]):
        covered = lead = 0.0
        for arc in range(table.offsets[label], table.offsets[label + 1]):
            covered += table.values[arc] * min(s.term_weight[table.columns[arc]], 1)
            lead += table.values[arc] * s.term_lead[table.columns[arc]]
        if covered > best:
            best, best_label = covered, lexicon.label_numbers[label]
        best_lead = max(best_lead, lead)
    return best, best_lead, best_label


@kernel
def gather(
    sources,
    s,
    text,
    matches,
    rows,
    allowed,
    limits,
    first,
    last,
    offsets,
    concepts,
    values,
    leaders,
    strengths,
):
    learned = sources.learned
    s.counts[1] = 0
    for document in range(first, last):
        s.counts[0] = 0
        begin = s.counts[1]
        length = text.offsets[document + 1] - text.offsets[document]
        extra = min(length // 100, 40)
        reached = _add_learned(learned, s, rows, document)
        terms, similar = _add_cosine(sources.lexicon, s, text, document)
        _add_matches(sources, s, text, matches, document)
        best_count = 1e-9
        for slot in range(s.counts[0]):
            best_count = max(best_count, s.work[slot, COUNT])
        for slot in range(s.counts[0]):
            row = s.work[slot]
            row[RELATIVE_COUNT] = np.sqrt(row[COUNT] / best_count)
            row[STRENGTH] = (
                row[RELATIVE_COUNT]
                * np.sqrt(row[QUALITY])
                * (0.7 + 0.3 * row[EARLY])
                * row[RELIABILITY]
                * (1 + row[WORDS])
            )
        _choose(s, _best_slots(s, STRENGTH, allowed, limits[0] + extra), concepts)
        kept, best_margin = _best(s, s.reached[:reached], s.sums[:, 0], allowed, limits[1])
        second = s.top_scores[min(kept - 1, 4)] if kept else 0
        _choose(s, kept, concepts)
        kept, best_gate = _best(s, s.reached[:reached], s.sums[:, 1], allowed, limits[2])
        _choose(s, kept, concepts)
        kept, best_cosine = _best(s, s.similar[:similar], s.cosine, allowed, limits[3])
        _choose(s, kept, concepts)
        for slot in range(s.counts[0]):
            margin = min(max(s.sums[s.slots[slot], 0], 0) / 2, 1)
            s.work[slot, STRENGTH] = 1 - (1 - min(s.work[slot, STRENGTH], 1) * 0.7) * (1 - margin)
        for i in range(_best_slots(s, STRENGTH, allowed[:0], limits[5] + extra // 2)):
            _spread(sources, s, s.top[i], s.top_scores[i])
            if i < leaders.shape[1]:
                leaders[document, i], strengths[document, i] = s.top[i], s.top_scores[i]
        for slot in range(s.counts[0]):
            s.work[slot, RANK] *= 1 - s.chosen[slot]
        _choose(s, _best_slots(s, RANK, allowed, limits[4]), concepts)
        for candidate in range(begin, s.counts[1]):
            concept, row = concepts[candidate], values[candidate]
            for i in range(WIDTH):
                row[i] = s.work[s.slot[concept], i]
            row[DENSITY] = np.sqrt(row[COUNT] / (length + 4))
            row[COUNT] = np.log1p(row[COUNT])
            row[COSINE] = s.cosine[concept]
            if row[COSINE] or row[MATCHED]:
                row[RELATIVE_COSINE] = row[COSINE] / (best_cosine + 1e-9)
                covered, lead, label = _coverage(sources.lexicon, s, concept)
                row[COVERAGE], row[LEAD_COVERAGE] = covered**3, lead**3
            for i in range(4):
                row[NARROWER_COUNT + i] = sources.link_counts[4 * concept + i]
            for i in range(3):
                row[FROM_NARROWER + i] = np.sqrt(row[FROM_NARROWER + i])
            row[LENGTH], row[BEST_MATCH] = np.log(1 + length) / 4, np.log1p(best_count)
            row[MARGIN], row[BEST_MARGIN], row[SECOND_MARGIN] = s.sums[concept, 0], best_margin, second
            row[RELATIVE_MARGIN] = max(row[MARGIN], 0) / (best_margin + 1e-9)
            row[OR_GATE], row[RELATIVE_OR_GATE] = (
                np.sqrt(s.sums[concept, 1]),
                s.sums[concept, 1] / (best_gate + 1e-9),
            )
            row[DOCUMENTS], row[UNSEEN] = learned.documents[concept], learned.documents[concept] == 0
            row[FROM_TOGETHER], row[BEST_TOGETHER], row[RANK] = (
                np.sqrt(row[FROM_TOGETHER]),
                np.sqrt(row[BEST_TOGETHER]),
                1,
            )
        offsets[document - first + 1] = s.counts[1]
        for concept in s.reached[:reached]:
            s.sums[concept, 0] = s.sums[concept, 1] = 0
        for concept in s.similar[:similar]:
            s.cosine[concept] = 0
        for term in s.terms[:terms]:
            s.term_weight[term] = s.term_lead[term] = 0
        for concept in s.slots[: s.counts[0]]:
            s.slot[concept] = -1
