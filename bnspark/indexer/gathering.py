"""Gather the default method's evidence: a few dozen candidate concepts a document, and a row of values each.

Each source adds to nodes of its own and puts forward its best concepts. The strongest of those then pass
evidence to their neighbours. Every step is bounded by pruned tables, so time is linear in the text.
"""

from typing import NamedTuple

import numpy as np

from bnspark.indexer import evidence as e
from bnspark.indexer import workspace as w
from bnspark.indexer.describe import describe_concept, describe_coverage, describe_match
from bnspark.indexer.evidence import Sources
from bnspark.indexer.nodes import (
    TINY,
    add_learned,
    add_matches,
    add_similarity,
    depth_of,
    match_strength,
    rough_strength,
    see_terms,
    spread,
)
from bnspark.indexer.phrases import (
    Matches,
    Text,
)
from bnspark.indexer.tables import Table
from bnspark.indexer.workspace import SLACK, Workspace, shortlist
from bnspark.jit import leaf, vector_leaf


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
        return sum(self[:4]) + 4 * SLACK + 2 * _MAX_EXTRA


class Observed(NamedTuple):
    """A batch of documents, as the model's tables know it."""

    text: Text
    matches: Matches
    rows: Table  # tf-idf of the learned features
    leaders: np.ndarray  # [documents, n], filled here for explanations: the strong concepts,
    strengths: np.ndarray  # and how strong, or 0


_MAX_EXTRA = 40  # a long text has one more candidate of each lexical kind for every hundred words, up to this
_LEADERS = 5
MAX_LEADERS = _LEADERS + SLACK + _MAX_EXTRA // 2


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
        s.pool[i], s.merit[i] = (
            concept,
            rough_strength(sources, s, concept, observed.text.offsets[document], most),
        )
    pulled = 0
    for i in range(shortlist(s.pool[: len(concepts)], s.merit[: len(concepts)], wanted)):
        observed.leaders[document, i], observed.strengths[document, i] = s.pool[i], s.merit[i]
        pulled = spread(sources, s, s.pool[i], s.merit[i], pulled)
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
def _clear(s: Workspace, reached: int, matched: int, terms: int) -> None:
    for concept in s.reached[:reached]:
        s.sums[concept, 0] = s.sums[concept, 1] = 0
    for concept in s.matched[:matched]:
        s.slot[concept] = -1
    for term in s.terms[:terms]:
        s.seen[term, 0] = s.seen[term, 1] = 0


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

        matched, most = add_matches(sources.lexicon, s, observed.text, observed.matches, document)
        reached = add_learned(sources.learned, s, observed.rows, document)
        best_margin = best_gate = best_similarity = TINY
        pulled = 0
        # The leaders come from all concepts, so that leaving some out changes no other's score.
        for restricted in range(1 + (len(allowed) > 0)):
            for concept in chosen[start:count]:
                s.state[concept, w.CHOSEN] = 0
            among = allowed if restricted else allowed[:0]
            for i in range(matched):
                s.pool[i], s.merit[i] = s.matched[i], match_strength(sources, s, s.matched[i], begin, most)
            count = _choose(
                s.pool[:matched], s.merit[:matched], among, quotas.matched + extra, s.state, chosen, start
            )
            for i in range(reached):
                margin, gate = s.sums[s.reached[i], 0], s.sums[s.reached[i], 1]
                s.pool[i], s.merit[i] = s.reached[i], max(margin + gate, TINY)
                best_margin, best_gate = max(best_margin, margin), max(best_gate, gate)
            count = _choose(
                s.pool[:reached], s.merit[:reached], among, quotas.learned, s.state, chosen, count
            )
            if not restricted:
                pulled = _lead(
                    sources, s, observed, document, chosen[start:count], most, quotas.leaders + extra // 2
                )

        terms = see_terms(s, observed.text, document)
        similar = add_similarity(sources.lexicon, s, terms)
        for i in range(similar):
            s.pool[i], s.merit[i] = s.similar[i], s.state[s.similar[i], w.SIMILARITY]
            best_similarity = max(best_similarity, s.merit[i])
        count = _choose(
            s.pool[:similar], s.merit[:similar], allowed, quotas.similar + extra, s.state, chosen, count
        )

        for i in range(pulled):
            concept = s.pool[i] = s.pulled[i]
            s.merit[i] = s.state[concept, w.PULL] * (1 - s.state[concept, w.CHOSEN])
        count = _choose(s.pool[:pulled], s.merit[:pulled], allowed, quotas.neighbours, s.state, chosen, count)

        size, depth = np.log(1 + length) / 4, depth_of(sources.learned, observed.rows, document)
        for i in range(start, count):
            concept, row = chosen[i], evidence[i]
            row[e.ONE], row[e.LENGTH], row[e.DEPTH] = 1, size, depth
            row[e.STRENGTH] = rough_strength(sources, s, concept, begin, most)
            describe_concept(sources, s, concept, (best_margin, best_gate, best_similarity), row)
            if s.slot[concept] >= 0:
                describe_match(sources, s, observed.matches.found, s.slot[concept], begin, length, most, row)
            if row[e.COSINE] or row[e.MATCHED]:
                describe_coverage(sources.lexicon, s, concept, length, row)
        offsets[document - first + 1] = count

        _clear(s, reached, matched, terms)
        _clear_state(s, s.similar[:similar])
        _clear_state(s, s.pulled[:pulled])
        _clear_state(s, chosen[start:count])
