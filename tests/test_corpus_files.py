"""Parquet, folders, globs, and the sharing of files among tasks."""

import gzip
import json
import uuid

import pyarrow as pa
import pytest
from corpus_helpers import clean, json_lines, pick, read, refusal, write
from pyarrow import parquet

from bnspark.corpus.open import open_corpus
from bnspark.corpus.records import BATCH_BYTES, BATCH_ROWS
from bnspark.text.analyzer import Analyzer

A, B = "http://x.org/a", "http://x.org/b"


def write_parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), path)
    return path


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([7, 2**60], ["7", str(2**60)]),
        ([991234567890123.0, 1.5], ["991234567890123", "1.5"]),
        (pa.array(["007", "b"]).dictionary_encode(), ["007", "b"]),
        (
            pa.array([uuid.UUID(int=n).bytes for n in (1, 2)], pa.uuid()),
            [str(uuid.UUID(int=n)) for n in (1, 2)],
        ),
    ],
)
def test_parquet_ids_of_any_type(tmp_path, ids, expected):
    path = write_parquet(tmp_path / "a.parquet", ID=ids, text=["x", None])
    assert clean(path, columns="id text") == list(zip(expected, ["x", ""], strict=True))


def test_nested_parquet_columns(tmp_path):
    path = write_parquet(
        tmp_path / "a.parquet",
        metadata=[{"title": "T", "year": 1999}],
        pages=[["one", "two"]],
        subjects=[[{"uri": A, "label": "cats"}, {"uri": None, "label": "dogs"}]],
    )
    assert clean(path, text_columns=("title", "pages")) == [("a.parquet:1", "T\n\none\n\ntwo", [A, "dogs"])]
    assert "cannot be the id" in refusal(path, text_columns=("title",), id_column="pages")


def test_broken_parquet_rows_are_rejected(tmp_path):
    path = write_parquet(tmp_path / "a.parquet", id=["1", None, "3", "4"], text=[b"a", b"b", b"\xff", b"d"])
    documents, rejected = read(path)
    assert pick(documents, "id text") == [("1", "a"), ("4", "d")]
    assert pick(rejected, "line id reason") == [
        (2, None, "it has no id"),
        (3, "3", "its 'text' is not UTF-8"),
    ]
    assert "not Parquet, or is damaged" in refusal(write(path, path.read_bytes()[:-20]))


def test_a_folder_as_spark_writes_it(tmp_path):
    write_parquet(tmp_path / "label=a%2Fb/part-0.snappy.parquet", id=["1"], text=["x"])
    write_parquet(tmp_path / "label=c/part-0", id=["2"], text=["y"])
    for name in ("_SUCCESS", "label=c/.part-0.crc", "_temporary/0/part-1.parquet", "README.md"):
        write(tmp_path / name, "clutter")
    assert clean(tmp_path, need="label", columns="id label") == [("1", "a/b"), ("2", "c")]
    write(tmp_path / "_delta_log/0.json", "{}")
    assert "Delta table" in refusal(tmp_path)


def test_only_what_the_job_needs_is_read(tmp_path):
    path = write_parquet(tmp_path / "a.parquet", text=["x"], subjects=[[A]], label=["c"])
    assert clean(path, need=None, columns="subjects label") == [(None, None)]
    assert clean(path, need="label", columns="subjects label") == [(None, "c")]


def test_an_annif_folder(tmp_path):
    files = {
        "_a.txt": "Café society and its history\r\n".encode("cp1252"),
        "_a.tsv": f"<{A}>\tcats\r\n\r\n{B}\r\n",
        "_a.key": "ignored",
        "_a.pdf": "%PDF-1.4",
        "_a.annif": "an earlier result",
        "b.txt": "",
        "b.KEY": "Sea cows\n",
        "c.txt": "No\rsubjects",
        "d.json": json.dumps({"text": "In JSON", "subjects": [{"uri": B}]}, indent=1),
        "e.json": '{"text": "cut',
        "f.json": '{"text": "None here"}',
        "g.pdf": "%PDF-1.4",
        "lost.tsv": f"<{A}>\tcats\n",
    }
    for name, content in files.items():
        write(tmp_path / name, content)
    documents, rejected = read(tmp_path, need="subjects")
    assert pick(documents, "id text subjects") == [
        ("_a.txt", "Café society and its history\n", [A, B]),
        ("b.txt", "", ["Sea cows"]),
        ("c.txt", "No\nsubjects", None),
        ("d.json", "In JSON", [B]),
        ("f.json", "None here", None),
    ]
    assert pick(rejected, "id") == ["e.json", "g.pdf"]
    corpus = open_corpus([tmp_path])
    assert corpus.has_stable_ids
    assert corpus.notes == ["Files that were not read as documents: 2, such as _a.pdf, lost.tsv."]
    assert clean(tmp_path / "*.txt") == pick(documents[:3], "id text subjects")
    assert "no document has subjects" in refusal(tmp_path / "c.txt", need="subjects")


