import gzip
import io

import pyarrow as pa
import pymarc
import pytest

from bnspark import __version__
from bnspark.batch.options import RunOptions
from bnspark.batch.run import Run
from bnspark.engine import LocalEngine
from bnspark.errors import UsageError

MESH, OWN = "http://id.nlm.nih.gov/mesh/D000001", "http://example.org/c?a=1&b=2"
ROWS = [
    {
        "document_id": "007",
        "results": [
            {"uri": MESH, "label": "Calcimycin", "score": 0.87654},
            {"uri": OWN, "label": "</subfield> R&D \x01é", "score": 1e-7},
        ],
    },
    {"document_id": "<none>", "results": []},
    {"document_id": "3", "results": [{"uri": MESH, "label": "Calcimycin", "score": 1.0}]},
]


def batch(text):
    result = pa.struct([("uri", text), ("label", text), ("score", pa.float32())])
    return pa.RecordBatch.from_pylist(
        ROWS, pa.schema([("document_id", pa.string()), ("results", pa.list_(result))])
    )


def written(out, rows, code=None):
    with Run("index", out, options=RunOptions(marc_code=code), engine=LocalEngine(2)) as run:
        run.write(run.engine.distribute([rows[:1], rows[1:2], rows[2:]]), rows.schema)
    content = gzip.decompress(out.read_bytes()) if out.suffix == ".gz" else out.read_bytes()
    return pymarc.parse_xml_to_array(io.BytesIO(content), strict=True)


@pytest.mark.parametrize("text", [pa.string(), pa.dictionary(pa.int32(), pa.string())])
def test_each_subject_is_a_650_with_a_linked_883(tmp_path, text):
    records = written(tmp_path / "subjects.xml", batch(text))
    assert [record["001"].data for record in records] == ["007", "<none>", "3"]
    assert [str(field) for field in records[0].get_fields("650", "883")] == [
        f"=650  \\7$81\\p$aCalcimycin$0{MESH}$2mesh",
        f"=650  \\7$82\\p$a</subfield> R&D \ufffdé$0{OWN}$2local",
        f"=883  0\\$81\\p$abnspark {__version__}$c0.8765",
        f"=883  0\\$82\\p$abnspark {__version__}$c0.0000",
    ]
    assert [field.tag for field in records[1].fields] == ["001"]
    assert (records[2]["883"]["8"], records[2]["883"]["c"]) == ("1\\p", "1.0000")


def test_the_source_code_can_be_named(tmp_path):
    records = written(tmp_path / "subjects.marcxml.gz", batch(pa.string()), "yso/fin")
    assert [field["2"] for field in records[0].get_fields("650")] == ["yso/fin", "yso/fin"]


def test_other_tables_are_refused(tmp_path):
    with pytest.raises(UsageError, match="MARCXML holds the subjects"):
        written(tmp_path / "classes.xml", pa.record_batch({"document_id": ["1"], "label": ["sport"]}))
    assert not (tmp_path / "classes.xml").exists()
