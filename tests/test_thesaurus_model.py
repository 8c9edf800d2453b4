import pickle

import pyarrow as pa
import pytest
from thesauri import EX, concepts, names, read_turtle

from bnspark.errors import BnsparkError, UsageError
from bnspark.thesaurus.model import Thesaurus
from bnspark.thesaurus.subjects import SubjectResolver

LANGUAGES = """
:a a skos:Concept ; skos:prefLabel "Cat"@en, "Kissa"@fi ; skos:altLabel "Katti"@fi .
:b a skos:Concept ; skos:prefLabel "Dog"@en, "Hund"@de, "Canis" .
:c a skos:Concept ; skos:prefLabel "Cow"@en, "Kuh"@de ; skos:hiddenLabel "Lemhä"@fi .
:d a skos:Concept ; skos:prefLabel "Häst"@sv .
:e a skos:Concept ; skos:prefLabel "Pig"@en ; skos:altLabel "Possu"@fi .
:f a skos:Concept .
"""


def test_labels_in_a_language_include_untagged_ones(tmp_path):
    thesaurus = read_turtle(tmp_path, LANGUAGES).thesaurus
    assert thesaurus.labels_in("DE-at")["text"].to_pylist() == ["Canis", "Hund", "Kuh"]
    for method in (thesaurus.labels_in, thesaurus.display_labels):
        with pytest.raises(
            BnsparkError, match=r"'fr'.* en \(4\), fi \(3\), de \(2\), untagged \(1\), sv \(1\)"
        ):
            method("fr")


def test_an_untagged_thesaurus_serves_any_language(tmp_path):
    thesaurus = read_turtle(tmp_path, ':a a skos:Concept ; skos:prefLabel "Chat" .', "fr").thesaurus
    assert thesaurus.display_labels("fr").to_pylist() == ["Chat"]


def test_display_labels_fall_back_and_never_show_a_hidden_one(tmp_path):
    thesaurus = read_turtle(tmp_path, LANGUAGES).thesaurus
    assert thesaurus.display_labels("fi").to_pylist() == ["Kissa", "Canis", "Cow", "Häst", "Possu", EX + "f"]
    assert Thesaurus.from_parts(thesaurus.to_parts() | {"weights": None}) == thesaurus


def test_select(tmp_path):
    body = ":a skos:narrower :b . :b skos:narrower :c . :g skos:member :c, :d . :old dct:isReplacedBy :d ."
    thesaurus = read_turtle(tmp_path, concepts("abcd") + body).thesaurus

    def chosen(include=(), exclude=()):
        return "".join(
            n for n, on in zip(names(thesaurus), thesaurus.select(include, exclude), strict=True) if on
        )

    assert chosen() == "abcd"
    assert chosen([f"<{EX}b>"]) == "b"
    assert chosen([f"subtree:{EX}a"], [EX + "g"]) == "ab"
    assert chosen(exclude=[f"subtree:{EX}b"]) == "ad"
    with pytest.raises(UsageError, match=r"--exclude .*typo: the thesaurus has no"):
        chosen(exclude=[EX + "typo"])
    with pytest.raises(UsageError, match=f"deprecated. Name what replaces it: {EX}d"):
        chosen([EX + "old"])
    with pytest.raises(UsageError, match="leave no concept"):
        chosen([EX + "c"], [EX + "g"])


SUBJECTS = """
:bank a skos:Concept ; skos:prefLabel "Bank"@en ; skos:altLabel "Lender"@en, "Edge"@en ;
  skos:notation "33.1" .
:shore a skos:Concept ; skos:prefLabel "Shore"@en, "Ranta"@fi ;
  skos:altLabel "Bank"@en, "Edge"@en, "Café"@en .
:aids a skos:Concept ; skos:prefLabel "AIDS"@en . :help a skos:Concept ; skos:prefLabel "Aids"@en .
:older dct:isReplacedBy :old . :old rdfs:label "Coast"@en ; dct:isReplacedBy :shore .
:split dct:isReplacedBy :bank, :shore .
:gone a skos:Concept ; skos:prefLabel "Gone"@en ; owl:deprecated true .
<https://d-nb.info/gnd/4035811-2> a skos:Concept . <https://d-nb.info/gnd/102247104X> a skos:Concept .
<http://id.nlm.nih.gov/mesh/D000001> a skos:Concept . <http://id.worldcat.org/fast/1204> a skos:Concept .
<http://id.loc.gov/authorities/subjects/sh85000001> a skos:Concept . :77 a skos:Concept .
"""
MEANINGS = {
    "bank": [
        EX + "bank",
        f" <{EX}bank> ",
        "https://example.org/bank/",
        f"(uri){EX}bank",
        "Bank",
        "lender",
        "33.1",
    ],
    "shore": [EX + "old", EX + "older", "Coast", "SHORE.", "Cafe\u0301"],
    "aids": ["AIDS"],
    "help": ["Aids"],
    "https://d-nb.info/gnd/4035811-2": ["(DE-588)4035811-2", "(uri) http://d-nb.info/gnd/4035811-2"],
    "http://id.nlm.nih.gov/mesh/D000001": ["(DNLM)D000001", "(DNLM)D000001Q000031", "D000001"],
    "http://id.worldcat.org/fast/1204": ["(OCoLC)fst00001204"],
    "http://id.loc.gov/authorities/subjects/sh85000001": ["(DLC)sh 85000001"],
    None: [
        "Edge",
        "aids",
        "Gone",
        "Ranta",
        EX + "gone",
        "(DE-627)102247104X",
        "(DE-588)77",
        "77",
        "(OCoLC)1204",
    ],
}


@pytest.fixture
def thesaurus(tmp_path):
    return read_turtle(tmp_path, SUBJECTS).thesaurus


def test_each_way_of_naming_a_subject(thesaurus):
    resolver, short = SubjectResolver(thesaurus, "en"), names(thesaurus)
    for meaning, subjects in MEANINGS.items():
        for subject in subjects:
            assert [short[c] for c in resolver.concepts_of(subject)] == [meaning] * bool(meaning), subject


def test_a_batch_gives_sorted_distinct_concepts_and_counts_the_unknown(thesaurus):
    resolver, short = pickle.loads(pickle.dumps(SubjectResolver(thesaurus, "en"))), names(thesaurus)
    batch = pa.array(
        [["cut off"], ["Shore", "?", EX + "split", "Bank"], None, [], ["?", None, "", "Coast"], ["!"]]
    )
    offsets, found, unknown = resolver.resolve(batch[1:])
    assert offsets.tolist() == [0, 2, 2, 2, 3, 3]
    assert [short[concept] for concept in found] == ["bank", "shore", "shore"]
    assert (offsets.dtype, found.dtype, unknown) == ("int64", "int32", {"?": 2, "!": 1})
    assert resolver.resolve(batch[:0])[0].tolist() == [0]
