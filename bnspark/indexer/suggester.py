"""An indexer and its options, applied to batches of documents."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import list_array, numbers, offsets_of, rows_of, slices_of, struct_array, whole
from bnspark.corpus.records import document_batch
from bnspark.errors import UsageError
from bnspark.indexer.explain import explanations
from bnspark.indexer.options import SuggestOptions
from bnspark.indexer.ranking import Ranking
from bnspark.indexer.scorer import Scored
from bnspark.text.stems import served_by
from bnspark.text.tokens import Tokens
from bnspark.text.words import NUMBER, STOP

if TYPE_CHECKING:
    from bnspark.indexer.model import Indexer

FAMILIAR = 0.5  # below this share of known words, a document is likely in another language or field
_CONFIDENCE_RANKS = 5
_AT_ONCE = 240_000  # suggestions, or a quarter as many with their explanations


class _Outcome(NamedTuple):
    tokens: Tokens
    scored: Scored
    served: np.ndarray  # per document: it is not marked as being in another language
    kept: np.ndarray  # per suggestion of `scored`


class Suggester:
    """Small to pickle: it holds the model's arrays, and builds its look-up tables where it is used."""

    def __init__(self, indexer: "Indexer", options: SuggestOptions) -> None:
        self.indexer, self.options = indexer, options
        thesaurus = indexer.thesaurus
        self._allowed = thesaurus.select(options.include, options.exclude)
        self._names = thesaurus.display_labels(options.display_language or indexer.analyzer.language)
        self._limit = min(options.limit, len(thesaurus))
        threshold = indexer.best_threshold if options.threshold == "auto" else options.threshold
        if threshold is None:
            raise UsageError(
                f"--threshold auto needs a model of the default method, and this one is {indexer.method!r}. "
                "Give a number instead."
            )
        self.threshold = threshold

    @cached_property
    def schema(self) -> pa.Schema:
        return self.suggest(document_batch([]))[0].schema

    def slices(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """The same documents, in batches whose results take about the same memory whatever the options."""
        rows = _AT_ONCE // self._limit // (4 if self.options.explain else 1) + 1
        return (part for batch in batches for part in slices_of(batch, rows))

    def _score(self, documents: pa.RecordBatch) -> _Outcome:
        tokens = self.indexer.analyzer.tokens(documents)
        scored = self.indexer.scorer.score(tokens, self._allowed, max(self._limit, _CONFIDENCE_RANKS))
        ranking, served = scored.ranking, self._served(documents["language"])
        kept = (ranking.scores >= np.float32(self.threshold)) & np.repeat(served, np.diff(ranking.offsets))
        if self._limit < _CONFIDENCE_RANKS:
            kept &= ranking.ranks() < self._limit
        return _Outcome(tokens, scored, served, kept)

    def _served(self, languages: pa.Array) -> np.ndarray:
        own = served_by(self.indexer.analyzer.language)
        others = [tag for tag in pc.unique(languages).to_pylist() if tag and served_by(tag) != own]
        return ~numbers(pc.is_in(languages, pa.array(others, languages.type)))

    def rank(self, documents: pa.RecordBatch) -> Ranking:
        outcome = self._score(documents)
        return outcome.scored.ranking.filter(outcome.kept)

    def suggest(self, documents: pa.RecordBatch) -> tuple[pa.RecordBatch, Counter[str]]:
        """A row for each document, and counts for the run's summary."""
        tokens, scored, served, kept = self._score(documents)
        ranking = scored.ranking.filter(kept)
        concepts = self.indexer.thesaurus.concepts
        uris, notations = whole(concepts["uri"]), whole(concepts["notation"])
        fields: dict[str, Any] = {
            "uri": _encoded(ranking.concepts, uris),
            "label": _encoded(ranking.concepts, self._names),
            "notation": _encoded(ranking.concepts, notations),
            "score": ranking.scores,
        }
        if self.options.explain:
            labels = self.indexer.label_texts
            fields["explanation"] = explanations(
                scored.reasons(kept), ranking, tokens, labels, uris, self._names
            )
        familiarity = _familiarity(tokens, scored.known)
        rows = {
            "document_id": documents["id"],
            "results": list_array(ranking.offsets, struct_array(fields)),
            "confidence": (_confidence(scored.ranking, familiarity) * served).astype(np.float32),
        }
        counts: dict[str, Any] = {
            "suggestions": len(ranking.concepts),
            "without_suggestions": np.count_nonzero(np.diff(ranking.offsets) == 0),
            "other_language": np.count_nonzero(~served),
            "unfamiliar": np.count_nonzero(served & (familiarity < FAMILIAR)),
        }
        return pa.record_batch(rows), Counter({name: int(count) for name, count in counts.items()})


def _encoded(concepts: np.ndarray, values: pa.Array) -> pa.Array:
    """Arrow's Parquet writer wants nulls among the indices, not in the dictionary."""
    if not values.null_count:
        return pa.DictionaryArray.from_arrays(concepts, values, safe=False)
    present = numbers(values.is_valid())
    indices = pa.array((np.cumsum(present, dtype=np.int32) - 1)[concepts], mask=~present[concepts])
    return pa.DictionaryArray.from_arrays(indices, values.drop_null(), safe=False)


def _familiarity(tokens: Tokens, known: np.ndarray) -> np.ndarray:
    """The share of each document's words that the model knows, and 1 if it has none."""
    word = tokens.flags & NUMBER == 0
    unknown = word & (tokens.flags & STOP == 0) & ~known[tokens.term]
    words, strangers = (np.diff(offsets_of(kept)[tokens.offsets]) for kept in (word, unknown))
    return 1 - strangers / np.maximum(words, 1)


def _confidence(ranking: Ranking, familiarity: np.ndarray) -> np.ndarray:
    """The mean of the first scores, each weighted by itself, so that one sure subject is enough."""
    scores, documents = ranking.scores * (ranking.ranks() < _CONFIDENCE_RANKS), rows_of(ranking.offsets)
    total, squares = (np.bincount(documents, values, len(familiarity)) for values in (scores, scores**2))
    return squares / np.maximum(total, 1e-9) * np.clip(4 * (familiarity - FAMILIAR) + 0.5, 0.1, 1)
