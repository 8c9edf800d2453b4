"""The default method, and what all methods share."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_thesauri import scores, thesaurus

from bnspark import BnsparkError, Indexer
from bnspark.corpus.records import document_batch
from bnspark.engine import LocalEngine
from bnspark.errors import UsageError
from bnspark.indexer import weights
from bnspark.indexer.options import METHODS, SuggestOptions, TrainOptions
from bnspark.indexer.training import train_indexer
from bnspark.indexer.workspace import SLACK, shortlist
from bnspark.text.analyzer import Analyzer

TOPICS = 40
CONCEPTS = thesaurus(
    {f"t{i:02}": f"label{i}" for i in range(TOPICS)} | {"unseen": "zebra crossing", "top": "everything"},
    broader=[(f"t{i:02}", "top") for i in range(5)],
    related=[("t10", "unseen")],
)


def generated(count, seed):
    """Texts whose words hint at their subjects, and sometimes mislead."""
    rng, texts, subjects = random.Random(seed), [], []
    for _ in range(count):
        topics = rng.sample(range(TOPICS), 2)
        hinted = [topic if rng.random() < 0.7 else rng.randrange(TOPICS) for topic in topics * 2]
        words = [f"hint{topic}v{rng.randrange(3)}" for topic in hinted] + [f"noise{rng.randrange(50)}"]
        words.append(f"label{topics[0] if rng.random() < 0.5 else rng.randrange(TOPICS)}")
        texts.append(" ".join(rng.sample(words, len(words))))
        subjects.append([f"t{topic:02}" for topic in topics])
    return texts, subjects


@pytest.fixture(scope="module")
def trained():
    return Indexer.train(CONCEPTS, *generated(2500, 0), language="en")


def recall_at_two(indexer):
    texts, subjects = generated(500, 1)
    found = indexer.suggest(texts, limit=2)
    return (
        np.mean(
            [
                len({result["uri"] for result in row} & set(own))
                for row, own in zip(found, subjects, strict=True)
            ]
        )
        / 2
    )


def test_more_documents_are_never_worse_than_none(trained):
    untrained = recall_at_two(Indexer.compile(CONCEPTS, language="en"))
    for count in (1, 5, 30):
        assert recall_at_two(Indexer.train(CONCEPTS, *generated(count, 2), language="en")) >= untrained - 0.01
    assert recall_at_two(trained) > untrained + 0.4


def test_documents_on_one_theme_do_not_force_it_on_other_texts():
    texts, subjects = generated(40, 3)
    texts = [f"annual report on moorland{i % 3} heather grouse {text}" for i, text in enumerate(texts)]
    indexer = Indexer.train(CONCEPTS, texts, [[*own, "top"] for own in subjects], language="en")
    assert "top" in scores(indexer, "annual report on moorland1 heather grouse", limit=1)
    other = "Zebra crossings near schools: a report of traffic accidents, speed limits and pedestrians"
    assert "unseen" in scores(indexer, other, limit=1)


def test_scores_are_calibrated_and_the_threshold_is_recorded(trained):
    texts, subjects = generated(2000, 1)
    rows = zip(trained.suggest(texts), subjects, strict=True)
    score, right = np.array(
        [(result["score"], result["uri"] in own) for row, own in rows for result in row]
    ).T
    assert np.abs(np.bincount((score * 10).astype(int), score - right)).sum() / len(score) < 0.02
    assert 0.1 < trained.best_threshold < 0.6
    assert trained.suggest(texts[:50], threshold="auto") == trained.suggest(
        texts[:50], threshold=trained.best_threshold
    )


def test_a_concept_without_documents_is_found_by_its_label(trained):
    assert "unseen" in scores(trained, "A zebra crossing", limit=1)


def test_a_dozen_documents_already_teach_words():
    texts, subjects = generated(10, 6)
    texts += ["stripes on tarmac", "tarmac stripes for walkers"]
    subjects += [["unseen"], ["unseen"]]
    assert list(scores(Indexer.train(CONCEPTS, texts, subjects, language="en"), "stripes", limit=1)) == [
        "unseen"
    ]


def model_from(texts, subjects, partitions, method):
    batches = [
        document_batch(texts[i::partitions], subjects=subjects[i::partitions]) for i in range(partitions)
    ]
    documents = LocalEngine(partitions).distribute(batches)
    return train_indexer(CONCEPTS, Analyzer.for_language("en"), documents, TrainOptions(method))


@pytest.mark.parametrize("method", METHODS)
def test_partitions_and_row_order_change_nothing(method):
    texts, subjects = generated(150, 3)
    texts += [texts[0], texts[0].upper(), "", "no subjects"]
    subjects += [["t39"], subjects[0], ["t01"], []]
    backwards = model_from(texts[::-1], subjects[::-1], 7, method)
    assert model_from(texts, subjects, 1, method).fingerprint == backwards.fingerprint


def test_a_corpus_too_large_for_a_task_is_sampled_by_content(monkeypatch, trained):
    monkeypatch.setattr(weights, "ENTRIES_PER_TASK", 4000)
    held = []
    learn = weights.learn_weights
    monkeypatch.setattr(
        weights, "learn_weights", lambda rows, *rest: held.append(rows.nnz) or learn(rows, *rest)
    )
    texts, subjects = generated(2500, 0)
    model = model_from(texts, subjects, 1, "default")
    assert max(held) < 2.5 * 4000
    assert model.fingerprint == model_from(texts[::-1], subjects[::-1], 3, "default").fingerprint
    assert recall_at_two(Indexer(model)) > recall_at_two(trained) - 0.03


def test_unknown_subjects_are_counted_and_none_known_stops_training():
    indexer = Indexer.train(CONCEPTS, ["a word", "b word"], [["t01", "lost"], ["lost"]], language="en")
    assert indexer.report["trained_on"] == 1
    assert indexer.report["commonest_unknown_subjects"] == {"lost": 2}
    with pytest.raises(BnsparkError, match="unknown subjects are: lost"):
        Indexer.train(CONCEPTS, ["word"], [["lost"]], language="en")


def test_other_documents_threads_and_the_limit_change_nothing(trained):
    texts, _ = generated(600, 4)
    together = trained.suggest(texts)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda text: trained.suggest([text])[0], texts[:200])) == together[:200]
    assert trained.suggest(texts, limit=2) == [row[:2] for row in together]


def test_a_saved_model_and_a_broadcast_one_give_the_same(trained, tmp_path):
    texts, _ = generated(20, 5)
    trained.save(tmp_path / "model")
    assert Indexer.load(tmp_path / "model").suggest(texts, explain=True) == trained.suggest(
        texts, explain=True
    )
    suggester = trained.suggester(SuggestOptions())
    assert pickle.loads(pickle.dumps(suggester)).suggest(document_batch(texts)) == suggester.suggest(
        document_batch(texts)
    )


def test_a_small_subtree_still_gets_its_suggestions(trained):
    text = " ".join(f"hint{topic}v0 hint{topic}v1 label{topic}" for topic in range(5, TOPICS)) + " hint3v0"
    assert "t03" not in scores(trained, text)
    found = scores(trained, text, include="subtree:top")
    assert "t03" in found
    assert set(found) <= {"top", "t00", "t01", "t02", "t03", "t04"}


def test_excluding_a_concept_changes_no_other_score(trained):
    text = "hint10v0 hint10v1 label10 hint3v0 zebra"
    everything, rest = scores(trained, text), scores(trained, text, exclude=["t10"])
    del everything["t10"]
    assert "t10" not in rest
    assert {uri: rest[uri] for uri in everything} == pytest.approx(everything, abs=1e-5)


def test_the_explanation_gives_words_as_written(trained):
    text = "Über Zebra Crossings: HINT10V0, label10"
    why = {result["uri"]: result["explanation"] for result in trained.suggest([text], explain=True)[0]}
    assert why["unseen"]["label"] == "zebra crossing"
    assert why["unseen"]["matches"] == [{"words": "Zebra Crossings", "start": 5, "end": 20}]
    assert why["unseen"]["neighbours"] == [{"uri": "t10", "label": "label10", "relation": "related"}]
    assert why["t10"]["terms"][0]["words"] == "HINT10V0"
    assert all(text[term["start"] : term["end"]] == term["words"] for term in why["t10"]["terms"])
    partly = trained.suggest(["one zebra"], explain=True, limit=1)[0][0]["explanation"]
    assert (partly["label"], partly["partial"], partly["matches"][0]["words"]) == (
        "zebra crossing",
        True,
        "zebra",
    )


def test_other_languages_get_nothing_and_unknown_words_a_low_confidence(trained):
    known = "hint7v0 hint7v1 label7"
    texts = [known, known, known, f"{known} aivan toisen kielen sanoja tässä näin"]
    rows, counts = trained.suggester(SuggestOptions()).suggest(
        document_batch(texts, languages=["en", None, "fi", None])
    )
    assert [bool(results) for results in rows["results"].to_pylist()] == [True, True, False, True]
    sure, same, foreign, unfamiliar = rows["confidence"].to_pylist()
    assert sure == same > 0.7
    assert foreign == 0
    assert unfamiliar < 0.2
    assert (counts["other_language"], counts["unfamiliar"]) == (1, 1)


def test_background_text_discounts_a_label_that_is_everywhere():
    concepts = thesaurus({"a": "commission", "b": "fisheries", "c": "wheat"})
    text, background = "Commission on fisheries", [f"Commission decision {i}" for i in range(500)]
    assert list(scores(Indexer.compile(concepts, language="en"), text)) == ["a", "b"]
    assert list(scores(Indexer.compile(concepts, language="en", background=background), text)) == ["b", "a"]


def test_labels_in_another_language(example):
    indexer = Indexer.compile(example / "thesaurus.ttl", language="en")
    assert indexer.suggest(["wind farms"], display_language="fi")[0][0]["label"] == "tuulivoima"


def test_an_automatic_threshold_needs_the_default_method():
    with pytest.raises(UsageError, match="default method"):
        Indexer.compile(CONCEPTS, language="en", method="paper").suggest(["x"], threshold="auto")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.text(),
    st.lists(st.sampled_from(["label3", "hint3v0", "ZEBRA", "crossing", "the", "."])),
    st.sampled_from([1, 3000]),
)
def test_scores_are_ordered_and_between_0_and_1(trained, text, words, repeats):
    (row,) = trained.suggest_table([f"{text} {' '.join(words)} " * repeats], explain=True).to_pylist()
    found = [result["score"] for result in row["results"]]
    assert found == sorted(found, reverse=True)
    assert all(0 <= score <= 1 for score in [*found, row["confidence"]])


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([0, 0.5, 1]) | st.floats(2**-20, 64, width=32), max_size=80), st.integers(1, 12)
)
def test_a_shortlist_is_a_top_of_the_ranking(merits, wanted):
    pool, merit = np.arange(len(merits), dtype=np.uint32)[::-1].copy(), np.array(merits[::-1], np.float32)
    count = shortlist(pool, merit, wanted)
    ranked = sorted((i for i, value in enumerate(merits) if value), key=lambda i: (-merits[i], i))
    assert min(wanted, len(ranked)) <= count <= wanted + SLACK
    assert set(pool[:count]) == set(ranked[:count])


@pytest.mark.parametrize("texts", ["label3", b"label3", {"id": "label3"}, {"label3"}, None])
def test_texts_that_are_no_list_are_refused(trained, texts):
    with pytest.raises(TypeError, match="list of texts"):
        trained.suggest(texts)


def test_one_string_is_not_a_subject_for_each_text():
    with pytest.raises(TypeError, match="list of subjects"):
        Indexer.train(CONCEPTS, ["one", "two"], "c1", language="en")


@pytest.mark.parametrize(
    ("name", "value"), [("limit", None), ("limit", "3"), ("limit", 2.5), ("threshold", None)]
)
def test_an_option_of_the_wrong_type_is_named(trained, name, value):
    with pytest.raises(UsageError, match=name):
        trained.suggest(["label3"], **{name: value})
