"""JSON Lines, CSV and both kinds of TSV."""

import gzip
import json

import pytest
from corpus_helpers import clean, in_small_pieces, json_lines, pick, read, refusal, write

from bnspark.corpus.open import open_corpus
from bnspark.errors import BnsparkError

A, B = "http://x.org/a", "http://x.org/b"
CSV = (
    f'id,text,subjects\n007,"Café society, a ""history""",<{A}> <{B}>\n1.50,"Über Straßen\nund Plätze",{B}\n'
)
ROWS = [("007", 'Café society, a "history"', [A, B]), ("1.50", "Über Straßen\nund Plätze", [B])]


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.rstrip(),
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        CSV.encode("cp1252"),
        gzip.compress(CSV.encode("utf-16")),
        CSV.replace(",", ";").replace("society;", "society,"),
        CSV.replace(",", "\t").replace("society\t", "society,"),
        CSV.replace(',"', ', "'),
        CSV.replace("id,text,subjects", " Document ID ,TEXT,Subject URIs"),
        CSV.replace("subjects\n", "subjects\n\n,,\n") + '"","",""\n \n',
        CSV.replace(f"{B}>\n", f"{B}>,,\n"),
        'sep=,\n"Export of 5 May\nText\n\n' + CSV,
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.txt"])
def test_a_table_as_people_save_it(tmp_path, content, name):
    assert clean(write(tmp_path / name, content)) == ROWS


def test_lines_may_end_in_a_lone_carriage_return(tmp_path):
    assert clean(write(tmp_path / "a.csv", "text\rone\rtwo\r"), columns="id text") == [
        ("a.csv:2", "one"),
        ("a.csv:3", "two"),
    ]


def test_broken_rows_are_rejected_and_swallow_nothing(tmp_path):
    lines = [
        b"id,text",
        b'1,"never closed',
        b'2,5" disk',
        b'3,"a',
        b'b"',
        b"4,x,y",
        b"5",
        b",no id",
        b"6,\xff",
        '7,"é ö"'.encode(),
    ]
    documents, rejected = read(write(tmp_path / "a.csv", b"\n".join(lines)))
    assert pick(documents, "id text") == [("2", '5" disk'), ("3", "a\nb"), ("7", "é ö")]
    assert pick(rejected, "line record") == [
        (2, '1,"never closed'),
        (6, "4,x,y"),
        (7, "5"),
        (8, ",no id"),
        (9, "6,\\xff"),
    ]
    for reason, part in zip(
        pick(rejected, "reason"), ["quotation", "has 3", "has 1", "no id", "--encoding"], strict=True
    ):
        assert part in reason


def test_columns_can_be_named_and_joined(tmp_path):
    path = write(tmp_path / "a.csv", "no~Title~Abstract~terms~class\n1~T~A~x, y~c\n2~~A~~\n")
    options = {
        "id_column": "no",
        "text_columns": ("title", "abstract"),
        "subjects_column": "terms",
        "label_column": "class",
    }
    rows = clean(path, columns="id text subjects label", delimiter="~", subject_separator=",", **options)
    assert rows == [("1", "T\n\nA", ["x", "y"], "c"), ("2", "A", [], None)]


