import pickle

import numpy as np
import pytest
from multinet_helpers import awkward_matrix, corpus, texts_of
from scipy.special import softmax
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import BernoulliNB

from bnspark import BnsparkError, Multinet
from bnspark.corpus.records import document_batch
from bnspark.engine import LocalEngine
from bnspark.multinet import classifier, forest, learning
from bnspark.multinet.options import STRUCTURES, ClassifyOptions, MultinetOptions
from bnspark.multinet.training import train_multinet
from bnspark.text.analyzer import Analyzer

ENGLISH = Analyzer.for_language("en")
each_method = pytest.mark.parametrize("method", ["default", "paper"])


def probabilities(model, texts):
    return softmax(model.classifier().scorer.scores(document_batch(texts)), axis=1)


def train(texts, labels, **options):
    return Multinet.train(texts, labels, language="en", **options)


def accuracy(model, texts, labels):
    return np.mean([row["label"] == label for row, label in zip(model.classify(texts), labels, strict=True)])


def dense_log_likelihood(model, category, seen, new):
    """The product over every variable of the dictionary, from tables counted afresh."""
    columns = [int(term[1:]) for term in model.terms["term"].to_pylist()]
    parents = {int(edge["term"][1:]): int(edge["parent"][1:]) for edge in model.edges(category).to_pylist()}
    smoothing, shrinkage, total = model.options.smoothing, model.options.shrinkage, np.zeros(len(new))
    for term in columns:
        chance = (seen[:, term].sum() + smoothing) / (len(seen) + 2 * smoothing)
        if term in parents:
            alike = new[:, parents[term], None] == seen[:, parents[term]]
            chance = ((alike & seen[:, term]).sum(axis=1) + shrinkage * chance) / (
                alike.sum(axis=1) + shrinkage
            )
        total += np.log(np.where(new[:, term], chance, 1 - chance))
    return total


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("size", [10, None])
def test_sparse_scoring_equals_the_dense_product(structure, size):
    seen, new = awkward_matrix(1, documents=60), awkward_matrix(2)
    new[0], labels = False, np.repeat(["a", "b", "c"], [30, 29, 1])
    options = {
        "structure": structure,
        "dictionary_size": size,
        "smoothing": 0.3,
        "shrinkage": 4,
        "calibrate": False,
    }
    model, batch = train(texts_of(seen), labels, method="paper", **options), document_batch(texts_of(new))
    expected = np.column_stack([dense_log_likelihood(model, c, seen[labels == c], new) for c in "abc"])
    assert model.likelihood().scores(batch) == pytest.approx(expected, abs=1e-4)
    posterior = softmax(expected + np.log([30, 29, 1]), axis=1)
    assert probabilities(model, texts_of(new)) == pytest.approx(posterior, abs=1e-5)
    weighted = train(texts_of(seen), labels, **options, dependence=model.options.dependence)
    assert weighted.likelihood().scores(batch) == pytest.approx(expected, abs=1e-4)


def test_the_naive_structure_is_bernoulli_naive_bayes():
    seen, new, labels = awkward_matrix(3, documents=60), awkward_matrix(4), list("aab" * 20)
    model = train(texts_of(seen), labels, method="paper", structure="naive", smoothing=1, calibrate=False)
    known = seen.any(axis=0)
    expected = BernoulliNB(alpha=1).fit(seen[:, known], labels).predict_proba(new[:, known])
    assert probabilities(model, texts_of(new)) == pytest.approx(expected, abs=1e-5)


def test_the_dictionary_keeps_the_terms_of_greatest_information_gain():
    seen, labels = awkward_matrix(5, documents=90), np.repeat(list("abc"), [45, 30, 15])
    gains = {f"w{term}": mutual_info_score(seen[:, term], labels) for term in range(40)}
    terms = train(texts_of(seen), labels, dictionary_size=10).terms.to_pydict()
    assert terms["information_gain"] == pytest.approx(sorted(gains.values(), reverse=True)[:10])
    assert terms["information_gain"] == pytest.approx([gains[term] for term in terms["term"]])


@each_method
def test_edges_tell_apart_categories_that_terms_cannot(method):
    texts = ["red wine", "green tea", "red tea", "green wine"] * 30
    labels = ["usual", "usual", "odd", "odd"] * 30
    assert accuracy(train(texts, labels, method=method), texts, labels) == 1
    assert accuracy(train(texts, labels, method=method, structure="naive"), texts, labels) < 0.8


