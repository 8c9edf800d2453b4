"""Build the default method's sources of evidence, from a thesaurus and from counted documents."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, hstack

from bnspark.arrays import numbers, rows_of
from bnspark.indexer.arcs import Arcs, Folds, count_arcs
from bnspark.indexer.evidence import Learned, Sources
from bnspark.indexer.examples import Examples, TrainingSet
from bnspark.indexer.lexicon import Lexicon, compile_lexicon
from bnspark.indexer.tables import Table, inverse, link_matrix, scaled, strongest
from bnspark.indexer.weights import FOR_THE_GATE, learn_arcs
from bnspark.linear import Schedule
from bnspark.matrices import inverse_frequencies, presence, selected, with_values
from bnspark.text.analyzer import Analyzer
from bnspark.thesaurus.model import Thesaurus

CONCEPTS_PER_TERM = 80
_MAX_NEIGHBOURS = 24  # of one kind: among more than this, each one's share of the evidence is negligible
_LINK_PULL = 1 / 8  # a link, as the share of documents that it is worth among concepts assigned together
_TOGETHER = 16
_BROAD_CORPUS = 5000  # fewer documents may all be on one theme, and would see it in any text
RELIABILITY_PRIOR = 0.3


def compile_sources(thesaurus: Thesaurus, labels: pa.Table, analyzer: Analyzer) -> Sources:
    count = len(thesaurus)
    lexicon = compile_lexicon(labels, count, analyzer)
    broader = link_matrix(thesaurus.broader, count)
    kinds = broader, broader.T.tocsr(), link_matrix(thesaurus.related, count)
    above, below, beside = degrees = [np.diff(kind.indptr) for kind in kinds]
    pulls = (_LINK_PULL * inverse(degree) * (degree <= _MAX_NEIGHBOURS) for degree in degrees)
    links = hstack(list(map(scaled, kinds, pulls)), format="csr")
    links = Table.of(selected(links, links.data > 0))
    synonyms = np.maximum(np.bincount(numbers(labels["concept"]), minlength=count) - 1, 0)
    return Sources(
        lexicon,
        neighbours=links._replace(columns=links.columns % np.uint32(count)),
        relations=(links.columns // count).astype(np.uint8),
        link_counts=_logged(np.stack([below, beside, above, synonyms], axis=1).ravel()) * 2,
        background=np.zeros(len(lexicon.phrases.keys), np.float32),
        learned=_nothing_learned(lexicon, count),
    )


def _logged(counts: np.ndarray) -> np.ndarray:
    return (np.log1p(counts) / 4).astype(np.float32)


def _nothing_learned(lexicon: Lexicon, concept_count: int) -> Learned:
    return Learned(
        feature_keys=np.zeros(0, np.uint64),
        idf=np.zeros(0, np.float32),
        wariness=np.zeros(1, np.float32),
        arcs=Table.of(csr_array((0, concept_count))),
        or_gate=np.zeros(0, np.float32),
        depth=np.zeros(0, np.float32),
        reliability=np.full(len(lexicon.senses.concepts), RELIABILITY_PRIOR, np.float32),
        phrase_documents=np.zeros(len(lexicon.phrases.keys), np.float32),
        documents=np.zeros(concept_count, np.float32),
        together=Table.of(csr_array((concept_count, concept_count))),
    )


def _presence(examples: Examples, counts: csr_array) -> csr_array:
    """What is counted with each concept: features, phrases, other concepts, and the document itself."""
    itself = csr_array(np.ones((counts.shape[0], 1), np.int8))
    columns = (counts, examples.phrases, examples.subjects, itself)
    return hstack([presence(part, np.int8) for part in columns], format="csr")


class LearnedArcs(NamedTuple):
    counted: Arcs  # its rows are the columns of `_presence`
    idf: np.ndarray
    counts: csr_array  # features by concepts
    weights: csr_array  # the same arcs


def learned_arcs(
    training: TrainingSet, concepts_per_term: int, folds: Folds, schedule: Schedule, phrase_count: int = 0
) -> list[LearnedArcs]:
    """Choose each variant's arcs by their counts, and learn their weights."""
    size = len(training.vocabulary)
    width = size + phrase_count + len(training.concept_documents) + 1
    counted = count_arcs(training, _presence, width, concepts_per_term, folds)
    idf = [inverse_frequencies(variant.totals[:size], variant.totals[-1]) for variant in counted]
    arcs = [variant.together[:size] for variant in counted]
    weights = map(with_values, arcs, learn_arcs(training, arcs, idf, folds, schedule))
    return list(map(LearnedArcs, counted, idf, arcs, weights))


def learn_sources(
    training: TrainingSet, lexicon: Lexicon, concepts_per_term: int, folds: Folds
) -> list[Learned]:
    """What each variant learns."""
    variants = learned_arcs(training, concepts_per_term, folds, FOR_THE_GATE, len(lexicon.phrases.keys))
    return [_learned(training.vocabulary, lexicon, variant) for variant in variants]


def _learned(vocabulary: np.ndarray, lexicon: Lexicon, variant: LearnedArcs) -> Learned:
    counted, first_phrase, first_concept = (
        variant.counted,
        len(vocabulary),
        len(vocabulary) + len(lexicon.phrases.keys),
    )
    matched, documents = counted.totals[first_phrase:first_concept], counted.totals[first_concept:-1]
    phrase = rows_of(lexicon.senses.offsets.view(np.int64))
    right = counted.together[first_phrase + phrase, lexicon.senses.concepts] if len(phrase) else np.zeros(0)
    or_gate = -np.log1p(-scaled(variant.counts, by_row=1 / (counted.totals[:first_phrase] + 2)).data)
    # A few documents cannot show which of their words are boilerplate.
    trust = min(int(counted.totals[-1]) / 10, 1.0) ** 3
    usual = counted.assignments[-1] / max(counted.totals[-1], 1) or 1
    depth = np.log((counted.assignments[:first_phrase] / usual + 5) / (counted.totals[:first_phrase] + 5))
    together = counted.together[first_concept:-1]
    together = strongest(selected(together, together.indices != rows_of(together.indptr)), _TOGETHER)
    return Learned(
        feature_keys=vocabulary,
        idf=variant.idf,
        wariness=np.array([max(1 - counted.totals[-1] / _BROAD_CORPUS, 0)], np.float32),
        arcs=Table.of(variant.weights * trust),
        or_gate=or_gate.astype(np.float32),
        depth=depth.astype(np.float32),
        reliability=((right + 2 * RELIABILITY_PRIOR) / (matched[phrase] + 2)).astype(np.float32),
        phrase_documents=_logged(matched),
        documents=_logged(documents),
        together=Table.of(scaled(together, by_row=1 / (documents + 2))),
    )
