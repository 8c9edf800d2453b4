"""What a task writes: one part, under a name that no other attempt at the task uses."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
from pyarrow import fs

from bnspark.arrays import slices_of
from bnspark.engine import Dataset
from bnspark.output.columns import compacted
from bnspark.output.formats import FileFormat

_TEXT_ROWS = 4096  # encoded at once: as text, a row can take kilobytes


@dataclass(frozen=True)
class Part:
    """A task's receipt. A file that has none comes from a failed or duplicate attempt, and is never used."""

    path: str
    rows: int
    size: int


def write_parts(
    rows: Dataset[pa.RecordBatch],
    store: fs.FileSystem,
    folder: str,
    file_format: FileFormat | None = None,
    activity: str = "Writing",
) -> list[Part]:
    """Write each partition that has rows into an existing folder. The receipts come in partition order."""

    def task(number: int, batches: Iterator[pa.RecordBatch]) -> Iterator[Part]:
        filled = (batch for batch in batches if len(batch))
        if (first := next(filled, None)) is not None:
            yield write_part(
                chain([first], filled), store, part_path(folder, number, file_format), file_format
            )

    return rows.map_numbered(task).collect(activity)


def part_path(folder: str, number: int, file_format: FileFormat | None) -> str:
    return f"{folder}/part-{number:06}-{uuid.uuid4().hex}{'' if file_format else '.parquet'}"


def write_part(
    batches: Iterable[pa.RecordBatch], store: fs.FileSystem, path: str, file_format: FileFormat | None
) -> Part:
    """Write at least one batch, as Parquet if no format is given."""
    with store.open_output_stream(path, compression=None) as stream:
        if file_format is None:
            rows = _write_parquet(iter(batches), stream)
        else:
            rows = 0
            for batch in batches:
                for part in slices_of(batch, _TEXT_ROWS):
                    stream.write(file_format.packed(file_format.encode(part)))
                rows += len(batch)
        return Part(path, rows, stream.tell())


def _write_parquet(batches: Iterator[pa.RecordBatch], stream: pa.NativeFile) -> int:
    import pyarrow.parquet as pq

    batches = map(_compacted, batches)
    first = next(batches)
    schema, rows = first.schema, 0
    with pq.ParquetWriter(
        stream,
        schema,
        store_schema=False,  # so every reader takes dictionary-encoded strings as plain ones
        use_dictionary=[path for field in schema for path in _repetitive(field.name, field.type)],
        write_statistics=schema.names,  # no reader filters on those of nested columns
    ) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch if batch.schema == schema else batch.cast(schema))
            rows += len(batch)
        if schema.metadata:
            writer.add_key_value_metadata(schema.metadata)
    return rows


def _compacted(batch: pa.RecordBatch) -> pa.RecordBatch:
    columns = [compacted(column) for column in batch.columns]
    return pa.record_batch(columns, batch.schema.names, metadata=batch.schema.metadata)


def _repetitive(path: str, kind: pa.DataType) -> Iterator[str]:
    """The Parquet columns that a dictionary pays for: not scores, and not ids or texts."""
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _repetitive(f"{path}.{field.name}", field.type)
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
        yield from _repetitive(f"{path}.list.element", kind.value_type)
    elif not pa.types.is_floating(kind) and path not in ("id", "document_id", "text"):
        yield path
