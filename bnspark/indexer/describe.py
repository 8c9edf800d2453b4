"""Write a candidate's row of evidence from the nodes."""

import numpy as np

from bnspark.indexer import evidence as e
from bnspark.indexer import workspace as w
from bnspark.indexer.evidence import Sources
from bnspark.indexer.lexicon import Lexicon
from bnspark.indexer.nodes import FAR
from bnspark.indexer.phrases import (
    FIRST_TOKEN,
    HEAD,
    LAST_TOKEN,
    MODIFIER,
    PHRASE,
    QUALITIES,
    WEAKNESS,
)
from bnspark.indexer.workspace import Workspace
from bnspark.jit import leaf


@leaf
def describe_match(
    sources: Sources,
    s: Workspace,
    found: np.ndarray,
    slot: int,
    begin: int,
    length: int,
    most: float,
    row: np.ndarray,
) -> None:
    senses, learned = sources.lexicon.senses, sources.learned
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
    row[e.INFLECTED] = s.tallies[slot, w.DISTANCE_TALLY] / tally / FAR
    row[e.EARLY_COUNT] = np.sqrt(s.tallies[slot, w.EARLY_TALLY])
    row[e.BACKGROUND] = sources.background[phrase]
    row[e.RELIABILITY] = learned.reliability[sense]
    row[e.PHRASE_DOCUMENTS] = learned.phrase_documents[phrase]


@leaf
def describe_coverage(lexicon: Lexicon, s: Workspace, concept: int, length: int, row: np.ndarray) -> None:
    # A book has nearly every word somewhere, so there a word counts in full only if it keeps recurring.
    table, rate = lexicon.label_terms, np.float32(min(400 / length, 1))
    best = best_lead = np.float32(0)
    for label in range(lexicon.concept_labels[concept], lexicon.concept_labels[concept + 1]):
        covered = lead = np.float32(0)
        for arc in range(table.offsets[label], table.offsets[label + 1]):
            covered += table.values[arc] * min(
                s.seen[table.columns[arc], 0] * rate, np.float32(1)
            )  # equation 7
            lead += table.values[arc] * s.seen[table.columns[arc], 1]
        best, best_lead = max(best, covered), max(best_lead, lead)
    row[e.COVERAGE], row[e.LEAD_COVERAGE] = best * best * best, best_lead * best_lead * best_lead


@leaf
def describe_concept(
    sources: Sources,
    s: Workspace,
    concept: int,
    best: tuple[np.float32, np.float32, np.float32],
    row: np.ndarray,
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
