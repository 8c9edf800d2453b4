"""Build the default method's sources of evidence, from a thesaurus and from counted documents."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, hstack

from bnspark.arrays import rows_of
from bnspark.indexer.arcs import Arcs, Folds, count_arcs
from bnspark.indexer.evidence import Learned, Sources
from bnspark.indexer.examples import Examples, TrainingSet, frequent_enough
from bnspark.indexer.features import inverse_frequencies
from bnspark.indexer.lexicon import Lexicon, compile_lexicon
from bnspark.indexer.tables import Table, inverse, link_matrix, scaled, selected, strongest, with_values
from bnspark.indexer.weights import learn_arcs
from bnspark.text.analyzer import Analyzer
from bnspark.thesaurus.model import Thesaurus
import os

CONCEPTS_PER_TERM = 100
_MAX_NEIGHBOURS = 24  # of one kind: among more than this, each one's share of the evidence is negligible
_TOGETHER = int(os.environ.get("TOG", 16))
_RELIABILITY_PRIOR = 0.3


def compile_sources(thesaurus: Thesaurus, labels: pa.Table, analyzer: Analyzer) -> Sources:
    count = len(thesaurus)
    lexicon = compile_lexicon(labels, count, analyzer)
    broader = link_matrix(thesaurus.broader, count)
    kinds = [broader, broader.T.tocsr(), link_matrix(thesaurus.related, count)]
    degrees = [np.diff(kind.indptr) for kind in kinds]
    links = hstack(
        [
            scaled(kind, inverse(degree) * (degree <= _MAX_NEIGHBOURS) / 8)
            for kind, degree in zip(kinds, degrees, strict=True)
        ],
        format="csr",
    )
    links.eliminate_zeros()
    neighbours = Table.of(links)
    label_counts = np.bincount(labels["concept"].to_numpy(), minlength=count)
    link_counts = (
        np.log1p(
            np.stack([degrees[1], degrees[2], degrees[0], np.maximum(label_counts - 1, 0)], axis=1),
            dtype=np.float32,
        )
        / 2
    )
    return Sources(
        lexicon,
        neighbours._replace(columns=neighbours.columns % np.uint32(count)),
        (neighbours.columns // count).astype(np.uint8),
        link_counts.ravel(),
        _nothing_learned(lexicon, count),
    )


def _nothing_learned(lexicon: Lexicon, concept_count: int) -> Learned:
    phrases, none = np.zeros(len(lexicon.phrases.keys), np.float32), np.zeros(0, np.float32)
    return Learned(
        feature_keys=np.zeros(0, np.uint64),
        idf=none,
        arcs=Table.of(csr_array((0, concept_count))),
        or_gate=none,
        reliability=np.full(len(lexicon.senses.concepts), _RELIABILITY_PRIOR, np.float32),
        phrase_documents=phrases,
        background=phrases,
        documents=np.zeros(concept_count, np.float32),
        together=Table.of(csr_array((concept_count, concept_count))),
    )


def commonness(phrase_documents: np.ndarray, documents: int) -> np.ndarray:
    """0 for a phrase that the corpus hardly has, rising to about 1 for one that is in every document."""
    return (np.log1p(300 * phrase_documents / (documents + 20)) / np.log(300)).astype(np.float32)


def _amounts(examples: Examples, counts: csr_array) -> csr_array:
    """What is counted with each concept: features, phrases, other concepts, and the document itself."""
    present = with_values(counts, np.ones(counts.nnz, np.int8))
    return hstack(
        [present, examples.phrases, examples.subjects, csr_array(np.ones((counts.shape[0], 1), np.int8))],
        format="csr",
    )


class LearnedArcs(NamedTuple):
    counted: Arcs  # its rows are the columns of `_amounts`
    idf: np.ndarray
    counts: csr_array  # features by concepts
    weights: csr_array  # the same arcs


def learned_arcs(
    training: TrainingSet, concepts_per_term: int, folds: Folds, phrase_count: int = 0
) -> list[LearnedArcs]:
    """Choose each variant's arcs by their counts, and learn their weights."""
    size = len(training.vocabulary)
    width = size + phrase_count + len(training.concept_documents) + 1
    counted = count_arcs(training, _amounts, width, concepts_per_term, folds)
    idf, arcs = [], []
    for variant in counted:
        frequencies = variant.totals[:size] * frequent_enough(training.vocabulary, variant.totals[:size])
        idf.append(inverse_frequencies(frequencies, variant.totals[-1]))
        together = variant.together[:size]
        arcs.append(selected(together, np.repeat(frequencies > 0, np.diff(together.indptr))))
    weights = map(with_values, arcs, learn_arcs(training, arcs, idf, folds))
    return list(map(LearnedArcs, counted, idf, arcs, weights))


def learn_sources(
    training: TrainingSet, lexicon: Lexicon, concepts_per_term: int, folds: Folds
) -> list[Learned]:
    variants = learned_arcs(training, concepts_per_term, folds, len(lexicon.phrases.keys))
    return [_learned(training.vocabulary, lexicon, *variant) for variant in variants]


def _learned(
    vocabulary: np.ndarray,
    lexicon: Lexicon,
    counted: Arcs,
    idf: np.ndarray,
    arcs: csr_array,
    weights: csr_array,
) -> Learned:
    first_phrase, first_concept = len(vocabulary), len(vocabulary) + len(lexicon.phrases.keys)
    matched, documents = counted.totals[first_phrase:first_concept], counted.totals[first_concept:-1]
    phrase = rows_of(lexicon.senses.offsets.astype(np.int64))
    right = counted.together[first_phrase + phrase, lexicon.senses.concepts] if len(phrase) else np.zeros(0)
    shares = scaled(arcs, by_row=1 / (counted.totals[:first_phrase] + 2))
    together = counted.together[first_concept:-1]
    together = strongest(selected(together, together.indices != rows_of(together.indptr)), _TOGETHER)
    return Learned(
        feature_keys=vocabulary,
        idf=idf,
        arcs=Table.of(weights),
        or_gate=-np.log1p(-shares.data).astype(np.float32),
        reliability=((right + 2 * _RELIABILITY_PRIOR) / (matched[phrase] + 2)).astype(np.float32),
        phrase_documents=(np.log1p(matched) / 4).astype(np.float32),
        background=commonness(matched, counted.totals[-1]),
        documents=(np.log1p(documents) / 4).astype(np.float32),
        together=Table.of(scaled(together, by_row=1 / (documents + 2))),
    )
