"""Score with the default method: gather the evidence, and pass it through the gate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bnspark.hashing import find_all, key_table
from bnspark.indexer.evidence import WIDTH, Sources
from bnspark.indexer.explain import Reasons
from bnspark.indexer.features import Occurrences, Rows, feature_rows, known_shares, tf_idf, word_features
from bnspark.indexer.gate import Gate, keep_best, logistic
from bnspark.indexer.gated_reasons import gated_reasons
from bnspark.indexer.gathering import MAX_LEADERS, Observed, Quotas, gather
from bnspark.indexer.matcher import Matcher
from bnspark.indexer.ranking import Ranking
from bnspark.indexer.scorer import Scored
from bnspark.indexer.tables import Table, scaled
from bnspark.indexer.workspace import Workspace, workspace
from bnspark.text.tokens import Tokens

_ROWS_AT_ONCE = 16_384  # of evidence: they stay in the processor's cache until the gate has read them
_EVERYTHING = np.zeros(0, bool)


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
        self._idle: list[Workspace] = []  # each call takes its own, so threads can share a model

    def observe(self, tokens: Tokens) -> tuple[Observed, Occurrences, Rows]:
        idf, text = self.sources.learned.idf, self._matcher.text(tokens)
        occurrences = self._matcher.occurrences(tokens, text)
        rows = feature_rows(occurrences, self._features, len(idf))
        leaders = (np.zeros((len(tokens), MAX_LEADERS), dtype) for dtype in (np.uint32, np.float32))
        weighted = tf_idf(rows.counts, idf)
        if wariness := self.sources.learned.wariness[0]:
            weighted = scaled(weighted, by_row=known_shares(occurrences, rows.counts, idf) ** wariness)
        return Observed(text, self._matcher.matches(text), Table.of(weighted), *leaders), occurrences, rows

    def known(self, tokens: Tokens, observed: Observed) -> np.ndarray:
        in_labels = (observed.text.label_term >= 0) | (observed.text.parts >= 0).any(axis=1)
        return in_labels | (find_all(self._features, word_features(tokens.keys)) >= 0)

    def candidates(
        self, observed: Observed, allowed: np.ndarray = _EVERYTHING, limit: int = 10
    ) -> Iterator[Candidates]:
        quotas, count = Quotas.for_limit(limit), len(observed.leaders)
        step = max(min(_ROWS_AT_ONCE // quotas.most, count), 1)
        room = step * quotas.most + 1
        concepts, evidence = np.zeros(room, np.uint32), np.zeros((room, WIDTH), np.float32)
        try:
            space = self._idle.pop()
        except IndexError:
            space = workspace(self.sources)
        for first in range(0, count, step):
            documents = slice(first, min(first + step, count))
            offsets = np.zeros(documents.stop - first + 1, np.int64)
            gather(self.sources, space, observed, allowed, quotas, first, offsets, concepts, evidence)
            yield Candidates(documents, offsets, concepts[: offsets[-1]], evidence[: offsets[-1]])
            evidence[: offsets[-1]] = 0
        self._idle.append(space)


class GatedScorer:
    def __init__(self, model: GatedModel) -> None:
        self._gatherer, self._gate = Gatherer(model.sources), model.gate

    def score(self, tokens: Tokens, allowed: np.ndarray, limit: int) -> Scored:
        gatherer = self._gatherer
        observed, occurrences, rows = gatherer.observe(tokens)
        best, odds = np.full((len(tokens), limit), -1, np.int32), np.zeros((len(tokens), limit), np.float32)
        for documents, offsets, concepts, evidence in gatherer.candidates(
            observed, _EVERYTHING if allowed.all() else allowed, limit
        ):
            keep_best(
                offsets, concepts, self._gate.log_odds(offsets, evidence), best[documents], odds[documents]
            )
        ranking = Ranking.of(best, logistic(odds))

        def reasons(kept: np.ndarray) -> Reasons:
            return gated_reasons(
                gatherer.sources, observed, occurrences.tokens[rows.origins], ranking.filter(kept)
            )

        return Scored(ranking, gatherer.known(tokens, observed), reasons)