@pytest.mark.parametrize(
    ("name", "content", "need", "message"),
    [
        ("a.csv", "Report\nid,title\n1,x\n", None, "no column 'text'. Its columns are: 'id', 'title'"),
        ("a.tsv", "no\ttitle\n1\tx\n", None, "Its columns are: 'no', 'title'"),
        ("a.tsv", f"title\tterms\nx\t<{A}>\n", None, "Its columns are: 'title', 'terms'"),
        ("a.tsv", f"<{A}>\tcats\n<{B}>\tdogs\n", "subjects", "like a vocabulary"),
        ("a.tsv", f"x\t<{A}>\n", "label", "has no labels"),
        ("a.tsv", "x\ny\n", "subjects", "has no subjects"),
        ("a.tsv", "<!DOCTYPE html>\n<p>Not found</p>\n", None, "is a web page"),
        ("a.csv", "text,Text \nx,y\n".replace("text", "TEXT"), None, "2 columns called 'text'"),
        ("a.csv", "id,text\n\n", None, "the corpus is empty"),
        ("a.jsonl", "\n", None, "the corpus is empty"),
        ("a.jsonl", '{"id": 1, "text": "x"}', "subjects", "Its columns are: 'id', 'text'"),
        ("a.jsonl", '{"metadata": {"title": "x"}}', None, "Its columns are: 'metadata.title'"),
        ("a.jsonl", "\n<html>Not found</html>", None, "line 2: it is not valid JSON"),
        ("a.json", '[{"text": "x"},\n{"text": }]', None, "line 2"),
        ("a.xlsx", "PK", None, "Save it as CSV"),
    ],
)
def test_mistakes_are_refused_before_reading(tmp_path, name, content, need, message):
    found = refusal(write(tmp_path / name, content), need=need)
    assert message in found
    assert name in found


