"""The paper's network, against arithmetic that shares no code with it."""

import itertools
import math
import random
from collections import Counter

import pytest
from small_thesauri import scores, thesaurus

from bnspark import Indexer
from bnspark.errors import UsageError

HEALTH = thesaurus(
    {
        "policy": ["health policy", "health", "health protection"],
        "service": ["health service", "medical service"],
        "centre": ["medical centre", "dispensary", "health care centre"],
        "institution": ["medical institution", "clinic", "hospital", "outpatients' clinic"],
        "psychiatric": ["psychiatric institution", "psychiatric hospital"],
    },
    broader=[
        ("service", "policy"),
        ("centre", "service"),
        ("institution", "service"),
        ("psychiatric", "service"),
    ],
)


def test_the_health_example_of_figure_3():
    # 14 labels. "psychiatric", "hospital" and "institution" are each in two, so they weigh the same.
    psychiatric = 1 - (1 - 0.9 * 1.0) * (1 - 0.9 * 0.5)
    institution = 0.9
    service = 0.9 * (psychiatric + institution + 0) / 3
    policy = 0.9 * service
    found = scores(Indexer.compile(HEALTH, language="en", method="paper"), "A psychiatric hospital")
    expected = {"psychiatric": psychiatric, "institution": institution, "service": service, "policy": policy}
    assert found == pytest.approx(expected, rel=1e-6)
    assert list(found) == list(expected)


def test_label_weights_follow_inverse_label_frequency():
    health, medical, care, centre = (math.log(14 / labels) for labels in (5, 3, 1, 2))
    beliefs = centre / (medical + centre), centre / (health + care + centre)
    expected = 1 - math.prod(1 - 0.8 * belief for belief in beliefs)
    indexer = Indexer.compile(HEALTH, language="en", method="paper", label_weight=0.8)
    assert scores(indexer, "centres")["centre"] == pytest.approx(expected, rel=1e-6)


def test_the_health_example_with_training_documents():
    texts, subjects = ["ward ward nurse", "ward budget"], [["institution"], ["policy"]]
    indexer = Indexer.train(HEALTH, texts, subjects, language="en", method="paper")
    trained = 1 - (1 - (2 + 1) / (3 + 2)) ** 2  # equations 13 and 14: "ward" twice in the text
    institution = 1 - (1 - 0.5 * 0.9) * (1 - trained)
    psychiatric = 0.5 * 0.9 * 0.5
    service = 0.1 * (institution + psychiatric) / 3
    policy = 1 - (1 - 0.1 * service) * (1 - (1 + 1) / (3 + 2)) ** 2
    expected = {"institution": institution, "psychiatric": psychiatric, "service": service, "policy": policy}
    assert scores(indexer, "hospital wards, ward") == pytest.approx(expected, rel=1e-6)


def random_case(rng):
    words, uris = ["w1", "w2", "w3", "w4"], ["a", "b", "c", "d"]
    labels = {uri: [" ".join(rng.choices(words, k=rng.randint(1, 3)))] for uri in uris}
    labels["a"].append("w1 w2 w3 w4")
    order = rng.sample(uris, 4)
    broader = [pair for pair in itertools.combinations(order, 2) if rng.random() < 0.6]
    training = [
        (rng.choices(words, k=3), rng.sample(uris, rng.randint(1, 2))) for _ in range(rng.randint(0, 3))
    ]
    weights = {
        name: rng.choice([1.0, rng.random()]) for name in ("label", "equivalence", "hierarchy", "training")
    }
    return labels, order, broader, training, weights, rng.choices(words, k=rng.randint(1, 3))


def conditionals(labels, order, broader, training, weights, text):
    """Each node, parents first, with its probability given them: equations 1 to 4, 9, 11 and 14."""
    every = [label.split() for uri in labels for label in labels[uri]]
    idf = {
        word: math.log(len(every) / sum(word in label for label in every)) for word in labels["a"][-1].split()
    }
    totals = Counter(word for words, _ in training for word in words)
    for uri in order:
        for label in labels[uri]:
            weight = idf if any(idf[word] for word in label.split()) else dict.fromkeys(idf, 1)
            p = sum(weight[word] for word in label.split() if word in text) / sum(
                map(weight.get, label.split())
            )
            yield ("D", uri, label), lambda on, p=p: p
        together = Counter(word for words, subjects in training if uri in subjects for word in words)
        p = 1 - math.prod(1 - (together[word] + 1) / (totals[word] + 2) for word in text if together[word])
        narrower = [child for child, parent in broader if parent == uri]
        yield ("T", uri), lambda on, p=p: p
        yield ("E", uri), lambda on, u=uri: 1 - (1 - weights["label"]) ** sum(n[:2] == ("D", u) for n in on)
        yield ("H", uri), lambda on, n=narrower: sum(("C", child) in on for child in n) / max(len(n), 1)
        gates = {
            ("E", uri): weights["equivalence"],
            ("H", uri): weights["hierarchy"],
            ("T", uri): weights["training"],
        }
        yield (
            ("C", uri),
            lambda on, gates=gates: 1 - math.prod(1 - w for node, w in gates.items() if node in on),
        )


