"""Classify batches of documents, in time that follows their length and not the dictionary's."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.special import softmax

from bnspark.arrays import list_array, slices_of
from bnspark.hashing import find_all, key_table, string_keys
from bnspark.multinet.bags import Reading, count_terms
from bnspark.multinet.explain import EXPLANATION, reasons
from bnspark.multinet.features import Encoder, Weighting, Weights
from bnspark.multinet.options import ClassifyOptions
from bnspark.text.analyzer import Analyzer
from bnspark.text.tokens import Tokens

_CELLS = 4_000_000  # documents times categories that are scored at once
_ALTERNATIVE = pa.struct([("label", pa.dictionary(pa.int32(), pa.string())), ("probability", pa.float64())])


class Scorer:
    """Gives each document a score for each category."""

    def __init__(
        self,
        analyzer: Analyzer,
        terms: pa.ChunkedArray,
        edge_ends: tuple[np.ndarray, np.ndarray],
        idf: np.ndarray,
        weighting: Weighting | None,
        weights: Weights,
    ) -> None:
        self.analyzer, self.weights = analyzer, weights
        self.reading = weighting.reading if weighting else Reading()
        self.edge_ends = np.array(edge_ends, np.int32)
        self._table, self._size = key_table(string_keys(terms)), len(terms)
        self._encoder = Encoder(*edge_ends, idf, weighting)

    def features(self, tokens: Tokens) -> tuple[np.ndarray, csr_array, csr_array]:
        """Each token's term in the dictionary or -1, and the documents' values for terms and for edges."""
        columns = find_all(self._table, tokens.keys)[tokens.term]
        return columns, *self._encoder.encode(count_terms(tokens, self.reading, columns, self._size))

    def scores(self, documents: pa.RecordBatch) -> np.ndarray:
        """Documents by categories."""
        return self.weights.scores(*self.features(self.analyzer.tokens(documents))[1:])


@dataclass(frozen=True)
class Classifier:
    scorer: Scorer
    labels: pa.Array
    options: ClassifyOptions

    @property
    def schema(self) -> pa.Schema:
        fields = [("document_id", pa.string()), *_ALTERNATIVE, ("alternatives", pa.list_(_ALTERNATIVE))]
        return pa.schema(fields + [("explanation", EXPLANATION)] * self.options.explain)

    def classify(self, documents: pa.RecordBatch) -> tuple[pa.RecordBatch, Counter[str]]:
        """One row for each document, null if it has no words, and counts for a run's summary."""
        counts: Counter[str] = Counter()
        parts = [self._classify(part, counts) for part in self.slices(documents)]
        return (parts[0] if len(parts) == 1 else pa.concat_batches(parts)), +counts

    def slices(self, documents: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        """At least one, and each small enough to be scored at once."""
        return slices_of(documents, _CELLS // len(self.labels) + 1)

    def _classify(self, documents: pa.RecordBatch, counts: Counter[str]) -> pa.RecordBatch:
        tokens = self.scorer.analyzer.tokens(documents)
        columns, terms, edges = self.scorer.features(tokens)
        counts["without_known_terms"] += int((np.diff(terms.indptr) == 0).sum())
        scores = self.scorer.weights.scores(terms, edges)
        probabilities = softmax(scores, axis=1)
        # Ranked by score, which still tells categories apart when their probabilities round to 0.
        ranks = np.argsort(-scores, axis=1, kind="stable")
        listed = ranks[:, : 1 + self.options.alternatives].astype(np.int32)
        chances = np.take_along_axis(probabilities, listed, axis=1)

        def fields(places: slice) -> list[pa.Array]:
            labels = pa.DictionaryArray.from_arrays(listed[:, places].ravel(), self.labels)
            return [labels, pa.array(chances[:, places].ravel())]

        others = pa.StructArray.from_arrays(fields(slice(1, None)), fields=list(_ALTERNATIVE))
        offsets = np.arange(len(documents) + 1) * (listed.shape[1] - 1)
        arrays = [documents["id"], *fields(slice(1)), list_array(offsets, others)]
        if self.options.explain:
            features = (terms, edges, self.scorer.edge_ends)
            why = reasons(tokens, columns, features, self.scorer.weights, ranks[:, :2])
            arrays.append(
                pa.StructArray.from_arrays([self.labels.take(ranks[:, 1]), why], fields=[*EXPLANATION])
            )
        wordless = np.diff(tokens.offsets) == 0
        if wordless.any():  # the commonest category would win, and pass for a finding
            counts["without_words"] += int(wordless.sum())
            rows = pa.array(np.arange(len(documents)), mask=wordless)
            arrays[1:] = [array.take(rows) for array in arrays[1:]]
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)
