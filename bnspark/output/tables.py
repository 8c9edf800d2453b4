"""Draft a whole output from its parts: one file, or a folder of Parquet."""

import json
from collections.abc import Iterable, Mapping

import pyarrow as pa
from pyarrow import fs

from bnspark import __version__
from bnspark.engine import Dataset
from bnspark.output.formats import FileFormat
from bnspark.output.parts import Part, part_path, write_part, write_parts
from bnspark.store.destination import Layout

Table = tuple[Dataset[pa.RecordBatch], pa.Schema]

# Spark, pyarrow and DuckDB all pass over the two files that are not Parquet.
PARQUET_FOLDER = Layout(
    name="an output",
    files=r"_bnspark\.json|_SUCCESS|([^/]+/)?part-\d+\.parquet",
    signature=r"_bnspark\.json",
    seal="_SUCCESS",
    seal_switches=False,
)
_COPY_BYTES = 8 << 20


def draft_folder(
    tables: Mapping[str, Table], store: fs.FileSystem, draft: str, activity: str
) -> tuple[str, dict[str, int]]:
    """Write each table in the sub-folder of its name, or at the top for "". Gives the path and row counts."""
    result, counts = f"{draft}/result", {}
    for name, (rows, schema) in tables.items():
        described = rows.map(lambda batch, facts=schema.metadata: batch.replace_schema_metadata(facts))  # type: ignore[misc]
        parts = write_parts(described, store, draft, None, activity)
        if not parts:  # readers need a file to learn the columns from
            empty = pa.RecordBatch.from_pylist([], schema)
            parts = [write_part([empty], store, part_path(draft, 0, None), None)]
        folder = f"{result}/{name}".rstrip("/")
        store.create_dir(folder)
        for number, part in enumerate(parts):
            store.move(part.path, f"{folder}/part-{number:06}.parquet")
        counts[name] = sum(part.rows for part in parts)
    about = {"format": "bnspark-output", "format_version": 1, "written_by": f"bnspark {__version__}"}
    for name, content in {"_bnspark.json": json.dumps(about | {"rows": counts}), "_SUCCESS": ""}.items():
        with store.open_output_stream(f"{result}/{name}") as stream:
            stream.write(content.encode())
    return result, counts


def draft_file(
    table: Table, file_format: FileFormat, store: fs.FileSystem, draft: str, activity: str
) -> tuple[str, int]:
    """Gives the file's path and its count of rows."""
    rows, schema = table
    header, footer = file_format.packed(file_format.header(schema)), file_format.packed(file_format.footer)
    parts = write_parts(rows, store, draft, file_format, activity)
    join_parts(parts, store, f"{draft}/result", header, footer)
    return f"{draft}/result", sum(part.rows for part in parts)


def join_parts(
    parts: Iterable[Part], store: fs.FileSystem, path: str, header: bytes = b"", footer: bytes = b""
) -> None:
    """Each part is deleted once it is copied, so the disk never holds the output twice."""
    with store.open_output_stream(path, compression=None) as joined:
        joined.write(header)
        for part in parts:
            with store.open_input_stream(part.path, compression=None) as stream:
                while block := stream.read_buffer(_COPY_BYTES):
                    joined.write(block)
            store.delete_file(part.path)
        joined.write(footer)
