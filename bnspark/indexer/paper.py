"""Build the paper's network, or one of its baselines, as tables for `network.propagate`."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, eye_array

from bnspark.indexer.arcs import Arcs, Folds, count_arcs
from bnspark.indexer.examples import TrainingSet
from bnspark.indexer.features import tf_idf, word_features
from bnspark.indexer.labels import LabelTerms
from bnspark.indexer.network import Network
from bnspark.indexer.options import TRAINED_WEIGHTS, UNTRAINED_WEIGHTS, TrainOptions
from bnspark.indexer.sources import CONCEPTS_PER_TERM, learned_arcs
from bnspark.indexer.tables import Table, inverse, link_matrix, scaled, strongest, unit_rows
from bnspark.indexer.term_scorer import TermModel
from bnspark.indexer.weights import ALONE
from bnspark.matrices import inverse_frequencies, with_values
from bnspark.text.analyzer import Analyzer
from bnspark.thesaurus.model import Thesaurus

_FIXED_POINT = 1 << 20  # Rocchio's sums are of integers, so that their order does not matter


_NOTHING = np.zeros(0, np.float32)


def _baseline(
    term_keys: np.ndarray,
    arcs: csr_array,
    idf: np.ndarray = _NOTHING,
    term_priors: np.ndarray = _NOTHING,
    priors: np.ndarray = _NOTHING,
    length_weights: np.ndarray = _NOTHING,
) -> TermModel:
    """A network with training arcs only."""
    terms, concepts = arcs.shape
    network = Network(
        label_arcs=Table.of(csr_array((terms, 1))),
        label_concepts=np.zeros(0, np.int32),
        broader=Table.of(csr_array((concepts, concepts))),
        heights=np.zeros(concepts, np.int32),
        training_arcs=Table.of(arcs),
        priors=priors.astype(np.float32),
        length_weights=length_weights.astype(np.float32),
        weights=np.array([0.0, 0.0, 0.0, 1.0]),
    )
    return TermModel(term_keys, idf, term_priors.astype(np.float32), network)


def _label_terms(
    labels: pa.Table, concept_count: int, analyzer: Analyzer, vocabulary: np.ndarray
) -> tuple[np.ndarray, LabelTerms]:
    """The vocabulary with the labels' further terms after it, and the labels in those terms."""
    tokens = analyzer.analyze(labels["text"])
    rows, terms = tokens.content_words()
    keys = word_features(tokens.keys)[terms]
    term_keys = np.concatenate([vocabulary, np.setdiff1d(keys, vocabulary)])
    order = np.argsort(term_keys)
    terms = order[np.searchsorted(term_keys, keys, sorter=order)]
    return term_keys, LabelTerms.of(labels, rows, terms, len(term_keys), concept_count)


def _heights(broader: csr_array) -> np.ndarray:
    heights, waiting = (
        np.zeros(broader.shape[0], np.int32),
        np.bincount(broader.indices, minlength=broader.shape[0]),
    )
    level, height = np.flatnonzero(waiting == 0), 0
    while len(level):
        heights[level] = height
        parents, arrived = np.unique(broader[level].indices, return_counts=True)
        waiting[parents] -= arrived
        level, height = parents[waiting[parents] == 0], height + 1
    return heights


def _occurrences(training: TrainingSet, limit: int | None) -> Arcs:
    return count_arcs(training, lambda _, counts: counts, len(training.vocabulary), limit, Folds())[0]


def _or_gate(arcs: Arcs) -> csr_array:
    """-log(1 - w(T,T_C)), with the weights of equation 14."""
    together = with_values(arcs.together, arcs.together.data.astype(np.float64) + 1)
    return with_values(together, -np.log1p(-scaled(together, by_row=1 / (arcs.totals + 2)).data))


