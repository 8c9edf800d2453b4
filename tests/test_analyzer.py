import pyarrow as pa
import pytest
import Stemmer
from corpus_helpers import written
from hypothesis import given, settings
from hypothesis import strategies as st

from bnspark.corpus.records import document_batch
from bnspark.errors import UsageError
from bnspark.text import stems
from bnspark.text.analyzer import Analyzer
from bnspark.text.tokens import Tokens
from bnspark.text.words import CAPITALS, SENTENCE, STOP


def terms(text, language="en"):
    tokens = Analyzer.for_language(language).analyze([text])
    return tokens.terms.take(tokens.term).to_pylist()


def flagged(text, flag, language="en"):
    tokens = Analyzer.for_language(language).analyze([text])
    return [written(tokens, 0, i, i) for i in range(len(tokens.term)) if tokens.flags[i] & flag]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fishing boats", ["fish", "boat"]),
        ("C++, C# and .NET", ["c++", "c#", "and", ".net"]),
        ("a+b", ["a", "b"]),
        ("R&D in the U.S.A.", ["r&d", "in", "the", "usa"]),
        ("Web 2.0. Next", ["web", "2.0", "next"]),
        ("NGOs", ["ngo"]),
        ("co\u00adoperation", ["cooper"]),
        ("ＦＵＬＬ ﬁsh", ["full", "fish"]),
        ("café cafe\u0301 CAFÉS", ["cafe"] * 3),
        ("東京大学", ["東", "京", "大", "学"]),
        ("", []),
        ("… -- !!", []),
    ],
)
def test_words(text, expected):
    assert terms(text) == expected


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("de", "Straßen", "STRASSE"),
        ("de", "Bücher", "Buch"),
        ("fi", "kirjastoissa", "kirjasto"),
        ("fr", "SECURITE", "sécurité"),
        ("ru", "Библиотеки", "библиотека"),
        ("el", "ΒΙΒΛΙΟΘΗΚΗ", "βιβλιοθήκη"),
        ("tr", "IŞIK", "ışık"),
        ("tr", "İZMİR", "izmir"),
        ("nb", "bilene", "bil"),
    ],
)
def test_forms_of_a_word_share_a_term(language, one, other):
    assert terms(one, language) == terms(other, language)


@pytest.mark.parametrize(("language", "one", "other"), [("fi", "säde", "sade"), ("es", "año", "ano")])
def test_a_languages_own_letters_are_not_accents(language, one, other):
    assert terms(one, language) != terms(other, language)


def test_vowel_signs_stay_inside_their_word():
    assert len(terms("हिन्दी भाषा", "hi")) == 2


def test_every_snowball_language_is_stemmed_and_no_other():
    codes = [a + b for a in map(chr, range(97, 123)) for b in map(chr, range(97, 123))]
    stemmed = {stems.served_by(code) for code in codes if stems.has_stemmer(code)}
    assert len(stemmed) == len([name for name in Stemmer.algorithms() if "porter" not in name])
    assert terms("Libraries", "sw") == ["libraries"]


def test_stop_words_stay_in_the_stream_and_the_list_is_short():
    assert flagged("The women's computer system", STOP) == ["The", "s"]
    assert flagged("l'économie et le travail", STOP, "fr") == ["l", "et", "le"]


def test_capitals_and_sentences_are_flagged():
    assert flagged("WHO and NGOs, but not Who or who", CAPITALS) == ["WHO", "NGOs"]
    assert flagged("One two. Three\nfour\n\nfive U.S. law", SENTENCE) == ["One", "Three", "five"]


def test_html_leaves_only_what_a_reader_sees():
    page = "<title>Bees</title><p>H<b>one</b>y &amp; <a href='http://link/'>wax</a><script>code</script>"
    tokens = Analyzer.for_language("en", html=True).tokens(document_batch([page]))
    assert tokens.terms.take(tokens.term).to_pylist() == ["bee", "honey", "wax"]


def test_a_language_must_be_a_code():
    with pytest.raises(UsageError, match="ISO 639-1"):
        Analyzer.for_language("English")


def test_a_full_cache_changes_nothing(monkeypatch):
    monkeypatch.setattr(stems, "_REMEMBERED", 16)
    analyzer = Analyzer("en", False, True, ("unique",))
    for start in range(0, 90, 7):
        tokens = analyzer.analyze([" ".join(f"w{i}books" for i in range(start, start + 10))])
        assert tokens.terms.to_pylist() == [f"w{i}book" for i in range(start, start + 10)]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.text() | st.text("aA1.&+#'’ \n,é\u0301東ŉ\u00ad"), max_size=4))
def test_any_text_gives_the_same_tokens_alone_in_a_batch_and_stored(texts):
    analyzer = Analyzer.for_language("en")
    together = analyzer.analyze(pa.array(["padding", *texts])[1:])
    column = together.to_column()
    assert column.to_pylist() == [analyzer.analyze([text]).to_column()[0].as_py() for text in texts]
    assert Tokens.from_column(together.text, column).to_column() == column
    for i, text in enumerate(texts):
        for token in range(together.offsets[i], together.offsets[i + 1]):
            assert written(together, i, token, token) in text
