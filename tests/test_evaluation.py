"""The measures, against worked examples and scikit-learn."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from bnspark.arrays import offsets_of
from bnspark.corpus.records import document_batch
from bnspark.engine import LocalEngine
from bnspark.errors import BnsparkError
from bnspark.evaluation.categories import CategoryEvaluation, confusion_counts
from bnspark.evaluation.indexing import Judge, evaluate_rankings
from bnspark.evaluation.tally import THRESHOLDS, score_bins
from bnspark.indexer.options import SuggestOptions
from bnspark.indexer.ranking import Ranking
from bnspark.thesaurus.model import CONCEPTS, LABELS, LINKS, NAMED, Thesaurus


def thesaurus_of(size, broader=()):
    uris = [f"urn:{number:03}" for number in range(size)]
    labels = [{"concept": i, "text": f"label {i}", "language": "en", "kind": 0} for i in range(size)]
    return Thesaurus(
        pa.table({"uri": uris, "notation": [None] * size}, CONCEPTS),
        pa.Table.from_pylist(labels, LABELS),
        pa.Table.from_pylist([{"concept": low, "other": high} for low, high in broader], LINKS),
        LINKS.empty_table(),
        NAMED.empty_table(),
        NAMED.empty_table(),
    )


def evaluated(cases, size=20, broader=(), batch=1000, parallelism=1, **options):
    """Each case is a document's true concepts, and its suggestions as {concept: score}, best first."""

    def ranked(some):
        subjects = [[f"urn:{concept:03}" for concept in true] for true, _ in some]
        ranking = Ranking(
            offsets_of(np.array([len(given) for _, given in some])),
            np.array([concept for _, given in some for concept in given], np.int32),
            np.array([score for _, given in some for score in given.values()], np.float32),
        )
        return document_batch([""] * len(some), subjects=subjects), ranking

    batches = [ranked(cases[start : start + batch]) for start in range(0, len(cases), batch)]
    settings = SuggestOptions(**options)
    judge = Judge(thesaurus_of(size, broader), "en", settings)
    return evaluate_rankings(LocalEngine(parallelism).distribute(batches), judge, settings.threshold)


def random_cases(documents=120, size=30):
    """Every concept has a score. No two scores are alike."""
    random = np.random.RandomState(1)
    scores = random.permutation(np.linspace(0.001, 0.999, documents * size)).reshape(documents, size)
    truth = random.rand(documents, size) < scores**4 * np.linspace(0, 1.5, size)
    truth[np.arange(documents), scores.argmax(axis=1) % (size - 1) + 1] = True
    cases = [
        (np.flatnonzero(true), {concept: row[concept] for concept in np.argsort(-row)})
        for true, row in zip(truth, scores, strict=True)
    ]
    return cases, truth, scores


def first(scores, count):
    return np.argsort(np.argsort(-scores, axis=1), axis=1) < count


@pytest.mark.parametrize(("limit", "threshold"), [(10, 0), (3, 0), (10, 0.9)])
def test_annifs_averages_are_scikit_learns(limit, threshold):
    cases, truth, scores = random_cases()
    found = evaluated(cases, 30, limit=limit, threshold=threshold).measures()
    kept = first(scores, limit) & (scores >= threshold)
    averages = {
        "doc avg": "samples",
        "subj avg": "macro",
        "weighted subj avg": "weighted",
        "microavg": "micro",
    }
    for ours, theirs in averages.items():
        expected = metrics.precision_recall_fscore_support(truth, kept, average=theirs, zero_division=0)
        for name, value in zip(("Precision", "Recall", "F1 score"), expected, strict=False):
            assert found[f"{name} ({ours})"] == pytest.approx(value), (name, ours)
    assert found["F1@5"] == pytest.approx(metrics.f1_score(truth, kept & first(scores, 5), average="samples"))
    for k in (1, 3, 5):
        expected = metrics.precision_score(truth, kept & first(scores, k), average="samples", zero_division=0)
        assert found[f"Precision@{k}"] == pytest.approx(expected)
    counts = [found[name] for name in ("True positives", "False positives", "False negatives")]
    assert counts == [np.sum(truth & kept), np.sum(~truth & kept), np.sum(truth & ~kept)]


def test_the_ranking_measures_are_scikit_learns():
    cases, truth, scores = random_cases()
    found, used = evaluated(cases, 30, limit=30).measures(), truth.any(axis=0)
    assert not used.all()
    for name, k in (("NDCG", None), ("NDCG@5", 5), ("NDCG@10", 10)):
        assert found[name] == pytest.approx(metrics.ndcg_score(truth, scores, k=k))
    five = first(scores, 5)
    assert found["Micro F1@5"] == pytest.approx(metrics.f1_score(truth, five, average="micro"))
    assert found["Macro F1@5"] == pytest.approx(
        metrics.f1_score(truth[:, used], five[:, used], average="macro")
    )
    assert found["Recall@7"] == pytest.approx(metrics.recall_score(truth, first(scores, 7), average="micro"))

    def eleven_points(true, row):
        precision, recall, _ = metrics.precision_recall_curve(true, row)
        return np.mean([precision[:-1][recall[:-1] >= level / 10 - 1e-9].max() for level in range(11)])

    def break_even(true, row):
        precision, recall, _ = metrics.precision_recall_curve(true, row)
        return max(recall[np.isclose(precision, recall)], default=0)

    expected = np.mean(list(map(eleven_points, truth, scores)))
    assert found["Average precision (11-point)"] == pytest.approx(expected)
    # Scores whose odds are within 1.6% count as tied.
    expected = break_even(truth.ravel(), scores.ravel())
    assert found["Micro break-even point"] == pytest.approx(expected, abs=0.002)
    expected = np.mean(list(map(break_even, truth.T[used], scores.T[used])))
    assert found["Macro break-even point"] == pytest.approx(expected, abs=0.003)