def _network(
    thesaurus: Thesaurus,
    labels: pa.Table,
    analyzer: Analyzer,
    training: TrainingSet | None,
    options: TrainOptions,
) -> TermModel:
    vocabulary = training.vocabulary if training else np.zeros(0, np.uint64)
    term_keys, label_terms = _label_terms(labels, len(thesaurus), analyzer, vocabulary)
    arcs = (
        _or_gate(_occurrences(training, options.concepts_per_term))
        if training
        else csr_array((0, len(thesaurus)))
    )
    arcs.resize(len(term_keys), len(thesaurus))
    broader = link_matrix(thesaurus.broader, len(thesaurus))
    weights = (TRAINED_WEIGHTS if training else UNTRAINED_WEIGHTS) | options.weights()
    model = _baseline(term_keys, arcs)
    network = model.network._replace(
        label_arcs=Table.of(label_terms.weights().T.tocsr()),
        label_concepts=label_terms.concepts,
        broader=Table.of(scaled(broader, by_column=inverse(broader.sum(axis=0)))),  # 1 / |Pa(H_C)|
        heights=_heights(broader),
        weights=np.array(list(weights.values()), np.float64),
    )
    return model._replace(network=network)


def _vector_space(
    thesaurus: Thesaurus, labels: pa.Table, analyzer: Analyzer, options: TrainOptions
) -> TermModel:
    term_keys, label_terms = _label_terms(labels, len(thesaurus), analyzer, np.zeros(0, np.uint64))
    counts = label_terms.by_concept()
    if options.method == "hvsm":  # a concept also has the words of every concept above it
        above = eye_array(len(thesaurus), format="csr") + link_matrix(thesaurus.broader, len(thesaurus))
        while (further := above @ above).nnz > above.nnz:
            above = with_values(further, np.ones(further.nnz))
        counts = above @ counts
    idf = inverse_frequencies(np.bincount(counts.indices, minlength=len(term_keys)), len(thesaurus))
    vectors = tf_idf(counts.astype(np.float32), idf)
    return _baseline(term_keys, strongest(vectors.T.tocsr(), options.concepts_per_term), idf)


def _naive_bayes(training: TrainingSet, limit: int | None) -> TermModel:
    """Multinomial log-odds of each concept against the rest, with Laplace smoothing.

    For a term that never met the concept, the log-odds are a part for the term plus a part for the concept.
    Only the difference from that needs an arc.
    """
    arcs, terms, documents = (
        _occurrences(training, limit),
        len(training.vocabulary),
        training.concept_documents,
    )
    together, totals = arcs.together.data, np.repeat(arcs.totals, np.diff(arcs.together.indptr))
    differences = np.log1p(together) + np.log1p(totals) - np.log1p(totals - together)
    return _baseline(
        training.vocabulary,
        with_values(arcs.together, differences),
        term_priors=-np.log1p(arcs.totals),
        priors=np.log((documents + 1) / (training.size - documents + 1)),
        length_weights=np.log(
            (arcs.totals.sum() - arcs.concept_totals + terms) / (arcs.concept_totals + terms)
        ),
    )


def _rocchio(training: TrainingSet, limit: int | None) -> TermModel:
    """The cosine between a document and the centroid of each concept's documents."""
    idf = inverse_frequencies(training.frequencies, training.size)
    shared = training.batches.engine.share(idf)

    def amounts(_: object, counts: csr_array) -> csr_array:
        return with_values(counts, np.ceil(tf_idf(counts, shared()).data * _FIXED_POINT).astype(np.int64))

    sums = count_arcs(training, amounts, len(idf), limit, Folds())[0].together
    return _baseline(training.vocabulary, unit_rows(sums.T.tocsr()).T.tocsr(), idf)


def _svm(training: TrainingSet, limit: int | None) -> TermModel:
    arcs = learned_arcs(training, limit or CONCEPTS_PER_TERM, Folds(), ALONE)[0]
    return _baseline(training.vocabulary, arcs.weights, arcs.idf)


def build_term_model(
    thesaurus: Thesaurus,
    labels: pa.Table,
    analyzer: Analyzer,
    training: TrainingSet | None,
    options: TrainOptions,
) -> TermModel:
    if options.method == "paper":
        return _network(thesaurus, labels, analyzer, training, options)
    if training is None:
        return _vector_space(thesaurus, labels, analyzer, options)
    if options.method == "or-gate":
        return _baseline(training.vocabulary, _or_gate(_occurrences(training, options.concepts_per_term)))
    build = {"naive-bayes": _naive_bayes, "rocchio": _rocchio, "svm": _svm}[options.method]
    return build(training, options.concepts_per_term)
