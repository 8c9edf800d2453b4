"""The default method's reasons, read from what it observed while it scored."""

import numpy as np

from bnspark.arrays import group_offsets, ranges, ranks_of, rows_of
from bnspark.indexer.evidence import Sources
from bnspark.indexer.explain import MATCHES, NEIGHBOURS, RELATIONS, TERMS, Reasons, contributions
from bnspark.indexer.gathering import Observed
from bnspark.indexer.phrases import FIRST_TOKEN, LAST_TOKEN, PHRASE, QUALITIES, WEAKNESS, Text
from bnspark.indexer.ranking import Ranking
from bnspark.indexer.tables import Table
from bnspark.text.words import STOP


def _rows(offsets: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Table:
    return Table(offsets.astype(np.uint64), columns.astype(np.uint32), values.astype(np.float32))


def gated_reasons(
    sources: Sources, observed: Observed, feature_spans: np.ndarray, ranking: Ranking
) -> Reasons:
    """`feature_spans` has the first and last token of each entry of the observed rows."""
    offsets, concepts, _ = ranking
    senses, found = sources.lexicon.senses, observed.matches.found
    matches = _rows(observed.matches.offsets, found[:, PHRASE], QUALITIES[found[:, WEAKNESS]])
    whole = contributions(
        matches, Table(senses.offsets, senses.concepts, senses.shares), offsets, concepts, MATCHES
    )
    labels = np.full(len(concepts), -1)
    labels[whole.suggestions[::-1]] = senses.labels[whole.arcs[::-1]]  # the strongest is written last
    partial = labels < 0
    partial_labels, suggestions, tokens = _partial_matches(
        sources, observed.text, offsets, np.where(partial, concepts, -1)
    )
    spans = np.concatenate(
        [found[whole.entries, FIRST_TOKEN : LAST_TOKEN + 1], np.stack([tokens, tokens], axis=1)]
    )
    terms = contributions(observed.rows, sources.learned.arcs, offsets, concepts, TERMS)
    return Reasons(
        labels=np.where(partial, partial_labels, labels),
        partial=partial,
        matches=(np.concatenate([whole.suggestions, suggestions]), spans),
        neighbours=_neighbours(sources, observed, offsets, concepts),
        terms=(terms.suggestions, feature_spans[terms.entries], terms.amounts),
    )


def _partial_matches(
    sources: Sources, text: Text, offsets: np.ndarray, concepts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each concept's best covered label (or -1), and the first token that has each of that label's terms."""
    lexicon, width = sources.lexicon, len(sources.lexicon.idf) + 1
    terms = np.column_stack([text.label_term, text.parts])[text.term]
    tokens, column = np.nonzero((terms >= 0) & (text.flags & STOP == 0)[:, None])
    seen, first = np.unique(
        rows_of(text.offsets)[tokens].astype(np.int64) * width + terms[tokens, column], return_index=True
    )

    # Every term of every label of every suggestion, and whether the suggestion's document has it.
    starts = lexicon.concept_labels.astype(np.int64)
    counts = np.where(concepts >= 0, np.diff(starts)[concepts], 0)
    owners = np.repeat(np.arange(len(concepts)), counts)
    firsts, labels = ranges(starts[concepts], counts)
    weights = lexicon.label_terms.matrix(width)[labels]
    label_rows = rows_of(weights.indptr)
    wanted = rows_of(offsets)[owners[label_rows]].astype(np.int64) * width + weights.indices
    places = np.searchsorted(seen, wanted)
    present = np.append(seen, -1)[places] == wanted

    covered = np.bincount(label_rows, weights.data * present, len(labels))
    order = np.lexsort((-covered, owners))
    best = order[firsts[:-1][counts > 0]]
    best = best[covered[best] > 0]
    numbers = np.full(len(concepts), -1)
    numbers[owners[best]] = lexicon.label_numbers[labels[best]]
    shown = present & np.isin(label_rows, best)
    pairs = np.unique(owners[label_rows[shown]] * (len(text.term) + 1) + tokens[first[places[shown]]])
    return numbers, *np.divmod(pairs, len(text.term) + 1)


def _neighbours(
    sources: Sources, observed: Observed, offsets: np.ndarray, concepts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The strongest links of the thesaurus, and then of the training documents."""
    led = observed.strengths > 0
    leaders = _rows(
        group_offsets(np.nonzero(led)[0], len(led)), observed.leaders[led], observed.strengths[led]
    )
    linked = contributions(leaders, sources.neighbours, offsets, concepts, NEIGHBOURS)
    together = contributions(leaders, sources.learned.together, offsets, concepts, NEIGHBOURS)
    suggestions, entries = (np.concatenate(pair) for pair in zip(linked[:2], together[:2], strict=True))
    relations = np.concatenate(
        [sources.relations[linked.arcs], np.full(len(together.arcs), len(RELATIONS) - 1)]
    )
    _, first = np.unique(suggestions * (len(leaders.columns) + 1) + entries, return_index=True)
    first = first[np.lexsort((first, suggestions[first]))]
    ranks = ranks_of(group_offsets(suggestions[first], len(concepts)))
    first = first[ranks < NEIGHBOURS]
    return suggestions[first], leaders.columns[entries[first]], relations[first]
