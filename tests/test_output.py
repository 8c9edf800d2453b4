import csv
import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import fs

from bnspark.batch.run import Run
from bnspark.engine import LocalEngine
from bnspark.errors import UsageError
from bnspark.output.csv import csv_header, csv_rows
from bnspark.output.jsonl import json_lines
from bnspark.output.tables import draft_folder


def suggestions(string):
    explanation = pa.struct([("words", pa.list_(pa.string())), ("partial", pa.bool_())])
    fields = {"uri": string, "notation": string, "score": pa.float32(), "explanation": explanation}
    return pa.schema({"document_id": pa.string(), "results": pa.list_(pa.struct(fields))})


PLAIN, ENCODED = suggestions(pa.string()), suggestions(pa.dictionary(pa.int32(), pa.string()))
WHY = {"words": ["a", "b"], "partial": False}
ROWS = [
    {
        "document_id": "007",
        "results": [
            {"uri": "u:1", "notation": None, "score": 0.5, "explanation": WHY},
            {"uri": 'u:"ö"', "notation": "1,2", "score": 0.25, "explanation": None},
        ],
    },
    {"document_id": "none", "results": []},
    {"document_id": "last", "results": [{"uri": "u:3", "notation": None, "score": 1.0, "explanation": WHY}]},
]


def write(out, rows=ROWS, schema=ENCODED):
    """One partition for each row, and an empty one."""
    batch = pa.RecordBatch.from_pylist(rows, schema)
    with Run("index", out) as run:
        return run.write(run.engine.distribute([batch[i : i + 1] for i in range(len(rows) + 1)]), schema)


def table_of(rows):
    batch = pa.RecordBatch.from_pylist(rows)
    return list(
        csv.reader((csv_header(batch.schema) + csv_rows(batch).to_pybytes()).decode().splitlines(True))
    )


def test_parquet_has_plain_strings_in_input_order(tmp_path):
    assert write(tmp_path / "out") == 3
    assert pq.read_table(tmp_path / "out").equals(pa.Table.from_pylist(ROWS, PLAIN))


def test_spark_opens_the_folder(tmp_path, spark):
    write(tmp_path / "out")
    rows = spark.read.parquet(str(tmp_path / "out")).orderBy("document_id").collect()
    assert [row.asDict(recursive=True) for row in rows] == [ROWS[0], ROWS[2], ROWS[1]]


def test_a_null_inside_a_dictionary_is_written(tmp_path):
    column = pa.DictionaryArray.from_arrays([2, 1, None, 2], ["unused", None, "x"])
    batch = pa.record_batch({"notation": column})
    with Run("index", tmp_path / "out") as run:
        run.write(run.engine.distribute([batch]), batch.schema)
    assert pq.read_table(tmp_path / "out")["notation"].to_pylist() == ["x", None, None, "x"]


@pytest.mark.parametrize("rows", [ROWS, []])
def test_parquet_keeps_columns_and_metadata_even_without_rows(tmp_path, rows):
    write(tmp_path / "out", rows, ENCODED.with_metadata({"analyzer": "en"}))
    parts = list((tmp_path / "out").glob("*.parquet"))
    assert len(parts) == max(len(rows), 1)
    for schema in map(pq.read_schema, parts):
        assert (schema, schema.metadata) == (PLAIN, {b"analyzer": b"en"})


@pytest.mark.parametrize(("name", "opener"), [("out.jsonl", open), ("OUT.JSONL.GZ", gzip.open)])
def test_json_lines(tmp_path, name, opener):
    write(tmp_path / name)
    with opener(tmp_path / name, "rt", encoding="utf-8") as lines:
        assert list(map(json.loads, lines)) == ROWS


def test_csv_is_long_and_keeps_documents_without_suggestions(tmp_path):
    write(tmp_path / "out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["document_id", "uri", "notation", "score", "explanation"],
            ["007", "u:1", "", "0.5", '{"words":["a","b"],"partial":false}'],
            ["007", 'u:"ö"', "1,2", "0.25", ""],
            ["none", "", "", "", ""],
            ["last", "u:3", "", "1", '{"words":["a","b"],"partial":false}'],
        ]


