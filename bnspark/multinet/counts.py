"""Counts of terms and concepts over a corpus, and the information gain that ranks terms."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack
from scipy.special import xlogy

from bnspark.arrays import numbers, whole
from bnspark.counting import sum_by_key
from bnspark.engine import Dataset
from bnspark.matrices import presence, with_values
from bnspark.multinet.bags import Bags

_ANY = -1  # the concept of the rows that count a term in all documents
_BY_GAIN = [("information_gain", "descending"), ("term", "ascending")]

_CONCEPT_SIZES = pa.schema([("concept", pa.string()), ("documents", pa.int64()), ("entries", pa.int64())])


def concept_sizes(bags: Dataset[Bags]) -> pa.Table:
    """Each concept, in order of name, with its documents and the sum of their distinct terms."""

    def sizes(batch: Bags) -> pa.Table:
        entries = batch.concepts.T @ np.diff(batch.amounts.indptr).astype(np.int64)
        return pa.table([batch.concept_names, batch.concepts.sum(axis=0), entries], _CONCEPT_SIZES)

    tables = sum_by_key(bags.map(sizes), ["concept"], 1).collect("Reading")
    return pa.concat_tables([_CONCEPT_SIZES.empty_table(), *tables]).sort_by("concept").combine_chunks()


@dataclass(frozen=True)
class TermCounts:
    """All that was counted for some of the terms, in order of term."""

    terms: pa.Table  # term, documents, occurrences, information_gain
    pairs: pa.Table  # term, concept (a number), documents, occurrences


def count_terms_by_concept(bags: Dataset[Bags], concepts: pa.Table) -> Dataset[TermCounts]:
    """`concepts` is what `concept_sizes` gave."""
    shared = bags.engine.share(concepts)
    summed = sum_by_key(
        bags.map(lambda batch: _batch_counts(batch, whole(shared()["concept"]))), ["term", "concept"]
    )
    return summed.map(lambda counts: _with_gain(counts, numbers(shared()["documents"])))


def _batch_counts(batch: Bags, names: pa.Array) -> pa.Table:
    everything = csr_array(np.ones((len(batch.keys), 1), bool))
    by_concept = hstack([batch.concepts, everything]).T.tocsr().astype(np.int64)
    # The two products have the same entries in the same order, since no amount is below 1.
    documents = (by_concept @ presence(batch.amounts, np.int64)).tocoo()
    whole_amounts = with_values(batch.amounts, batch.amounts.data.astype(np.int64))
    return pa.table(
        {
            "term": batch.terms.cast(pa.string()).take(documents.col),  # large strings group far slower
            "concept": np.append(batch.concept_numbers(names), np.int32(_ANY))[documents.row],
            "documents": documents.data,
            "occurrences": (by_concept @ whole_amounts).data,
        }
    )


def _with_gain(counts: pa.Table, concept_documents: np.ndarray) -> TermCounts:
    counts = counts.sort_by([("term", "ascending"), ("concept", "ascending")])  # so sums have one order
    concepts = numbers(counts["concept"])
    paired = concepts != _ANY
    terms, pairs = counts.filter(~paired).drop_columns("concept"), counts.filter(paired)
    gain = information_gain(
        np.cumsum(~paired)[paired] - 1,
        concepts[paired],
        numbers(pairs["documents"]),
        concept_documents,
        len(terms),
    )
    return TermCounts(terms.append_column("information_gain", pa.array(gain)), pairs)


def information_gain(
    terms: np.ndarray, concepts: np.ndarray, together: np.ndarray, concept_documents: np.ndarray, size: int
) -> np.ndarray:
    """The mutual information, in nats, between the presence of each of `size` terms and the concept.

    The first three arrays list the pairs that occur together. A document counts once for each concept.
    """

    def entropy(some: np.ndarray, out_of: np.ndarray | int) -> np.ndarray:
        """Of a yes or no, times the number of cases."""
        return xlogy(out_of, out_of) - (xlogy(some, some) + xlogy(out_of - some, out_of - some))

    total = int(concept_documents.sum())
    given_concept = np.bincount(terms, entropy(together, concept_documents[concepts]), size)
    return np.maximum(entropy(np.bincount(terms, together, size), total) - given_concept, 0) / max(total, 1)


def select_dictionary(counts: Dataset[TermCounts], size: int | None) -> pa.Table:
    """The terms with the greatest information gain, best first: term, documents and information_gain."""

    def best(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        kept = None
        for table in tables:
            joined = table if kept is None else pa.concat_tables([kept, table])
            kept = joined.take(pc.sort_indices(joined, _BY_GAIN)[:size])
        if kept is not None:
            yield kept

    candidates = counts.map(lambda part: part.terms.drop_columns("occurrences")).map_partitions(best)
    if size is not None and candidates.partitions > 8:  # spare the driver every partition's candidates
        candidates = candidates.map(lambda table: (0, table)).shuffle(1).map_partitions(best)
    tables = candidates.collect("Choosing the dictionary")
    return next(best(iter([pa.concat_tables(tables)]))).combine_chunks() if tables else pa.table({})
