import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from thesauri import EX, labels, links, named, names, write

from bnspark.errors import BnsparkError
from bnspark.thesaurus.model import ALTERNATIVE, HIDDEN, PREFERRED
from bnspark.thesaurus.options import ThesaurusOptions
from bnspark.thesaurus.read import read_in_full, read_thesaurus

ANNIF = f'<{EX}a>\tCafé crème\t007\n{EX}b\t"Big" science, etc.\n<{EX}old>\t\n'


def test_annif_tsv(tmp_path):
    reading = read_in_full(write(tmp_path, "subjects.tsv.gz", gzip.compress(ANNIF.encode())), "fr")
    assert labels(reading.thesaurus) == [("a", "Café crème", "fr", 0), ("b", '"Big" science, etc.', "fr", 0)]
    assert reading.thesaurus.concepts["notation"].to_pylist() == ["007", None]
    assert reading.deprecated.to_pylist() == [EX + "old"]


@pytest.mark.parametrize(
    "content",
    [
        ANNIF.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        ANNIF.replace("\n", "\r"),
        ANNIF.encode("utf-16"),
        ANNIF.encode("cp1252"),
        "Our subjects, 2025\t\t\n\n" + ANNIF,
        "URI\tLabel\tNotation\n" + ANNIF.replace('"Big" science, etc.', '"""Big"" science, etc."'),
        ANNIF.replace('"Big" science, etc.', '"""Big"" science, etc."'),
        ANNIF.replace('"Big" science, etc.', '"""Big"" science, etc."').replace("\t", ";"),
    ],
    ids=range(8),
)
def test_annif_tsv_as_people_save_it(tmp_path, content):
    clean = read_thesaurus(write(tmp_path, "clean.tsv", ANNIF), "fr")
    assert read_thesaurus(write(tmp_path, "saved.tsv", content), "fr") == clean


def test_annif_csv(tmp_path):
    content = f'uri,notation,label_en,label_fi\n{EX}a,1.10,"Cats, wild",kissat\n{EX}b,,,koirat\n{EX}old,,,\n'
    reading = read_in_full(write(tmp_path, "subjects.csv", content), "en")
    assert labels(reading.thesaurus) == [
        ("a", "Cats, wild", "en", 0),
        ("a", "kissat", "fi", 0),
        ("b", "koirat", "fi", 0),
    ]
    assert reading.thesaurus.concepts["notation"].to_pylist() == ["1.10", None]
    assert reading.deprecated.to_pylist() == [EX + "old"]


def test_the_spreadsheet_form(tmp_path):
    content = """
ID,Preferred label,Label (fi),Synonyms,Hidden,BT,Narrower,Related,Collection,Replaced by,Deprecated,Note
01,Health,terveys,Wellness; t(9;22),helth,,03,,Core,,no,x
02,"Diseases, rare",,"One; two|Three",,health,,03,Core|Extra,,,
03,Care,,"Nursing
Cure",,,,,,,,
04,Rare care,,,,"Diseases, rare; Care; Typo",,"01, 02",,,,
05,Old care,,,,,,,,Care,,
06,Gone,,,,,,,,,Yes,
"""
    reading = read_in_full(write(tmp_path, "sheet.csv", content), "en")
    thesaurus = reading.thesaurus
    assert names(thesaurus) == ["01", "02", "03", "04"]
    synonyms = [(name, text) for name, text, _, kind in labels(thesaurus) if kind == ALTERNATIVE]
    assert synonyms == [
        *[("01", "Wellness"), ("01", "t(9;22)"), ("02", "One; two"), ("02", "Three")],
        *[("03", "Cure"), ("03", "Nursing")],
    ]
    assert {("01", "helth", "en", HIDDEN), ("01", "terveys", "fi", PREFERRED)} <= set(labels(thesaurus))
    assert links(thesaurus) == [("02", "01"), ("03", "01"), ("04", "02"), ("04", "03")]
    assert [link for link in links(thesaurus, "related") if link[0] < link[1]] == [
        ("01", "04"),
        ("02", "03"),
        ("02", "04"),
    ]
    assert named(thesaurus, "groups") == [("Core", "01"), ("Core", "02"), ("Extra", "02")]
    assert named(thesaurus, "replaced") == [("05", "03")]
    assert reading.dangling["value"].to_pylist() == ["Typo"]
    assert [column.split()[0] for column in reading.unread_columns] == ["'Note'"]