def test_annif_tsv(tmp_path):
    lines = [f'"Open quote\t<{A}> {B}', "", "Text", f"a tab\tinside\t<{A}>\t<{B}>", f'"Quoted"\t"<{A}>"']
    path = write(tmp_path / "a.tsv.gz", gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    assert clean(path) == [
        ("a.tsv.gz:1", '"Open quote', [A, B]),
        ("a.tsv.gz:3", "Text", None),
        ("a.tsv.gz:4", "a tab\tinside", [A, B]),
        ("a.tsv.gz:5", "Quoted", [A]),
    ]
    assert not open_corpus([path]).has_stable_ids


def test_a_title_called_text_is_not_a_header(tmp_path):
    assert clean(write(tmp_path / "a.tsv", f"Text\t<{A}>\n"), columns="text") == ["Text"]


def test_annif_json_lines(tmp_path):
    subjects = [{"uri": A, "label": "cats"}, {"label": "dogs"}]
    record = {
        "document_id": "d",
        "text": "T",
        "metadata": {"abstract": "A", "language": "ger"},
        "subjects": subjects,
    }
    path = write(tmp_path / "a.jsonl", json_lines(record))
    rows = clean(path, columns="id text subjects language", text_columns=("text", "abstract"))
    assert rows == [("d", "T\n\nA", [A, "dogs"], "de")]


def test_numeric_json_ids_keep_their_spelling(tmp_path):
    for ids in (["1", "9007199254740993"], ["1", "1.50", "1e3", "123456789012345678901234567890"]):
        path = write(tmp_path / "a.jsonl", "".join(f'{{"id": {id}, "text": "x"}}\n' for id in ids))
        assert clean(path, columns="id") == ids


def test_a_column_may_first_appear_far_down(tmp_path):
    records = [{"id": n, "text": "x"} for n in range(500)] + [{"id": 500, "subjects": [A], "language": "FI"}]
    path = write(tmp_path / "a.jsonl", json_lines(*records))
    assert clean(path, need="subjects", columns="text subjects language")[-1] == ("", [A], "fi")


@pytest.mark.parametrize(
    ("broken", "id", "reason"),
    [
        ('{"id": "b", "text": "cut', None, "not valid JSON"),
        ('{"id": "b", "text": "x"}{"id": "c", "text": "x"}', None, "not valid JSON"),
        ("null", None, "not a JSON object"),
        ('{"text": "x"}', None, "no id"),
        ('{"id": "b", "text": {"a": 1}}', "b", "'text' is an object"),
        ('{"id": "b", "text": "\\udc00"}', "b", "surrogate"),
        ('{"id": "b", "more": ' + "[" * 200 + "]" * 200 + "}", None, "100 levels"),
        ('{"id": "b", "more": ' + '{"a":' * 100_000 + "1" + "}" * 100_001, None, "100 levels"),
    ],
    ids=range(8),
)
def test_a_broken_json_line_is_rejected(tmp_path, broken, id, reason):
    good = json_lines({"id": "a", "text": "[" * 200})
    documents, [rejected] = read(write(tmp_path / "a.jsonl", f"{good}\n{broken}\n{good}"))
    assert pick(documents, "id") == ["a", "a"]
    assert (rejected["line"], rejected["id"], rejected["record"]) == (3, id, broken)
    assert reason in rejected["reason"]


def test_json_files_of_each_kind(tmp_path):
    records = [{"id": "1", "text": "x"}, {"id": "2", "text": "y"}]
    for content in (json.dumps(records, indent=1), json_lines(*records)):
        assert clean(write(tmp_path / "a.json", content), columns="id text") == [("1", "x"), ("2", "y")]


@pytest.mark.parametrize(
    ("name", "top", "row"), [("a.jsonl", "", '{{"text": "{}"}}\n'), ("a.csv", "text\n", '"{}"\n')]
)
@pytest.mark.parametrize("parallelism", [1, 5])
def test_a_record_past_the_limit_is_rejected(tmp_path, monkeypatch, name, top, row, parallelism):
    for module in ("source", "text_file", "quoting"):
        monkeypatch.setattr(f"bnspark.corpus.{module}.MAX_RECORD_BYTES", 2000)
    texts = ["a", "b" * 1900, "c" * 50_000, "d", "e" * 9000]
    path = write(tmp_path / name, top + "".join(map(row.format, texts)).rstrip())
    with in_small_pieces():
        documents, rejected = read(path, parallelism=parallelism)
    first = 1 + bool(top)
    assert pick(documents, "id text") == [(f"{name}:{first + n}", texts[n]) for n in (0, 1, 3)]
    assert pick(rejected, "line") == [first + 2, first + 4]
    assert all("limit" in row["reason"] and len(row["record"]) == 1000 for row in rejected)


def test_a_whole_book_is_one_record(tmp_path):
    book = "All happy families, and so on.\n" * 200_000
    assert clean(write(tmp_path / "a.jsonl", json_lines({"text": book})), columns="text") == [book]
    assert clean(write(tmp_path / "a.csv", f'text\n"{book}"\n'), columns="text") == [book]


def test_a_truncated_gzip_file_fails_however_far_down(tmp_path):
    packed = gzip.compress(f"A title\t<{A}>\n".encode() * 500_000, 1)
    corpus = open_corpus([write(tmp_path / "a.tsv.gz", packed[:-100])])
    with pytest.raises(BnsparkError, match=r"a\.tsv\.gz: this gzip file is truncated"):
        list(corpus.splits(2)[-1].read())


def test_a_guessed_encoding_is_reported(tmp_path):
    [note] = open_corpus([write(tmp_path / "a.csv", CSV.encode("cp1252"))]).notes
    assert "a.csv was read as cp1252" in note


@pytest.mark.parametrize(
    ("cell", "subjects"),
    [
        (f"<{A}><{B}>", [A, B]),
        (f"{A},{B}", [A, B]),
        (f"<{A}>; <{B}>;", [A, B]),
        (f"{A} | {B}", [A, B]),
        (f"['{A}', 'Cats']", [A, "Cats"]),
        (f'["{A}","{B}"]', [A, B]),
        ("[]", []),
        ("<http://x.org/a;b> <urn:x:1>", ["http://x.org/a;b", "urn:x:1"]),
        (f"Diabetes Mellitus, Type 2; {A}\nSea cows", ["Diabetes Mellitus, Type 2", A, "Sea cows"]),
        ("Bank <Kreditinstitut>|Sea cows", ["Bank <Kreditinstitut>", "Sea cows"]),
    ],
)
def test_subjects_in_one_cell(tmp_path, cell, subjects):
    path = write(tmp_path / "a.jsonl", json_lines({"text": "x", "subjects": cell}))
    assert clean(path, columns="subjects") == [subjects]


def test_languages_become_two_letter_codes(tmp_path):
    codes = {
        "en-GB": "en",
        "eng": "en",
        "ger": "de",
        "DEU": "de",
        "Finnish": "fi",
        "smn": "smn",
        " ": None,
        "und": None,
    }
    path = write(tmp_path / "a.jsonl", json_lines(*({"text": "x", "language": code} for code in codes)))
    assert clean(path, columns="language") == list(codes.values())
