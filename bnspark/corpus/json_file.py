"""A .json file: one document as in Annif's folders, an array of them, or JSON Lines as Spark names it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bnspark.corpus import json_lines, json_records
from bnspark.corpus.columns import Columns, MissingColumn, choose_columns
from bnspark.corpus.documents import whole_text
from bnspark.corpus.json_records import Path, column_paths
from bnspark.corpus.records import Chunk, document_batch
from bnspark.corpus.source import SHOWN_BYTES, EmptySource, InputFile, Reject, Request, Source, chunk_of
from bnspark.corpus.text_file import open_text
from bnspark.errors import BnsparkError


@dataclass
class JsonFile(Source):
    file: InputFile
    request: Request
    columns: Columns
    paths: dict[str, Path]

    def read(self, start: int, stop: int | None) -> Iterator[Chunk]:
        content = json_records.parse(whole_text(self.file.location, self.request))
        records = content if isinstance(content, list) else [content]
        rows, kept, rejects = [], [], []
        for number, record in enumerate(records):
            try:
                rows.append(json_records.row_of(json_records.as_object(record), self.columns, self.paths))
                kept.append(number)
            except ValueError as error:
                id = json_records.readable_id(record, self.columns, self.paths)
                rejects.append(Reject(self.file.location, number + 1, id, str(error), json.dumps(record)))
        cells, columns = json_records.cells_of(rows, self.columns), self.columns
        if isinstance(content, dict) and "id" not in columns.by_role:
            cells[""] = pa.array([self.file.name] * len(rows), pa.string())
            columns = replace(columns, by_role={**columns.by_role, "id": ("",)})
        lines = np.array(kept, np.int64) + 1
        yield columns.chunk(
            self.file, cells, lambda: lines, lambda row: json.dumps(records[kept[row]]), rejects
        )


@dataclass
class BrokenDocument(Source):
    reject: Reject

    def read(self, start: int, stop: int | None) -> Iterator[Chunk]:
        yield chunk_of(document_batch([]), [self.reject])


def _is_json_lines(sample: bytes) -> bool:
    lines = [line for line in sample.split(b"\n", 50)[:50] if line.strip()]
    return sum(line.startswith(b"{") for line in lines) > 1 and not sample.lstrip().startswith(b"[")


def _array(file: InputFile, request: Request) -> list[Any]:
    try:
        return list(json_records.parse(whole_text(file.location, request)))
    except ValueError as error:
        raise BnsparkError(
            f"{file.location} cannot be read as one JSON array: {error}. JSON Lines has no limit on size, "
            "and survives a broken record."
        ) from error


def open_source(file: InputFile, request: Request) -> Source:
    text, sample = open_text(file, request)
    if not text.size:
        return EmptySource()
    if _is_json_lines(sample):
        return json_lines.open_source(file, request)
    named = frozenset[str]()
    if sample.lstrip().startswith(b"["):
        records = [record for record in _array(file, request) if isinstance(record, dict)]
        if not records and sample.strip(b"[] \t\r\n") == b"":
            return EmptySource()
    else:
        named = frozenset({"id"})
        try:
            records = [json_records.parse_object(whole_text(file.location, request))]
        except ValueError as error:
            start = sample[:SHOWN_BYTES].decode(errors="backslashreplace")
            return BrokenDocument(text.size, named, Reject(file.location, 1, file.name, str(error), start))
    paths = column_paths(records)
    columns = None
    with suppress(MissingColumn):
        columns = choose_columns(list(paths), request, file.location)
    # One document of a folder may lack subjects, as one line of a file may.
    columns = columns or choose_columns(
        list(paths), replace(request, need=None) if named else request, file.location
    )
    used = {name: paths[name] for name in columns.names}
    roles = named | set(columns.by_role)
    return JsonFile(text.size, roles, file, request, columns, used, notes=text.notes)
