"""The one piece of mathematics that the papers' benchmark has of its own."""

from collections import Counter

import numpy as np
import pytest

from benchmarks.papers_etc import _artificial, log_likelihood
from bnspark.multinet.structure import learn_tree


def test_a_trees_log_likelihood_is_the_sum_over_its_cases():
    matrix = _artificial(nodes=6, instances=200)
    tree, cases = learn_tree(matrix, "etc", "dep-star"), matrix.toarray()
    total = 0
    for term, parent in zip(tree.terms, tree.parents, strict=True):
        given = cases[:, parent] if parent >= 0 else np.zeros(len(cases), bool)
        for (_, state), count in Counter(zip(cases[:, term], given, strict=True)).items():
            total += count * np.log(count / np.sum(given == state))
    assert log_likelihood(tree) == pytest.approx(total)
