import numpy as np
import pytest
from multinet_helpers import awkward_matrix, dense_dependence
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from bnspark.multinet.dependence import dependence
from bnspark.multinet.edge_tree import attach, empty_edge_tree, hang, rebuild, replace_edge
from bnspark.multinet.etc import call_constant
from bnspark.multinet.options import MEASURES
from bnspark.multinet.structure import learn_tree

each_measure = pytest.mark.parametrize("measure", MEASURES)


def edges_of(tree):
    linked = tree.parents >= 0
    return tree.terms[linked], tree.parents[linked]


def edge_set(terms, parents):
    return {frozenset(pair) for pair in zip(terms.tolist(), parents.tolist(), strict=True)}


def planted(parents, seed, documents=4000):
    """Documents drawn from a tree with random tables, and its edges. Terms are numbered at random."""
    random, size = np.random.default_rng(seed), len(parents) + 1
    present = np.zeros((documents, size), bool)
    present[:, 0] = random.random(documents) < 0.4
    for term, parent in enumerate(parents, 1):
        chances = np.array([random.uniform(0.03, 0.12), random.uniform(0.82, 0.95)])
        present[:, term] = random.random(documents) < chances[present[:, parent].astype(int)]
    numbers = random.permutation(size)
    return csr_array(present[:, np.argsort(numbers)]), edge_set(numbers[1:], numbers[parents])


def sparse_text(seed=0, documents=1500, terms=6000):
    words = np.random.default_rng(seed).zipf(1.15, (documents, 60)) % terms
    return csr_array((np.ones(words.size), (np.repeat(np.arange(documents), 60), words.ravel())))


def test_measures_of_a_table_worked_by_hand():
    # Of 10 documents 4 have X, 5 have Y and 3 have both: P(x|y) - P(x|not y) = 2/5, and the reverse is 5/12.
    values = [dependence(measure, 10, [4], [5], [3])[0] for measure in MEASURES]
    information = 0.3 * np.log(1.5) + 0.1 * np.log(0.5) + 0.2 * np.log(2 / 3) + 0.4 * np.log(4 / 3)
    assert values == pytest.approx([information, (2 / 5) ** 2 + (5 / 12) ** 2, (2 / 5 * 5 / 12) ** 2])


@each_measure
def test_measures_equal_their_definitions_and_are_symmetric(measure):
    present = awkward_matrix(0)
    both = present.T.astype(int) @ present
    x, y = np.meshgrid(present.sum(axis=0), present.sum(axis=0))
    values = dependence(measure, len(present), x.ravel(), y.ravel(), both.ravel()).reshape(both.shape)
    assert values == pytest.approx(dense_dependence(present, measure), abs=1e-12)
    assert np.array_equal(values, values.T)
    assert not values[present.all(axis=0) | ~present.any(axis=0)].any()


@each_measure
def test_exact_tree_weighs_as_much_as_a_dense_maximum_spanning_tree(measure):
    for seed in range(150):
        present = awkward_matrix(seed, documents=[2, 6, 24, 90][seed % 4])
        values = dense_dependence(present, measure)
        best = values[minimum_spanning_tree(np.triu(3 - values, 1)).nonzero()].sum()
        tree = learn_tree(csr_array(present), "chow-liu", measure)
        assert values[edges_of(tree)].sum() == pytest.approx(best, abs=1e-9), seed


@each_measure
@pytest.mark.parametrize("structure, order", [("etc", None), ("etc", 7), ("chow-liu", None)])
@pytest.mark.parametrize("shape", ["bushy", "deep", "chain", "hub"])
def test_planted_trees_come_back(shape, structure, order, measure):
    random, terms = np.random.default_rng(1), np.arange(1, 200)
    parents = {
        "bushy": random.integers(terms),
        "deep": np.maximum(terms[:60] - random.integers(1, 7, 60), 0),
        "chain": terms[:80] - 1,
        "hub": np.where(terms <= 100, 0, terms - 100),
    }[shape]
    matrix, truth = planted(parents, seed=2)
    found = edge_set(*edges_of(learn_tree(matrix, structure, measure, order)))
    assert len(found & truth) >= 0.95 * len(truth)


