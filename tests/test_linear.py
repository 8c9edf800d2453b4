import numpy as np
import pytest
from scipy.sparse import csr_array

from bnspark.linear import Schedule, learn_weights


def problem(seed=0, documents=120, features=30, targets=6):
    random = np.random.default_rng(seed)
    rows = random.random((documents, features)) * (random.random((documents, features)) < 0.2)
    positives = rows @ random.normal(size=(features, targets)) > 0.7
    arcs = random.uniform(0.5, 2, (features, targets)) * (random.random((features, targets)) < 0.7)
    return rows, positives, arcs


def learned(rows, positives, arcs, schedule, importance=None):
    weights = csr_array(arcs)
    weights.data = learn_weights(csr_array(rows), csr_array(positives), weights, schedule, importance)
    return weights.toarray()


def dense_adagrad(rows, positives, arcs, schedule, importance):
    """One target at a time, on features that are scaled beforehand."""
    result = np.zeros(arcs.shape)
    for target, scales in enumerate(arcs.T):
        weights, squares = np.zeros(len(scales)), np.full(len(scales), schedule.damping, float)
        for _ in range(schedule.passes):
            for row, positive, share in zip(rows * scales, positives[:, target], importance, strict=True):
                sign = 1 if positive else -1
                loss = max(0, 1 - sign * (row @ weights + schedule.bias))
                gradient = -sign * loss * row * (1 if positive else share)
                squares += gradient**2
                weights -= schedule.rate * gradient / np.sqrt(squares)
        result[:, target] = weights * scales
    return result


@pytest.mark.parametrize("schedule", [Schedule(), Schedule(passes=3, rate=0.2, bias=-0.5, damping=2)])
@pytest.mark.parametrize("targets", [6, 3000])  # margins are cleared in two ways
def test_equals_dense_adagrad_on_squared_hinge_loss(schedule, targets):
    rows, positives, arcs = problem(targets=targets)
    importance = np.random.default_rng(1).choice([0, 1, 2.5], len(rows))
    expected = dense_adagrad(rows, positives[:, :6], arcs[:, :6], schedule, importance)
    assert np.count_nonzero(expected) > 100
    assert learned(rows, positives, arcs, schedule, importance)[:, :6] == pytest.approx(expected, abs=2e-3)


def test_any_block_of_targets_gets_the_same_weights():
    rows, positives, arcs = problem()
    whole = learned(rows, positives, arcs, Schedule())
    for block in ([0], [4, 1], [2, 3, 5]):
        assert np.array_equal(learned(rows, positives[:, block], arcs[:, block], Schedule()), whole[:, block])


def test_separates_documents_that_it_has_not_seen():
    rows, positives, arcs = problem(documents=3000)
    schedule = Schedule(passes=8)
    weights = learned(rows[:2500], positives[:2500], np.ones(arcs.shape), schedule)
    assert np.mean((rows[2500:] @ weights + schedule.bias > 0) == positives[2500:]) > 0.96


def test_a_target_without_positives_keeps_no_weight():
    rows, positives, arcs = problem()
    positives[:, 2] = False
    assert learned(rows, positives, arcs, Schedule()).any(axis=0).tolist() == [1, 1, 0, 1, 1, 1]


def test_no_documents_give_zero_weights():
    rows, positives, arcs = problem()
    assert not learned(rows[:0], positives[:0], arcs, Schedule()).any()
