"""What counts as a label standing in a text."""

import pytest
from small_thesauri import scores, thesaurus

from bnspark import Indexer

LABELS = [
    *(
        "AIDS",
        "WHO",
        "IT",
        "SAD",
        "UNESCO",
        "NGO",
        "BBC",
        "C++",
        "C#",
        "C",
        ".NET",
        "R&D",
        "aid",
        "hearing aids",
    ),
    *("vitamins", "vitamin A", "Down syndrome", "The Who", "to be or not to be", "down"),
    *("mercury (planet)", "mercury (metal)", "Diabetes, Gestational", "regions of Denmark", "cafés"),
    *("school library", "library school", "water", "water pollution", "organs", "organization", "Maine"),
]


@pytest.fixture(scope="module")
def indexer():
    return Indexer.compile(thesaurus({label: label for label in LABELS}), language="en")


def matched(indexer, text):
    (results,) = indexer.suggest([text], explain=True, limit=30)
    return {result["uri"] for result in results if result["explanation"]["partial"] is False}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Living with AIDS", {"AIDS"}),
        ("Foreign aid and teaching aids", {"aid"}),
        ("HEARING AIDS FOR CHILDREN", {"hearing aids", "aid"}),
        ("A report by the WHO", {"WHO"}),
        ("Who says it is sad?", set()),
        ("Sad Songs", set()),
        ("WHO SAYS IT MATTERS", set()),
        ("Careers in IT", {"IT"}),
        ("A grant from Unesco to NGOs, says the bbc", {"UNESCO", "NGO", "BBC"}),
        ("Programming in C++", {"C++"}),
        ("Programming in C# and .NET", {"C#", ".NET"}),
        ("Programming in C on the net", {"C"}),
        ("Spending on R&D", {"R&D"}),
        ("Lack of vitamin A", {"vitamin A", "vitamins"}),
        ("A vitamin", {"vitamins"}),
        ("A rare syndrome", set()),
        ("Songs by The Who", {"The Who"}),
        ("To be or not to be", {"to be or not to be"}),
        ("Gestational diabetes", {"Diabetes, Gestational"}),
        ("Denmark's regions", {"regions of Denmark"}),
        ("Many regions. Denmark is small", set()),
        ("CAFE society", {"cafés"}),
        ("The school libraries", {"school library"}),
        ("Pollution of\nwater", {"water pollution", "water"}),
    ],
)
def test_matches(indexer, text, expected):
    assert matched(indexer, text) == expected


@pytest.mark.parametrize(
    ("text", "better", "worse"),
    [
        ("Mercury is a toxic metal", "mercury (metal)", "mercury (planet)"),
        ("The planet Mercury", "mercury (planet)", "mercury (metal)"),
        ("Water pollution in rivers", "water pollution", "water"),
        ("Children with Down syndrome", "Down syndrome", "down"),
        ("Transplanting organs", "organs", "organization"),
        ("The main water supply", "water", "Maine"),
        ("Cutting down on water", "water", "down"),
    ],
)
def test_the_closer_match_ranks_higher(indexer, text, better, worse):
    found = scores(indexer, text)
    assert found[better] > found.get(worse, 0)


@pytest.mark.parametrize("text", ["", "  \n", "the of and", "Who is it?", "down", None])
def test_no_words_give_no_suggestions(indexer, text):
    assert indexer.suggest([text]) == [[]]


def test_labels_inside_compounds():
    concepts = thesaurus(
        {"b": "Bibliothek", "s": "Sicherheit", "c": "Umwelt-Strategie", "x": "Obst"}, language="de"
    )
    indexer = Indexer.compile(concepts, language="de")
    assert matched(indexer, "Das Bibliothekswesen und die Datensicherheit") == {"b", "s"}
    assert matched(indexer, "Umweltstrategien") == {"c"}


def test_order_matters_in_a_script_without_spaces():
    indexer = Indexer.compile(
        thesaurus({"honey": "蜂蜜", "bee": "蜜蜂", "tea": "绿茶"}, language="zh"), language="zh"
    )
    assert matched(indexer, "养蜜蜂喝茶绿") == {"bee"}


def test_a_thesaurus_in_capitals_has_no_acronyms():
    labels = {f"c{i}": f"TOPIC{i}" for i in range(30)} | {"rice": "RICE"}
    assert matched(Indexer.compile(thesaurus(labels), language="en"), "growing rice") == {"rice"}


def test_concepts_that_share_a_word_do_not_flood_the_top():
    labels = {f"p{i}": f"protein x{i}" for i in range(3000)} | {f"q{i}": f"Smith (y{i})" for i in range(3000)}
    indexer = Indexer.compile(thesaurus(labels | {"z1": "wheat", "z2": "bread"}), language="en")
    assert set(scores(indexer, "Smith on protein in wheat and bread", limit=2)) == {"z1", "z2"}
    assert list(scores(indexer, "protein x2999", limit=1)) == ["p2999"]
    assert list(scores(indexer, "Smith y2999", limit=1)) == ["q2999"]
