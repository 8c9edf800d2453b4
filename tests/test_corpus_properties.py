"""Seeded property tests: what was written is read, and no result depends on how a file is split."""

import csv
import gzip
import io
import json

import pyarrow as pa
import pytest
from corpus_helpers import clean, in_small_pieces, pick, read, write
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from bnspark.corpus.values import as_subjects

seeded = settings(max_examples=60, derandomize=True, database=None, deadline=None)

texts = st.text(st.sampled_from([*"ab ,;|\"'\\\n\t{}[]<>", "é", "語", "😀", "\u2028"]), max_size=20)
uris = st.lists(st.integers(0, 99).map("http://x.org/{}".format), max_size=3)
corpora = st.lists(st.tuples(texts.map(lambda text: text.lstrip(" ")), uris), min_size=1, max_size=15).map(
    lambda rows: [(f"{number:03}", text, subjects) for number, (text, subjects) in enumerate(rows)]
)
packings = st.tuples(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from([bytes, gzip.compress])
)
pieces = st.tuples(st.integers(1, 7), st.integers(8, 300))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def read_back(path, content, packing, piece):
    encoding, pack = packing
    with in_small_pieces(piece[1]):
        return clean(write(path, pack(content.encode(encoding))), parallelism=piece[0])


@seeded
@given(corpora, packings, pieces, st.booleans())
def test_json_lines_round_trip(folder, rows, packing, piece, escaped):
    records = [{"id": id, "text": text, "subjects": subjects} for id, text, subjects in rows]
    content = "\n".join(json.dumps(record, ensure_ascii=escaped) for record in records)
    assert read_back(folder / "a.jsonl", content, packing, piece) == rows


@seeded
@given(corpora, packings, pieces, st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_csv_round_trip(folder, rows, packing, piece, delimiter, end, quote_all):
    content = io.StringIO()
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    writer = csv.writer(content, delimiter=delimiter, lineterminator=end, quoting=quoting)
    writer.writerows([("id", "text", "subjects"), *((id, text, " ".join(uris)) for id, text, uris in rows)])
    assert read_back(folder / "a.csv", content.getvalue(), packing, piece) == rows


@seeded
@given(corpora, packings, pieces)
def test_annif_tsv_round_trip(folder, rows, packing, piece):
    rows = [
        (f"a.tsv:{line}", "a" + text.replace("\n", " ") + "z", [*subjects, "urn:x:1"])
        for line, (_, text, subjects) in enumerate(rows, 1)
    ]
    content = "".join(f"{text}\t<{'> <'.join(subjects)}>\n" for _, text, subjects in rows)
    assert read_back(folder / "a.tsv", content, packing, piece) == rows


@seeded
@given(corpora, st.integers(1, 20), st.integers(1, 7))
def test_parquet_round_trip(folder, rows, group_rows, parallelism):
    table = pa.table(dict(zip(["id", "text", "subjects"], zip(*rows, strict=True), strict=True)))
    parquet.write_table(table, folder / "a.parquet", row_group_size=group_rows)
    with in_small_pieces():
        assert clean(folder / "a.parquet", parallelism=parallelism) == rows


def same_in_pieces(path, piece, **options):
    whole = read(path, encoding="utf-8", **options)
    with in_small_pieces(piece[1]):
        assert read(path, encoding="utf-8", parallelism=piece[0], **options) == whole
    return whole


json_values = st.sampled_from(
    [
        '"a"',
        '" "',
        "1",
        "-2",
        "1.0",
        "null",
        "true",
        "[]",
        '["a", null]',
        "[1]",
        '[{"uri": "u"}, null]',
        "{}",
        '"a;b"',
        "NaN",
    ]
)
json_objects = st.dictionaries(st.sampled_from(["id", "text", "subjects", "label", "x"]), json_values).map(
    lambda record: ("{" + ", ".join(f'"{key}": {value}' for key, value in record.items()) + "}").encode()
)
json_scraps = st.sampled_from([b"{", b"}", b'{"x":', b"{}{}", b"\xff", b"", b" ", b"[1]"])


@settings(seeded, max_examples=150)
@given(st.lists(json_objects | json_scraps, max_size=10), pieces, st.sampled_from(["1", '"1"']))
def test_every_json_line_is_a_document_or_rejected(folder, lines, piece, first_id):
    lines = [b'{"id": %s, "text": "x"}' % first_id.encode(), *lines]
    documents, rejected = same_in_pieces(write(folder / "b.jsonl", b"\n".join(lines)), piece)
    assert len(documents) + len(rejected) == sum(bool(line.strip()) for line in lines)
    for line, record in pick(rejected, "line record"):
        assert record == lines[line - 1].decode(errors="backslashreplace")


@settings(seeded, max_examples=300)
@given(
    st.lists(st.sampled_from([b"q", b"q,q\n", b",", b'"', b'""', b"\n", b"\r", b" ", b"\xff"]), max_size=30),
    pieces,
)
def test_no_byte_of_a_damaged_csv_file_vanishes(folder, scraps, piece):
    content = b"text,label\nq,q\nq,q\n" + b"".join(scraps)
    documents, rejected = same_in_pieces(write(folder / "b.csv", content), piece)
    kept = [text + (label or "") for text, label in pick(documents, "text label")] + pick(rejected, "record")
    assert "".join(kept).count("q") == content.count(b"q")


words = [
    "<http://x/a>",
    "<urn:a;b>",
    "http://x/b",
    "cats",
    " ",
    " ",
    ";",
    "|",
    ",",
    "\t",
    "<",
    ">",
    "\f",
    "\u00a0",
]


@settings(seeded, max_examples=400)
@given(st.lists(st.sampled_from(words), max_size=5).map("".join))
def test_a_cell_of_subjects_means_the_same_beside_any_other(cell):
    alone, beside = (as_subjects(pa.array([cell, *others]))[0].as_py() for others in ([], ["a, b; <urn:c>"]))
    assert alone == beside
