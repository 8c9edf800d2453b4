"""The paper's baselines, against scikit-learn and plain arithmetic."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import normalize
from small_thesauri import scores, thesaurus

from bnspark import Indexer

LABELS = {"a": ["w1 w2", "w1"], "b": ["w2 w3"], "c": ["w4"]}
CONCEPTS = thesaurus(LABELS, broader=[("a", "b"), ("b", "c")])
TEXTS = ["w1 w1 w5", "w1 w2 w6", "w3 w5 w5 w6", "w4 w6", "w2 w4 w4"]
SUBJECTS = [["a"], ["a", "b"], ["b"], ["c"], ["b", "c"]]
QUERY = "w1 w2 w2 w4 w5"


def trained(method):
    return Indexer.train(CONCEPTS, TEXTS, SUBJECTS, language="en", method=method)


def vectors(texts):
    """Unit rows of log(1 + tf) * idf, for the texts and for the query."""
    words = CountVectorizer().fit(texts)
    idf = TfidfTransformer().fit(words.transform(texts)).idf_
    return (normalize(np.log1p(words.transform(rows).toarray()) * idf) for rows in (texts, [QUERY]))


@pytest.mark.parametrize(("method", "inherited"), [("vsm", ["a", "b", "c"]), ("hvsm", ["abc", "bc", "c"])])
def test_vector_space_models(method, inherited):
    concepts, query = vectors(
        [" ".join(label for uri in uris for label in LABELS[uri]) for uris in inherited]
    )
    found = scores(Indexer.compile(CONCEPTS, language="en", method=method), QUERY)
    assert found == pytest.approx(dict(zip("abc", concepts @ query[0], strict=True)), rel=1e-5)


def test_rocchio():
    documents, query = vectors(TEXTS)
    centroids = normalize(
        [documents[[uri in subjects for subjects in SUBJECTS]].sum(axis=0) for uri in "abc"]
    )
    expected = dict(zip("abc", centroids @ query[0], strict=True))
    assert scores(trained("rocchio"), QUERY) == pytest.approx(expected, rel=1e-4)


def test_naive_bayes():
    words, expected = CountVectorizer().fit(TEXTS), {}
    for uri in "abc":
        has = [uri in subjects for subjects in SUBJECTS]
        prior = (sum(has) + 1) / (len(has) + 2)
        model = MultinomialNB(class_prior=[1 - prior, prior]).fit(words.transform(TEXTS), has)
        expected[uri] = model.predict_proba(words.transform([QUERY]))[0, 1]
    assert scores(trained("naive-bayes"), QUERY) == pytest.approx(expected, rel=1e-4)


def test_the_or_gate_ignores_labels_and_hierarchy():
    assert scores(trained("or-gate"), "w1 w1") == pytest.approx(
        {"a": 1 - (1 / 5) ** 2, "b": 1 - (3 / 5) ** 2}
    )


def test_svm_separates_its_training_documents():
    for results, subjects in zip(trained("svm").suggest(TEXTS), SUBJECTS, strict=True):
        assert sorted(result["uri"] for result in results[: len(subjects)]) == subjects


def test_counting_methods_learn_no_numbers_but_labels_keep_theirs():
    concepts = thesaurus({"a": "apples", "b": "route 66"})
    indexer = Indexer.train(
        concepts, ["orchard 1234", "highway"], [["a"], ["b"]], language="en", method="paper"
    )
    assert [list(scores(indexer, text)) for text in ("orchard", "1234", "66")] == [["a"], [], ["b"]]
