"""Score with the paper's network, or with one of its baselines."""

from typing import NamedTuple

import numpy as np

from bnspark.hashing import find_all, key_table
from bnspark.indexer.explain import MATCHES, RELATIONS, TERMS, Reasons, contributions
from bnspark.indexer.features import feature_rows, rich_occurrences, tf_idf, word_features, word_occurrences
from bnspark.indexer.gate import logistic
from bnspark.indexer.network import Network, propagate
from bnspark.indexer.ranking import Ranking
from bnspark.indexer.scorer import Scored
from bnspark.indexer.tables import Table
from bnspark.text.tokens import Tokens


class TermModel(NamedTuple):
    term_keys: np.ndarray
    idf: np.ndarray  # empty when the method takes plain counts
    term_priors: np.ndarray  # naive Bayes only: what each occurrence adds to every concept alike
    network: Network


def _probability(evidence: np.ndarray) -> np.ndarray:
    return -np.expm1(-evidence)


def _cosine(cosine: np.ndarray) -> np.ndarray:
    return np.minimum(cosine, 1)


# From what the kernel ranks by to a score between 0 and 1.
_SCORES = {"paper": _probability, "or-gate": _probability, "naive-bayes": logistic}
_SCORES |= {
    "svm": lambda total: logistic(2 * (total - 1)),
    "vsm": _cosine,
    "hvsm": _cosine,
    "rocchio": _cosine,
}


class TermScorer:
    def __init__(self, model: TermModel, method: str) -> None:
        self._model, self._method, self._table = model, method, key_table(model.term_keys)

    def score(self, tokens: Tokens, allowed: np.ndarray, limit: int) -> Scored:
        model = self._model
        occurrences = rich_occurrences(tokens) if self._method == "svm" else word_occurrences(tokens)
        counts, origins = feature_rows(occurrences, self._table, len(model.term_keys))
        rows = Table.of(tf_idf(counts, model.idf) if len(model.idf) else counts)
        best, evidence, support = propagate(model.network, rows, allowed, limit)
        if len(model.term_priors):
            evidence += (counts @ model.term_priors.astype(np.float64))[:, None]
        ranking = Ranking.of(best, _SCORES[self._method](evidence))

        def reasons(kept: np.ndarray) -> Reasons:
            offsets, concepts, _ = ranking.filter(kept)
            labels, narrower = support[best >= 0][kept].T
            spans, supported = occurrences.tokens[origins], np.flatnonzero(narrower >= 0)
            words = contributions(rows, model.network.label_arcs, offsets, labels, MATCHES)
            terms = contributions(rows, model.network.training_arcs, offsets, concepts, TERMS)
            label_sizes = np.bincount(model.network.label_arcs.columns, minlength=labels.max(initial=0) + 1)
            return Reasons(
                labels=labels,
                partial=np.bincount(words.suggestions, minlength=len(labels))
                < np.minimum(label_sizes[labels], MATCHES),
                matches=(words.suggestions, spans[words.entries]),
                neighbours=(
                    supported,
                    narrower[supported],
                    np.full(len(supported), RELATIONS.index("narrower")),
                ),
                terms=(terms.suggestions, spans[terms.entries], terms.amounts),
            )

        return Scored(ranking, find_all(self._table, word_features(tokens.keys)) >= 0, reasons)
