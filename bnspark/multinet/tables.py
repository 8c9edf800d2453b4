"""The paper's multinet: probability tables on each tree, written as weights for what a document has.

With a = P(x | no parent) and b = P(x | parent), the log of one table's entry is
log(1 - a) + x logit(a) + parent (log(1 - b) - log(1 - a)) + x parent (logit(b) - logit(a)).
So the terms that a document lacks are one constant, and cost no time.
"""

import numpy as np
from scipy.sparse import csr_array

from bnspark.multinet.features import Weights
from bnspark.multinet.forest import Forest


def _logs(yes: np.ndarray | float, no: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log(1 - p) and logit(p), for odds of yes to no."""
    return np.log(no) - np.log(yes + no), np.log(yes) - np.log(no)


def with_priors(weights: Weights, documents: np.ndarray) -> Weights:
    """Bayes' rule (the paper's section 3), where each category has this many documents."""
    return weights._replace(constants=weights.constants + np.log(documents / documents.sum()))


def table_weights(forest: Forest, smoothing: float, shrinkage: float) -> Weights:
    """Weights whose sum is log P(document | category), for the terms and for `forest.edges(0)`."""
    size, category_count = forest.dictionary_size, len(forest.documents)
    total, count, together = forest.documents[forest.categories], forest.counts, forest.together
    yes, no = ((cases + smoothing) / (total + 2 * smoothing) for cases in (count, total - count))
    linked, parent_count = forest.parents >= 0, forest.parent_counts()
    # A term without a parent has no cases in either column, which leaves it its own frequency.
    alone, neither = linked * (count - together), linked * (total - parent_count - count + together)
    absent_a, logit_a = _logs(alone + shrinkage * yes, neither + shrinkage * no)
    absent_b, logit_b = _logs(together + shrinkage * yes, parent_count - together + shrinkage * no)
    # Terms that a category never had share one table, which is applied to all and taken back from the rest.
    absent_unseen, logit_unseen = _logs(smoothing, forest.documents + smoothing)
    unseen = size - np.bincount(forest.categories, minlength=category_count)
    edges = forest.edges(0)
    values = (logit_a - logit_unseen[forest.categories], (absent_b - absent_a)[linked])
    features = (forest.terms, forest.parents[linked], size + np.arange(len(edges)))
    categories = (forest.categories, forest.categories[linked], forest.categories[edges])
    matrix = csr_array(
        (
            np.concatenate([*values, (logit_b - logit_a)[edges]]),
            (np.concatenate(features), np.concatenate(categories)),
        ),
        shape=(size + len(edges), category_count),
    )
    constants = np.bincount(forest.categories, absent_a, category_count) + unseen * absent_unseen
    return Weights.of(matrix, constants, logit_unseen)