@pytest.mark.parametrize("structure", ["etc", "chow-liu", "random"])
def test_a_tree_spans_the_terms_that_occur_and_counts_them(structure):
    for seed in range(40):
        present = awkward_matrix(seed, documents=[1, 3, 24, 300][seed % 4], terms=120)
        tree = learn_tree(csr_array(present), structure, MEASURES[seed % 3], seed or None)
        terms, parents = edges_of(tree)
        assert tree.terms.tolist() == np.flatnonzero(present.any(axis=0)).tolist()
        assert len(terms) == len(tree.terms) - 1
        graph = csr_array((np.ones(len(terms)), (terms, parents)), shape=(120, 120))
        assert len(set(connected_components(graph, directed=False)[1][tree.terms])) == 1
        assert np.array_equal(tree.counts, present.sum(axis=0)[tree.terms])
        assert np.array_equal(
            tree.together[tree.parents >= 0], (present[:, terms] & present[:, parents]).sum(0)
        )


@pytest.mark.parametrize("structure", ["etc", "chow-liu", "naive", "random"])
@pytest.mark.parametrize("present", [np.zeros((0, 3)), np.zeros((2, 3)), np.array([[0, 1, 0], [0, 0, 0]])])
def test_too_few_terms_for_an_edge(structure, present):
    tree = learn_tree(csr_array(present), structure, "dep-star")
    assert tree.parents.tolist() == [-1] * int(present.sum())


@pytest.mark.parametrize("structure", ["etc", "chow-liu"])
def test_the_order_of_documents_changes_nothing(structure):
    matrix = sparse_text(documents=400)
    shuffled = matrix[np.random.default_rng(1).permutation(400)]
    first, second = (learn_tree(each, structure, "dep-star") for each in (matrix, shuffled))
    assert np.array_equal(first.parents, second.parents)
    assert first.dep_calls == second.dep_calls


@each_measure
def test_etc_needs_few_dep_calls_and_fits_between_random_and_exact(measure):
    matrix = sparse_text()
    trees = [learn_tree(matrix, structure, measure) for structure in ("random", "etc", "chow-liu")]
    assert 1 < call_constant(trees[1].dep_calls, trees[1].variables) < 6

    def weight(tree):
        terms, parents = edges_of(tree)
        counts = np.bincount(matrix.indices)
        return dependence(
            measure, 1500, counts[terms], counts[parents], tree.together[tree.parents >= 0]
        ).sum()

    assert 5 * weight(trees[0]) < weight(trees[1]) < weight(trees[2])


def test_a_long_document_is_one_variable():
    matrix = csr_array(np.vstack([np.ones(50_000), np.arange(50_000) < 3]))
    tree = learn_tree(matrix, "chow-liu", "mutual-information")
    assert (len(tree.terms), tree.variables, tree.dep_calls) == (50_000, 2, 1)


def leaves_and_depth(tree, node):
    """Checks that each edge has its ends on their own sides."""
    if tree.sizes[node] == 1:
        return {node}, 0
    sides = [leaves_and_depth(tree, child) for child in tree.below[node]]
    assert all(end in leaves for end, (leaves, _) in zip(tree.ends[node], sides, strict=True))
    assert tree.above[tree.below[node]].tolist() == [node, node]
    assert tree.sizes[node] == len(sides[0][0] | sides[1][0])
    return sides[0][0] | sides[1][0], 1 + max(depth for _, depth in sides)


def edge_tree_of(parents):
    tree = empty_edge_tree(size := len(parents) + 1)
    hang(tree, size, 0, 0)
    for new, old in enumerate(parents, 1):
        attach(tree, size + new, int(old), new)
    return tree


def test_rebuilding_balances_a_chain():
    tree = edge_tree_of(range(63))
    assert leaves_and_depth(tree, tree.below[64, 0]) == (set(range(64)), 63)
    rebuild(tree, int(tree.below[64, 0]), np.full(64, -1))
    assert leaves_and_depth(tree, tree.below[64, 0]) == (set(range(64)), 6)


def test_replacing_edges_keeps_the_edge_tree_sound():
    random = np.random.default_rng(0)
    tree = edge_tree_of(random.integers(np.arange(1, 40)))
    for edge in random.integers(41, 80, size=200).tolist():
        others = np.delete(tree.ends[41:], edge - 41, axis=0)
        _, side = connected_components(csr_array((np.ones(38), others.T), shape=(40, 40)), directed=False)
        ends = [int(random.choice(np.flatnonzero(side == each))) for each in random.permutation(2)]
        replace_edge(tree, edge, *ends)
        assert set(tree.ends[edge]) == set(ends)
        assert np.array_equal(np.delete(tree.ends[41:], edge - 41, axis=0), others)
        assert leaves_and_depth(tree, tree.below[40, 0])[0] == set(range(40))