@pytest.mark.parametrize("seed", range(25))
def test_the_kernel_equals_a_sum_over_the_joint_distribution(seed):
    labels, order, broader, training, weights, text = case = random_case(random.Random(seed))
    joint = {frozenset(): 1.0}
    for node, probability in conditionals(*case):
        outcomes = ((on, p, probability(on)) for on, p in joint.items())
        joint = {
            state: q
            for on, p, yes in outcomes
            for state, q in ((on | {node}, p * yes), (on, p * (1 - yes)))
            if q > 1e-15
        }
    expected = {uri: sum(p for on, p in joint.items() if ("C", uri) in on) for uri in order}

    options = {f"{name}_weight": weight for name, weight in weights.items()} | {
        "language": "en",
        "method": "paper",
    }
    if training:
        texts, subjects = [" ".join(words) for words, _ in training], [subjects for _, subjects in training]
        indexer = Indexer.train(thesaurus(labels, broader), texts, subjects, **options)
    else:
        indexer = Indexer.compile(thesaurus(labels, broader), **options)
    assert dict.fromkeys(order, 0) | scores(indexer, " ".join(text)) == pytest.approx(expected, abs=1e-6)


def test_concepts_still_rank_when_their_probabilities_round_to_one():
    concepts = thesaurus({"a": "first", "b": "second"})
    indexer = Indexer.train(concepts, ["word", "word word"], [["a"], ["b"]], language="en", method="paper")
    assert list(scores(indexer, "word " * 500).items()) == [("b", 1.0), ("a", 1.0)]


def test_ties_go_to_the_lower_uri():
    indexer = Indexer.compile(
        thesaurus(dict.fromkeys("dbca", "twin") | {"e": "other"}), language="en", method="paper"
    )
    assert list(scores(indexer, "twin", limit=3)) == ["a", "b", "c"]


def test_a_term_in_every_label_and_a_label_of_stop_words():
    indexer = Indexer.compile(thesaurus({"a": "bee", "b": "bee hive"}), language="en", method="paper")
    assert scores(indexer, "bee") == pytest.approx({"a": 0.9})
    assert scores(Indexer.compile(thesaurus({"a": "the"}), language="en", method="paper"), "the bee") == {}


def test_pruning_keeps_a_terms_commonest_concepts():
    concepts = thesaurus({"a": "first", "b": "second", "c": "third"})
    subjects = [["a"], ["b", "c"], ["c"], ["b"]]
    pruned = Indexer.train(
        concepts, ["word"] * 4, subjects, language="en", method="paper", concepts_per_term=1
    )
    assert scores(pruned, "word") == pytest.approx({"b": 3 / 6})


def test_the_explanation_names_the_label_and_the_narrower_concept():
    indexer = Indexer.compile(HEALTH, language="en", method="paper")
    why = {
        result["uri"]: result["explanation"]
        for result in indexer.suggest(["Medical clinics"], explain=True)[0]
    }
    assert (why["institution"]["label"], why["institution"]["partial"]) == ("clinic", False)
    assert why["institution"]["matches"] == [{"words": "clinics", "start": 8, "end": 15}]
    assert (why["service"]["label"], why["service"]["partial"]) == ("medical service", True)
    assert why["service"]["neighbours"] == [
        {"uri": "institution", "label": "medical institution", "relation": "narrower"}
    ]


@pytest.mark.parametrize(
    "options",
    [{"method": "paper", "label_weight": 1.5}, {"hierarchy_weight": 0.5}, {"method": "svm"}, {"method": "x"}],
)
def test_options_that_cannot_apply_are_refused(options):
    with pytest.raises(UsageError):
        Indexer.compile(HEALTH, language="en", **options)