_LABEL = st.lists(st.text("abÄé中\",;'", min_size=1, max_size=4), min_size=1, max_size=3).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(_LABEL, st.sets(_LABEL, max_size=2)), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.permutations(range(4)),
    st.booleans(),
)
def test_any_dialect_gives_back_what_was_typed(
    tmp_path_factory, typed, delimiter, codec, end, quoting, order, title
):
    rows = [["URI", " Label ", "synonyms", "Broader"]]
    for n, (label, synonyms) in enumerate(typed):
        rows += [[f"0{n}", label, "|".join(synonyms) + "|", f"0{n - 1}" if n else ""], [""] * 4]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=end, quoting=quoting)
    writer.writerows([["Our thesaurus, draft 2"], []] * title + [[row[i] for i in order] for row in rows])
    thesaurus = read_thesaurus(
        write(tmp_path_factory.mktemp("sheet"), "t.csv", text.getvalue().encode(codec)), "en"
    )
    expected = {(f"0{n}", label, "en", PREFERRED) for n, (label, _) in enumerate(typed)}
    expected |= {
        (f"0{n}", s, "en", ALTERNATIVE) for n, (label, more) in enumerate(typed) for s in more - {label}
    }
    assert set(labels(thesaurus)) == expected
    assert links(thesaurus) == [(f"0{n}", f"0{n - 1}") for n in range(1, len(typed))]


@pytest.mark.parametrize(
    ("label", "language", "codec"),
    [("Café crème brûlée", "en", "cp1252"), ("Łódź", "pl", "cp1250"), ("Кошки", "ru", "cp1251")],
)
def test_the_language_settles_a_windows_encoding(tmp_path, label, language, codec):
    path = write(tmp_path, "t.tsv", f"<{EX}a>\t{label}\n".encode(codec))
    assert labels(read_thesaurus(path, language)) == [("a", label, language, PREFERRED)]


def test_encoding_and_delimiter_can_be_named(tmp_path):
    path = write(tmp_path, "t.csv", "id~label\n1~Łódź\n".encode("iso-8859-2"))
    options = ThesaurusOptions(thesaurus_encoding="iso-8859-2", thesaurus_delimiter="~")
    assert labels(read_thesaurus(path, "pl", options)) == [("1", "Łódź", "pl", PREFERRED)]


BAD = {
    "no-uri.csv": ("code,label\nx,Cats\n", "no column named uri. Line 1 has: 'code', 'label'"),
    "no-label.csv": (f"Title\nuri,name\n{EX}a,Cats\n", "no column named label. Line 2 has: 'uri', 'name'"),
    "foreign.tsv": (f"Nummer\tBegriff\tSynonyme\n{EX}a\tKatze\tMieze\n", "Line 1 has: 'Nummer', 'Begriff'"),
    "corpus.tsv": (f"A text on cats\t<{EX}a>\n", "no column named uri"),
    "header.csv": ("uri,label\n", "no rows below the header"),
    "comma.csv": ("uri,label\na,Cats\nb,Dogs, wild\n", "line 3 has more cells"),
    "blank.csv": ("uri,label\n,Cats\n", "line 2: uri is empty"),
    "quote.csv": ('uri,label\na,"Cats\nb,Dogs\n', "line 2: a quotation mark"),
    "flag.csv": ("uri,label,deprecated\na,Cats,maybe\n", "line 2: deprecated must be yes, no or empty"),
    "twins.csv": (
        "uri,label,broader\na,Bank,\nb,Bank,\nc,Loan,Bank\n",
        "line 4: 'Bank' is the label of a and b",
    ),
    "spaces.tsv": (f"<{EX}a>\tCats\n<{EX}b> Dogs\n", "line 2: expected a URI, a label"),
    "wide.tsv": (f"<{EX}a>\tCats\t1\tFelines\n", "line 1: expected a URI, a label"),
    "bytes.tsv": (f"<{EX}a>\tÄäkköset\n<{EX}b>\t".encode() + b"\xff\n", "line 2: .*--thesaurus-encoding"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_tables_get_one_message_that_names_the_cause(tmp_path, name):
    content, message = BAD[name]
    with pytest.raises(BnsparkError, match=message) as caught:
        read_thesaurus(write(tmp_path, name, content), "en")
    assert name in str(caught.value)