def in_partitions(texts, labels, count, seed, options):
    parts = np.array_split(np.random.default_rng(seed).permutation(len(texts)), count)
    batches = [document_batch([texts[i] for i in part], labels=[labels[i] for i in part]) for part in parts]
    return train_multinet(ENGLISH, LocalEngine(count).distribute(batches), options)


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("options", [{}, {"method": "paper"}, {"structure": "random", "dictionary_size": 50}])
def test_partitions_and_row_order_change_nothing(options, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr(forest, "TASK_POSTINGS", 900)
        monkeypatch.setattr(learning, "SAMPLE_ENTRIES", 2000)
        monkeypatch.setattr(learning, "MODEL_WEIGHTS", 400)
    texts, labels = corpus([300, 60, 40, 9, 1])
    texts, labels = [*texts, texts[0], texts[0], "", "unlabelled"], [*labels, "c001", "c002", "c001", None]
    models = [in_partitions(texts, labels, count, count, MultinetOptions(**options)) for count in (1, 3, 11)]
    assert len({model.fingerprint for model in models}) == 1
    assert (models[0].categories["tree_documents"][0].as_py() < 200) == sampled


def test_a_documents_result_does_not_depend_on_its_batch(monkeypatch):
    model, (texts, _) = train(*corpus([80, 60, 40])), corpus([9, 9, 9], seed=1)
    together = model.classify(texts, explain=True)
    assert together == [model.classify([text], explain=True)[0] for text in texts]
    monkeypatch.setattr(classifier, "_CELLS", 10)
    assert model.classify(texts, explain=True) == together
    assert model.classify([], explain=True) == []


@pytest.mark.parametrize("method, budget", [("default", 10**7), ("default", 12_000), ("paper", 10**7)])
def test_probabilities_are_calibrated(method, budget, monkeypatch):
    monkeypatch.setattr(learning, "SAMPLE_ENTRIES", budget)
    sizes = [3000, 800, 800, 400]
    model, (texts, labels) = train(*corpus(sizes, own=0.1), method=method), corpus(sizes, seed=1, own=0.1)
    rows = model.classify(texts)
    stated = np.array([row["probability"] for row in rows])
    right = np.array([row["label"] for row in rows]) == labels
    assert 0.6 < right.mean() < 0.85
    gaps = [abs(np.mean(stated[part] - right[part])) for part in np.array_split(np.argsort(stated), 5)]
    assert np.mean(gaps) < 0.05


def test_calibration_changes_no_label_and_tames_bayes_rule():
    training, (texts, labels) = corpus([150] * 4, own=0.1), corpus([150] * 4, seed=1, own=0.1)
    raw, fitted = (
        train(*training, method="paper", calibrate=on).classify_table(texts) for on in (False, True)
    )
    assert raw["label"].equals(fitted["label"])
    right = np.mean(np.array(raw["label"].to_pylist()) == labels)
    assert abs(np.mean(fitted["probability"]) - right) < 0.06 < abs(np.mean(raw["probability"]) - right)


def test_sampling_cuts_only_the_largest_categories():
    entries = np.array([100, 9000, 4000, 900])
    rates = learning.sample_rates(entries, entries, 5000)
    assert rates * entries == pytest.approx([100, 2000, 2000, 900])
    assert learning.sample_rates(entries, entries, 14_000).tolist() == [1] * 4


@each_method
def test_one_category_with_most_documents_and_one_with_a_single_document(method):
    texts, labels = corpus([900, 30, 30], own=0.5)
    model = train([*texts, "zebra okapi giraffe"], [*labels, "animals"], method=method)
    assert accuracy(model, *corpus([50, 50, 50], seed=1, own=0.5)) > 0.85
    assert model.classify(["zebra okapi giraffe"])[0]["label"] == "animals"


@each_method
def test_500_categories(method):
    model = train(*corpus([6] * 500, own=0.7), method=method)
    assert len(model.labels) == 500
    assert accuracy(model, *corpus([1] * 500, seed=1, own=0.7)) > 0.8  # neighbours share half their words


def test_each_category_is_one_task_and_the_largest_starts_first(monkeypatch):
    sizes, real = [], forest.learn_tree
    monkeypatch.setattr(forest, "learn_tree", lambda m, *more: sizes.append(m.shape[0]) or real(m, *more))
    assert train(*corpus([5, 90, 1, 30])).categories["tree_documents"].to_pylist() == [5, 90, 1, 30]
    assert sizes == [90, 30, 5, 1]


@each_method
def test_two_documents_are_enough(method):
    model = train(["cats purr", "dogs bark"], ["cat", "dog"], method=method)
    assert [row["label"] for row in model.classify(["A dog barked.", "The cat"])] == ["dog", "cat"]


@each_method
def test_an_explanation_quotes_the_document_and_adds_up_to_the_log_odds(method):
    texts = ["red wines", "green teas", "red teas", "green wines"] * 30
    model = train(texts, ["usual", "usual", "odd", "odd"] * 30, method=method, structure="chow-liu")
    for row in model.classify(["Unheard RED Wine", "Unheard Green Wine"], explain=True):
        assert row["explanation"]["against"] == row["alternatives"][0]["label"]
    pairs = [
        (reason["term"], reason["partner"])
        for row in model.classify(["RED Wine", "Green Tea", "RED Tea", "Green Wine"], explain=True)
        for reason in row["explanation"]["reasons"]
    ]
    assert {word for pair in pairs for word in pair} <= {"RED", "Wine", "Green", "Tea", None}
    model = train(["cafés purr milk", "dogs bark bone"] * 5, ["cat", "dog"] * 5, method=method)
    empty, row = model.classify(["unheard", "Ünknown CAFÉS, milk"], explain=True)
    reasons = row["explanation"]["reasons"]
    assert {"CAFÉS", "milk"} == {reason["term"] for reason in reasons if not reason["partner"]}
    assert empty["explanation"]["reasons"] == []
    scores = model.classifier().scorer.scores(document_batch(["", "Ünknown CAFÉS, milk"])) @ [1, -1]
    assert sum(reason["weight"] for reason in reasons) == pytest.approx(scores[1] - scores[0], abs=1e-2)


@each_method
def test_a_text_without_words_gets_no_category(method):
    model = train(["cats purr", "dogs bark", "dogs dig"], ["cat", "dog", "dog"], method=method)
    *wordless, cat = model.classify([None, "", " ... ", "cats"], explain=True)
    assert wordless == [dict.fromkeys(["label", "probability", "alternatives", "explanation"])] * 3
    assert [cat] == model.classify(["cats"], explain=True)


def test_html_is_read_without_tags_scripts_or_link_targets():
    page = '<p class="{0}tag"><a href="/{0}link">{0}text</a></p><script>{0}script</script><!-- {0}note -->'
    model = train([page.format("x"), page.format("y")], ["x", "y"], html=True)
    assert model.terms["term"].to_pylist() == ["xtext", "ytext"]
    assert model.classify(['<a href="xtext xtext">ytext</a>'])[0]["label"] == "y"


@each_method
def test_saving_and_pickling_keep_the_results(method, tmp_path):
    model, batch = train(*corpus([40, 30, 20]), method=method), document_batch(corpus([5, 5, 5], seed=1)[0])
    model.save(tmp_path / "model")
    loaded, options = Multinet.load(tmp_path / "model"), ClassifyOptions(explain=True)
    assert (loaded.fingerprint, loaded.options) == (model.fingerprint, model.options)
    copy = pickle.loads(pickle.dumps(loaded.classifier(options)))
    assert copy.classify(batch)[0].equals(model.classifier(options).classify(batch)[0])


@pytest.mark.parametrize(
    "texts, labels, options, message",
    [
        (["a b", "c d"], ["x", "x"], {}, "Every label is 'x'"),
        (["a b", "c d"], [None, ""], {}, "No document has a label"),
        ([], [], {}, "No document has a label"),
        (["", "..."], ["x", "y"], {}, "no words"),
        (["the", "of"], ["x", "y"], {"method": "paper"}, "no words"),
        (["a"], ["x"], {"structure": "ring"}, "Choose one of: etc, chow-liu"),
        (["a"], ["x"], {"smoothing": float("nan")}, "--smoothing must be"),
        (["a"], ["x"], {"dictionary_size": 0}, "--dictionary-size must be"),
    ],
)
def test_mistakes_get_a_message(texts, labels, options, message):
    with pytest.raises(BnsparkError, match=message):
        train(texts, labels, **options)