def test_csv_tells_two_lists_apart():
    rows = [
        {"id": "a", "added": [{"uri": "1"}], "removed": [{"uri": "2"}, {"uri": "3"}]},
        {"id": "b", "added": [], "removed": []},
        {"id": "c", "added": [{"uri": "4"}], "removed": []},
    ]
    lines = ["id,change,uri", "a,added,1", "a,removed,2", "a,removed,3", "b,,", "c,added,4"]
    assert table_of(rows) == [line.split(",") for line in lines]


def test_csv_keeps_columns_of_the_same_name_apart():
    rows = [{"label": "a", "alternatives": [{"label": "b"}]}]
    assert table_of(rows) == [["label", "alternatives_label"], ["a", "b"]]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\r=1", "  =1", "\xa0=1", "＝1"])
def test_no_csv_cell_runs_as_a_formula(text):
    rows = [{"id": text, "results": [{"label": text, "score": -1.5, "safe": "a=b\n=c"}]}]
    assert table_of(rows)[1] == [f"'{text}", f"'{text}", "-1.5", "a=b\n=c"]


texts = st.text(st.sampled_from('\\"\n\r\x00\x1f\x85\u2028u0ä😀')) | st.text()
results = st.fixed_dictionaries(
    {
        "uri": texts,
        "notation": st.none() | texts,
        "score": st.none() | st.floats(width=32, allow_nan=False, allow_infinity=False),
        "explanation": st.none()
        | st.fixed_dictionaries({"words": st.none() | st.lists(texts, max_size=2), "partial": st.booleans()}),
    }
)
documents = st.fixed_dictionaries(
    {"document_id": texts, "results": st.none() | st.lists(results, max_size=3)}
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(documents, min_size=1, max_size=5), st.sampled_from([PLAIN, ENCODED]))
def test_json_round_trips_any_slice(rows, schema):
    lines = json_lines(pa.RecordBatch.from_pylist(rows, schema)[1:]).to_pybytes().decode().splitlines()
    read = [json.loads(line, parse_int=str) for line in lines]
    for result in (result for row in read for result in row["results"] or []):
        result["score"] = result["score"] if result["score"] is None else float(result["score"])
    assert pa.Table.from_pylist(read, PLAIN).equals(pa.Table.from_pylist(rows[1:], PLAIN))


def test_json_has_no_nan():
    batch = pa.record_batch({"x": [float("nan"), float("inf"), 0.1]})
    assert json_lines(batch).to_pybytes() == b'{"x":null}\n{"x":null}\n{"x":0.1}\n'


def test_tables_go_to_sub_folders(tmp_path):
    terms, pairs = pa.record_batch({"term": ["a", "b"]}), pa.record_batch({"count": [3]})
    with Run("counts", tmp_path / "out", writes="parquet") as run:
        tables = {"terms": terms, "pairs": pairs}
        written = run.write_tables(
            {name: (run.engine.distribute([b]), b.schema) for name, b in tables.items()}
        )
    assert written == {"terms": 2, "pairs": 1}
    assert {name: pq.read_table(tmp_path / "out" / name).to_batches()[0] for name in tables} == tables


def test_only_the_parts_that_have_receipts_are_published(tmp_path, monkeypatch):
    batch = pa.RecordBatch.from_pylist(ROWS, PLAIN)
    rows = LocalEngine().distribute([batch, batch])
    collect = type(rows).collect
    monkeypatch.setattr(type(rows), "collect", lambda self, _: collect(self) and collect(self))
    folder, counts = draft_folder({"": (rows, PLAIN)}, fs.LocalFileSystem(), str(tmp_path), "Writing")
    assert len(list(tmp_path.rglob("*.parquet"))) == 4
    assert (pq.read_table(folder).to_pylist(), counts) == (ROWS * 2, {"": 6})


@pytest.mark.parametrize("name", ["out.xlsx", "out.json", "out.tsv"])
def test_a_name_that_promises_another_format_is_refused(tmp_path, name):
    with pytest.raises(UsageError, match="does not write this format"):
        write(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_shared_label_is_still_stored_once(tmp_path):
    labels = pa.DictionaryArray.from_arrays([0, 1, 2] * 1000, ["mercury " * 50, "venus", "mercury " * 50])
    batch = pa.record_batch({"label": labels})
    with Run("index", tmp_path / "out") as run:
        run.write(run.engine.distribute([batch]), batch.schema)
    (part,) = (tmp_path / "out").glob("*.parquet")
    assert pq.read_table(part)["label"].to_pylist() == labels.to_pylist()
    assert pq.read_metadata(part).row_group(0).total_byte_size < 5000