def test_a_folder_per_category(tmp_path):
    for name in ("sci.space/1", "sci.space/old/2", "rec.autos/1"):
        write(tmp_path / name, "A post")
    expected = [("rec.autos/1", "rec.autos"), ("sci.space/1", "sci.space"), ("sci.space/old/2", "sci.space")]
    assert clean(tmp_path, need="label", columns="id label") == expected
    assert clean(tmp_path / "*", need="label", columns="id label") == expected
    assert clean(tmp_path / "rec.autos", tmp_path / "sci.space", need="label", columns="id label") == expected


def test_stray_bytes_do_not_make_a_document_binary(tmp_path):
    post = "A post from an old archive, with a long enough line of text.\n" * 5
    write(tmp_path / "1", post.encode() + b"\xff\n")
    write(tmp_path / "2", post.encode() + bytes(4096))
    write(tmp_path / "3", bytes(range(256)) * 4)
    documents, rejected = read(tmp_path, analyzer=Analyzer.for_language("en"))
    assert [text[: len(post)] for text in pick(documents, "text")] == [post, post]
    assert pick(rejected, "id reason") == [("3", "it is not text")]


def test_markup_is_stripped_once(tmp_path):
    page = "<script>x()</script><p>Fish &amp; chips</p>"
    path = write(tmp_path / "a.html", page)
    assert clean(path, columns="text", analyzer=Analyzer.for_language("en")) == ["Fish & chips"]
    assert clean(path, columns="text", analyzer=Analyzer.for_language("en", html=True)) == [page]


def test_several_inputs_keep_their_order_and_distinct_ids(tmp_path):
    for folder in ("b", "a [1]/deep"):
        write(tmp_path / folder / "x.tsv", f"{folder}\t<{A}>\n")
    rows = clean(tmp_path / "b", tmp_path / "a [1]/deep/x.tsv", tmp_path / "b/x.tsv", columns="id")
    assert rows == ["b/x.tsv:1", "a [1]/deep/x.tsv:1"]
    assert clean(tmp_path / "**/*.tsv", columns="text") == ["a [1]/deep", "b"]
    assert clean(tmp_path.as_uri(), columns="text") == ["a [1]/deep", "b"]
    assert "no file matches" in refusal(tmp_path / "*.csv")
    assert "no such file or folder" in refusal(tmp_path / "c")


def test_the_format_can_be_named(tmp_path):
    path = write(tmp_path / "titles.txt", "One\nTwo\n")
    assert clean(path, columns="text") == ["One\nTwo\n"]
    assert clean(path, columns="text", input_format="annif-tsv") == ["One", "Two"]


def batches_by_split(path, parallelism):
    return [[chunk.documents for chunk in split.read()] for split in open_corpus([path]).splits(parallelism)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.csv", "a.parquet"])
def test_one_large_file_is_shared_evenly(tmp_path, name):
    ids = [f"{number:06}" for number in range(120_000)]
    texts = [f"The title of the record that has the number {id} in our catalogue" for id in ids]
    if name == "a.parquet":
        write_parquet(tmp_path / name, id=ids, text=texts)
    else:
        row, top = ("{},{}\n", "id,text\n") if name == "a.csv" else ('{{"id":"{}","text":"{}"}}\n', "")
        content = (top + "".join(map(row.format, ids, texts))).encode()
        write(tmp_path / name, gzip.compress(content, 1) if name.endswith("gz") else content)
    splits = batches_by_split(tmp_path / name, 4)
    assert [sum(map(len, batches)) for batches in splits] == pytest.approx([30_000] * 4, rel=0.01)
    assert max(len(batch) for batches in splits for batch in batches) <= BATCH_ROWS
    assert [id for batches in splits for batch in batches for id in batch["id"].to_pylist()] == ids


def test_small_files_are_packed_into_one_batch(tmp_path):
    for number in range(200):
        write(tmp_path / f"{number}.jsonl", json_lines({"id": number, "text": "x"}))
    [[batch]] = batches_by_split(tmp_path, 8)
    assert len(batch) == 200


def test_batches_of_long_texts_stay_small(tmp_path):
    write_parquet(tmp_path / "a.parquet", text=["word " * 100_000] * 40)
    [batches] = batches_by_split(tmp_path, 1)
    assert sum(map(len, batches)) == 40
    assert max(map(len, batches)) * 500_000 <= BATCH_BYTES