def test_the_worked_example_of_the_manual():
    found = evaluated([([1, 2, 3], {1: 0.9, 7: 0.6, 2: 0.5, 8: 0.1})]).measures()
    assert found["Precision (doc avg)"] == found["Precision@5"] == 0.5  # of the four that were returned
    assert found["F1@5"] == pytest.approx(4 / 7)
    assert found["NDCG"] == pytest.approx((1 + 1 / 2) / (1 + 1 / np.log2(3) + 1 / 2))
    assert found["Average precision (11-point)"] == pytest.approx((4 * 1 + 3 * 2 / 3) / 11)
    assert found["Micro break-even point"] == pytest.approx(2 / 3)
    assert found["Precision (subj avg)"] == pytest.approx(2 / 20)
    assert found["Expected calibration error"] == pytest.approx((0.1 + 0.6 + 0.5 + 0.1) / 4)


def test_a_near_miss_earns_its_shared_ancestors():
    broader = [(1, 0), (2, 1), (3, 1), (3, 4)]
    sibling, stranger = (evaluated([([2], {given: 1.0})], broader=broader).measures() for given in (3, 9))
    assert sibling["F1 score (microavg)"] == stranger["Hierarchical F1"] == 0
    assert sibling["Hierarchical precision"] == pytest.approx(2 / 4)  # 0 and 1, of 0, 1, 3 and 4
    assert sibling["Hierarchical recall"] == pytest.approx(2 / 3)
    assert sibling["Hierarchical F1"] == pytest.approx(4 / 7)


def test_ties_across_documents_share_the_cut():
    cases = [([1], {1: 0.5, 2: 0.5}), ([3], {1: 0.5, 2: 0.5})]
    found = evaluated(cases).measures()
    assert found["Micro break-even point"] == 0.25  # two of four tied suggestions, of which one is right
    assert found["Macro break-even point"] == 0.25  # a half for concept 1, and nothing for 3
    assert found["Precision@1"] == 0.5  # within a document the order decides


@pytest.mark.parametrize("score", [0.0, 1.0])
def test_saturated_scores_go_by_rank(score):
    cases = [([true], dict.fromkeys([true, 10, 11, 12], score)) for true in range(5)]
    found = evaluated(cases).measures()
    assert found["Micro break-even point"] == found["NDCG"] == found["Average precision (11-point)"] == 1


def test_documents_without_subjects_are_left_out_and_those_without_suggestions_are_not():
    evaluation = evaluated([([], {1: 0.9}), ([1, 777], {1: 0.9}), ([777], {2: 0.9}), ([2], {})])
    found = evaluation.measures()
    assert (found["Documents evaluated"], found["NDCG"], found["False positives"]) == (2, 0.5, 0)
    assert (evaluation.without_subjects, evaluation.commonest_unknown) == (2, {"urn:777": 2})
    with pytest.raises(BnsparkError, match=r"No document has a subject.*urn:777"):
        evaluated([([777], {1: 0.9})])


def test_no_suggestion_at_all_scores_zero():
    found = evaluated([([1], {})]).measures()
    assert {name for name, value in found.items() if value} == {"False negatives", "Documents evaluated"}


def test_excluded_concepts_are_not_missed():
    assert evaluated([([1, 2], {1: 0.9})], exclude=["urn:002"]).measures()["Recall (microavg)"] == 1


def test_batches_and_their_order_change_no_digit():
    cases = random_cases()[0]
    expected = evaluated(cases, 30).measures()
    assert evaluated(cases[::-1], 30, batch=7, parallelism=5).measures() == expected


def test_a_score_falls_in_the_bin_of_the_last_threshold_that_keeps_it():
    scores = np.concatenate([THRESHOLDS, np.nextafter(THRESHOLDS[1:], np.float32(0)), np.ones(1, np.float32)])
    assert score_bins(scores).tolist() == [*range(100), *range(99), 99]


@pytest.mark.parametrize("beta", [0.5, 1, 2])
def test_category_measures_are_scikit_learns(beta):
    random = np.random.RandomState(2)
    true = random.choice(list("abcd"), 300, p=[0.5, 0.3, 0.15, 0.05])
    given = np.where((random.rand(300) < 0.6) & (true != "d"), true, random.choice(list("abce"), 300))
    tables = [
        confusion_counts(pa.array(true[part]), pa.array(given[part]), np.full(150, 0.75))
        for part in (slice(150), slice(150, None))
    ]
    unlabelled = confusion_counts(pa.array([None, ""]), pa.array(["a", "a"]), np.ones(2))
    evaluation = CategoryEvaluation.of([*tables, unlabelled], beta)
    found = evaluation.measures()
    assert evaluation.labels == list("abcde")
    assert (evaluation.confusion.toarray() == metrics.confusion_matrix(true, given)).all()
    assert found["Accuracy"] == pytest.approx(metrics.accuracy_score(true, given))
    assert found["Expected calibration error"] == pytest.approx(abs(0.75 - found["Accuracy"]))
    for average in ("macro", "weighted"):
        expected = metrics.precision_recall_fscore_support(
            true, given, beta=beta, average=average, zero_division=0
        )
        for name, value in zip(("Precision", "Recall", f"F{beta:g} score"), expected, strict=False):
            assert found[f"{name} ({average} avg)"] == pytest.approx(value)
