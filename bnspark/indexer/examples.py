"""A labelled corpus, analysed once and kept by the engine for the passes of training."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from bnspark.arrays import numbers
from bnspark.counting import NAMES_KEPT, most_common, sum_by_key
from bnspark.engine import Dataset
from bnspark.errors import BnsparkError
from bnspark.hashing import MAX_KEYS, distinct_keys, draws_of, find_all, key_table, sequence_keys
from bnspark.indexer.features import Occurrences, feature_rows, is_pair
from bnspark.matrices import renumbered
from bnspark.text.analyzer import Analyzer
from bnspark.text.copies import sample_keys
from bnspark.text.tokens import Tokens
from bnspark.thesaurus.model import Thesaurus
from bnspark.thesaurus.subjects import SubjectResolver

MAX_FEATURES = 1 << 20

Extract = Callable[[Tokens], tuple[Occurrences, csr_array]]


@dataclass(frozen=True)
class Examples:
    """A batch of documents that each have a subject and a word."""

    documents: pa.RecordBatch  # what the analyzer needs, without markup
    keys: np.ndarray  # from each document's content, so neither order nor partition matters
    subjects: csr_array  # documents by concepts
    counts: csr_array  # documents by features
    feature_keys: np.ndarray  # of the columns of `counts`
    phrases: csr_array  # documents by the labels' phrases, for the default method

    @property
    def draws(self) -> np.ndarray:
        """A number from 0 to 1 for each document, which decides its fold and the samples that it is in."""
        return draws_of(self.keys)

    def in_vocabulary(self, table: np.ndarray, size: int) -> csr_array:
        """`counts`, with the vocabulary's features as columns."""
        return renumbered(self.counts, find_all(table, self.feature_keys), size)


@dataclass(frozen=True)
class TrainingSet:
    batches: Dataset[Examples]
    size: int  # documents
    vocabulary: np.ndarray  # feature keys, the commonest first
    frequencies: np.ndarray  # documents with each feature
    table: Callable[[], np.ndarray]  # the vocabulary's key table, broadcast
    concept_documents: np.ndarray  # documents with each concept
    report: dict[str, Any]

    def key_sample(self) -> np.ndarray:
        return sample_keys(self.batches.map(lambda examples: examples.keys))


@contextmanager
def training_set(
    documents: Dataset[pa.RecordBatch],
    thesaurus: Thesaurus,
    analyzer: Analyzer,
    extract: Extract,
    bounded: bool,
) -> Iterator[TrainingSet]:
    """Analyse and count a corpus. A bounded vocabulary keeps the commonest features only."""
    max_features = MAX_FEATURES if bounded else MAX_KEYS
    engine, concept_count = documents.engine, len(thesaurus.concepts)
    shared = engine.share((SubjectResolver(thesaurus, analyzer.language), extract))
    ledger = engine.ledger()

    def analyse(partition: int, batches: Iterator[pa.RecordBatch]) -> Iterator[Examples]:
        resolver, extract = shared()
        read, unknown = 0, Counter[str]()
        for batch in batches:
            offsets, concepts, missed = resolver.resolve(batch["subjects"])
            subjects = csr_array(
                (np.ones(len(concepts), np.int8), concepts, offsets), (len(batch), concept_count)
            )
            read += len(batch)
            unknown += missed
            yield _examples(batch, subjects, analyzer.tokens(batch), extract)
        ledger.put(partition, (read, unknown.total(), most_common(unknown, NAMES_KEPT)))

    batches = documents.map_numbered(analyse).cache()
    counts = sum_by_key(batches.map(_frequencies), ["key", "kind"])
    # Keys are hashes, so each task has its share of the commonest, to well within ten standard deviations.
    share = max_features / counts.partitions
    wanted = min(max_features, int(share + 10 * share**0.5) + 100)
    try:
        tables = counts.map(lambda table: _commonest(table, wanted)).collect("Counting words")
        size, concept_documents, vocabulary, frequencies = _totals(tables, concept_count, max_features)
        report = _report(list(ledger.entries().values()), size, concept_documents)
        table = engine.share(key_table(vocabulary))
        yield TrainingSet(batches, size, vocabulary, frequencies, table, concept_documents, report)
    finally:
        batches.release()


