"""The `counts` job: how often each term, each concept, and each of their pairs occurs."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import list_array, numbers
from bnspark.batch.run import Run
from bnspark.corpus.open import Corpus
from bnspark.multinet.bags import Bags, Reading
from bnspark.multinet.counts import TermCounts, concept_sizes, count_terms_by_concept
from bnspark.multinet.dependence import dependence
from bnspark.text.analyzer import Analyzer

_FIGURES = [("documents", pa.int64()), ("occurrences", pa.int64()), ("information_gain", pa.float64())]
TERMS = pa.schema([("term", pa.string()), *_FIGURES])
CONCEPTS = pa.schema([("concept", pa.string()), ("documents", pa.int64())])
TERM_CONCEPTS = pa.schema([("term", pa.string()), ("concept", pa.string()), *_FIGURES])


def _concepts(documents: pa.RecordBatch) -> pa.Array:
    """A document's subjects, or its label if it has none."""
    labels = list_array(np.arange(len(documents) + 1), documents["label"])
    has_subjects = pc.greater(documents["subjects"].value_lengths(), 0).fill_null(False)
    return pc.if_else(has_subjects, documents["subjects"], labels)


def _pair_rows(counts: TermCounts, concepts: pa.Table, documents: int) -> Iterator[pa.RecordBatch]:
    pairs = counts.pairs
    concept = concepts.take(pairs["concept"])
    of_term = counts.terms["documents"].take(pc.index_in(pairs["term"], counts.terms["term"]))
    sizes = (numbers(column) for column in (of_term, concept["documents"], pairs["documents"]))
    gain = dependence("mutual-information", documents, *sizes)
    pairs = pairs.set_column(1, "concept", concept["concept"]).append_column("information_gain", [gain])
    yield from pairs.cast(TERM_CONCEPTS).to_batches()


def counts(run: Run, analyzer: Analyzer, corpus: Corpus) -> None:
    bags = run.read(corpus).map(lambda batch: Bags.of(analyzer.tokens(batch), Reading(), _concepts(batch)))
    bags = bags.cache()
    with run.stage("reading"):
        concepts = concept_sizes(bags)
    run.check_records()
    read, rejected = run.records()
    counted, shared = count_terms_by_concept(bags, concepts).cache(), run.engine.share(concepts)
    terms = counted.map_partitions(
        lambda parts: (batch for part in parts for batch in part.terms.cast(TERMS).to_batches())
    )
    pairs = counted.map_partitions(
        lambda parts: (batch for part in parts for batch in _pair_rows(part, shared(), read - rejected))
    )
    tables = {
        "terms": (terms, TERMS),
        "concepts": (run.engine.distribute(concepts.select(CONCEPTS.names).to_batches()), CONCEPTS),
        "term_concepts": (pairs, TERM_CONCEPTS),
    }
    run.write_tables(tables, "Counting")
    counted.release()
    bags.release()
