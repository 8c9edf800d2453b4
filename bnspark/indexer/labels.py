"""A thesaurus's labels in one language, as weighted terms."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from bnspark.arrays import numbers
from bnspark.indexer.tables import inverse, scaled, sparse
from bnspark.text.analyzer import Analyzer
from bnspark.thesaurus.model import Thesaurus


def distinct_labels(thesaurus: Thesaurus, analyzer: Analyzer) -> pa.Table:
    """concept, text and kind, in that order of columns. A label's number is its row."""
    labels = thesaurus.labels_in(analyzer.language).group_by(["concept", "text"], use_threads=False)
    table = labels.aggregate([("kind", "min")]).rename_columns(["concept", "text", "kind"])
    return table.sort_by([(name, "ascending") for name in ("concept", "kind", "text")]).combine_chunks()


@dataclass(frozen=True)
class LabelTerms:
    """How often each term occurs in each label."""

    counts: csr_array  # labels by terms
    concepts: np.ndarray  # of each label
    concept_count: int

    @classmethod
    def of(
        cls, labels: pa.Table, rows: np.ndarray, terms: np.ndarray, term_count: int, concept_count: int
    ) -> "LabelTerms":
        return cls(
            sparse(rows, terms, 1.0, (len(labels), term_count)), numbers(labels["concept"]), concept_count
        )

    def weights(self) -> csr_array:
        """w(T,D) of section 2.3, which equation 7 adds up."""
        labels = self.counts.shape[0]
        weighted = scaled(self.counts, by_column=_idf(self.counts))
        # When every term of a label is in all labels, its idf is 0 throughout. Its terms then count alike.
        weighted = weighted + scaled(self.counts, by_row=weighted @ np.ones(self.counts.shape[1]) == 0)
        return scaled(weighted, by_row=inverse(weighted.sum(axis=1).reshape(labels)))

    def by_concept(self) -> csr_array:
        """Concepts by terms: the counts of all a concept's labels together."""
        labels = len(self.concepts)
        return sparse(self.concepts, np.arange(labels), 1.0, (self.concept_count, labels)) @ self.counts


def _idf(counts: csr_array) -> np.ndarray:
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.log(counts.shape[0] / np.maximum(holders, 1))