def _examples(batch: pa.RecordBatch, subjects: csr_array, tokens: Tokens, extract: Extract) -> Examples:
    found, phrases = extract(tokens)
    table, feature_keys = distinct_keys(found.keys)
    counts = feature_rows(found, table, len(feature_keys)).counts
    # Copies of a text share the key's upper half, and so a fold. Their subjects order them among themselves.
    subject_keys = sequence_keys(subjects.indptr.astype(np.int64), subjects.indices.astype(np.uint64))
    subject_keys ^= sequence_keys(tokens.offsets, tokens.flags.astype(np.uint64))
    keys = tokens.content_keys() ^ (subject_keys >> np.uint64(32))
    columns = {"text": tokens.text} | ({"tokens": batch["tokens"]} if "tokens" in batch.schema.names else {})
    rows = np.flatnonzero((np.diff(subjects.indptr) > 0) & (np.diff(counts.indptr) > 0))
    kept = pa.record_batch(columns).take(rows)
    return Examples(kept, keys[rows], subjects[rows], counts[rows], feature_keys, phrases[rows])


_FEATURE, _CONCEPT, _DOCUMENT = range(3)


def _frequencies(examples: Examples) -> pa.Table:
    """Documents for each feature, for each concept and in all. One table lets one job count all three."""
    features = np.bincount(examples.counts.indices, minlength=len(examples.feature_keys))
    concepts, concept_documents = np.unique(examples.subjects.indices, return_counts=True)
    keys = np.concatenate([examples.feature_keys, concepts.astype(np.uint64), np.zeros(1, np.uint64)])
    kinds = np.repeat(np.array([_FEATURE, _CONCEPT, _DOCUMENT], np.int8), [len(features), len(concepts), 1])
    documents = np.concatenate([features, concept_documents, [len(examples.keys)]])
    return pa.table({"key": keys, "kind": kinds, "documents": documents})


def _commonest(table: pa.Table, limit: int) -> pa.Table:
    """Keep the commonest features, in that order. Words come before pairs that are as common."""
    keys, kinds, documents = (numbers(column) for column in table.columns)
    order = np.lexsort((keys, is_pair(keys), -documents))
    is_feature = kinds[order] == _FEATURE
    return table.take(np.concatenate([order[is_feature][:limit], order[~is_feature]]))


def _totals(
    tables: list[pa.Table], concept_count: int, limit: int
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    if not tables:
        raise BnsparkError("The corpus has no documents.")
    table = _commonest(pa.concat_tables(tables), limit)
    keys, kinds, documents = (numbers(column) for column in table.columns)
    concept_documents = np.zeros(concept_count, np.int64)
    concept_documents[keys[kinds == _CONCEPT]] = documents[kinds == _CONCEPT]
    features = kinds == _FEATURE
    return int(documents[kinds == _DOCUMENT].sum()), concept_documents, keys[features], documents[features]


def _report(
    entries: list[tuple[int, int, dict[str, int]]], size: int, concept_documents: np.ndarray
) -> dict[str, Any]:
    read = sum(entry[0] for entry in entries)
    unknown = sum((Counter(entry[2]) for entry in entries), Counter[str]())
    commonest = most_common(unknown, 5)
    if not size and commonest:
        raise BnsparkError(
            "No document has both words and a subject from the thesaurus. The commonest unknown subjects "
            f"are: {', '.join(commonest)}. Check that the corpus was indexed with this thesaurus."
        )
    if not size:
        raise BnsparkError("No document has both words and a subject, so there is nothing to learn from.")
    return {
        "trained_on": size,
        "without_words_or_subjects": read - size,
        "concepts_with_documents": int(np.count_nonzero(concept_documents)),
        "unknown_subjects": sum(entry[1] for entry in entries),
        "commonest_unknown_subjects": commonest,
    }
