"""Score with the default method: gather the evidence, and pass it through the gate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bnspark.hashing import find_all, key_table
from bnspark.indexer import evidence
from bnspark.indexer.evidence import Sources
from bnspark.indexer.features import feature_rows, tf_idf, word_features
from bnspark.indexer.gate import Gate, keep_best, logistic
from bnspark.indexer.gated_reasons import Observed, gated_reasons
from bnspark.indexer.matcher import Matcher
from bnspark.indexer.ranking import Ranking
from bnspark.indexer.scorer import Scored
from bnspark.indexer.tables import Table
from bnspark.text.tokens import Tokens

_ROWS_AT_ONCE = 8192  # of evidence: they stay in the processor's cache until the gate has read them
LIMITS = np.array([16, 20, 6, 8, 8, 6])


class GatedModel(NamedTuple):
    sources: Sources
    gate: Gate


class Candidates(NamedTuple):
    """Those of some consecutive documents. The arrays are reused for the next ones."""

    documents: slice
    offsets: np.ndarray
    concepts: np.ndarray
    evidence: np.ndarray


class Gatherer:
    def __init__(self, sources: Sources, matcher: Matcher | None = None) -> None:
        self.sources, self._matcher = sources, matcher or Matcher(sources.lexicon.phrases)
        self._features = key_table(sources.learned.feature_keys)

    def observe(self, tokens: Tokens) -> Observed:
        learned, text = self.sources.learned, self._matcher.text(tokens)
        occurrences = self._matcher.occurrences(tokens, text)
        counts, origins = feature_rows(occurrences, self._features, len(learned.idf))
        known = (text.label_term >= 0) | (text.parts.max(axis=1) >= 0)
        known |= find_all(self._features, word_features(tokens.keys)) >= 0
        leaders = np.zeros((len(tokens), 8), np.uint32), np.zeros((len(tokens), 8), np.float32)
        rows = Table.of(tf_idf(counts, learned.idf))
        return Observed(text, self._matcher.matches(text), rows, occurrences.tokens, origins, known, *leaders)

    def candidates(self, observed: Observed, allowed: np.ndarray, limit: int) -> Iterator[Candidates]:
        limits = LIMITS.copy()
        limits[:5] += max(limit - 20, 0)
        most = int(limits[:5].sum()) + 40
        step = max(_ROWS_AT_ONCE // most, 1)
        scratch = evidence.scratch(self.sources, most)
        offsets, concepts = np.zeros(step + 1, np.int64), np.zeros(step * most, np.int32)
        values = np.empty((step * most, evidence.WIDTH), np.float32)
        count = len(observed.leaders)
        for first in range(0, count, step):
            end = min(first + step, count)
            evidence.gather(
                self.sources,
                scratch,
                observed.text,
                observed.matches,
                observed.rows,
                allowed,
                limits,
                first,
                end,
                offsets,
                concepts,
                values,
                observed.leaders,
                observed.strengths,
            )
            yield Candidates(slice(first, end), offsets[: end - first + 1], concepts, values)


class GatedScorer:
    def __init__(self, model: GatedModel) -> None:
        self._gatherer, self._gate = Gatherer(model.sources), model.gate

    def score(self, tokens: Tokens, allowed: np.ndarray, limit: int) -> Scored:
        observed = self._gatherer.observe(tokens)
        best, odds = np.full((len(tokens), limit), -1, np.int32), np.zeros((len(tokens), limit), np.float32)
        for documents, offsets, concepts, values in self._gatherer.candidates(observed, allowed, limit):
            keep_best(
                offsets, concepts, self._gate.log_odds(offsets, values), best[documents], odds[documents]
            )
        ranking = Ranking.of(best, logistic(odds))
        return Scored(
            ranking,
            observed.known,
            lambda kept: gated_reasons(self._gatherer.sources, observed, ranking.filter(kept)),
        )
