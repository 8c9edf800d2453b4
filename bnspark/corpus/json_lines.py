"""JSON Lines, ours and Annif's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from bnspark.arrays import numbers, offsets_of, whole
from bnspark.corpus import json_records
from bnspark.corpus.columns import USUAL_NAMES, Columns, MissingColumn, choose_columns
from bnspark.corpus.json_records import Integer, Path, column_paths, parse_object, value_at
from bnspark.corpus.records import Chunk
from bnspark.corpus.source import MAX_NESTING, EmptySource, InputFile, Request, Source
from bnspark.corpus.text_file import Block, TextFile, open_text
from bnspark.errors import BnsparkError

_SAMPLED = 100  # records that show the columns, unless a needed one is missing from them
_ANNIF_SUBJECT = pa.struct([("uri", pa.string()), ("label", pa.string())])


@dataclass
class JsonLines(Source):
    text: TextFile
    columns: Columns
    paths: dict[str, Path]
    schema: pa.Schema  # as the first records suggest; a block that differs is read record by record

    def max_pieces(self, parallelism: int) -> int:
        return self.text.max_pieces(parallelism, counts_lines="id" not in self.roles)

    def read(self, start: int, stop: int | None) -> Iterator[Chunk]:
        for block in self.text.blocks(start, stop):
            cells = self._all_at_once(block) or self._one_by_one(block)
            yield self.columns.chunk(self.text.file, cells, block.lines, block.record, block.rejects)

    def _all_at_once(self, block: Block) -> dict[str, pa.Array] | None:
        if not len(block.records) or not _one_shallow_object_a_line(block):
            return None
        data = block.buffer()
        try:
            table = arrow_json.read_json(
                pa.BufferReader(data),
                arrow_json.ReadOptions(use_threads=False, block_size=data.size + 1),
                arrow_json.ParseOptions(explicit_schema=self.schema, unexpected_field_behavior="ignore"),
            )
            table.validate(full=True)  # an escape can spell what is not UTF-8
        except pa.ArrowInvalid:
            return None
        if len(table) != len(block.records):
            return None
        paths = self.paths.items()
        return {name: reduce(pc.struct_field, path[1:], whole(table[path[0]])) for name, path in paths}

    def _one_by_one(self, block: Block) -> dict[str, pa.Array]:
        rows, reasons, ids = [], {}, {}
        for row, line in enumerate(block.records.to_pylist()):
            record = None
            try:
                record = parse_object(line)
                rows.append(json_records.row_of(record, self.columns, self.paths))
            except ValueError as error:
                reasons[row], ids[row] = (
                    str(error),
                    json_records.readable_id(record, self.columns, self.paths),
                )
        block.reject(reasons, ids)
        return json_records.cells_of(rows, self.columns)


def _one_shallow_object_a_line(block: Block) -> bool:
    """Arrow ignores line ends and has no limit on nesting.

    No object can run from a line that ends in } into one that starts with {, so if Arrow also finds as many
    objects as there are lines, each line has one.
    """
    lines = pc.ascii_trim_whitespace(block.records)
    if pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}")).false_count:
        return False
    openings = np.flatnonzero(np.frombuffer(block.buffer(), np.uint8) | 0x20 == ord("{"))  # "[" too
    counts = np.diff(np.searchsorted(openings, offsets_of(numbers(pc.binary_length(block.records)))))
    return not any(map(json_records.too_deep, lines.filter(counts > MAX_NESTING).to_pylist()))


def _type_of(values: list[Any], role: str) -> pa.DataType:
    value = next((value for value in values if value), [] if role == "subjects" else "")
    if isinstance(value, list) and role in ("text", "subjects"):
        objects = role == "subjects" and any(isinstance(item, dict) for item in value)
        return pa.list_(_ANNIF_SUBJECT if objects else _type_of(value, ""))
    return pa.int64() if isinstance(value, Integer) else pa.string()


def _fields(types: dict[Path, pa.DataType]) -> list[pa.Field]:
    fields = []
    for key in dict.fromkeys(path[0] for path in types):
        below = {path[1:]: kind for path, kind in types.items() if path[0] == key}
        fields.append(pa.field(key, below[()] if () in below else pa.struct(_fields(below))))
    return fields


def _objects(lines: pa.Array) -> list[dict[str, Any]]:
    records = []
    for line in lines.to_pylist():
        with suppress(ValueError):
            records.append(parse_object(line))
    return records


def _first_records(block: Block, request: Request) -> tuple[list[dict[str, Any]], Columns]:
    records = _objects(block.records[:_SAMPLED])
    with suppress(MissingColumn):
        return records, choose_columns(list(column_paths(records)), request, block.location)
    records = _objects(block.records)
    if not records:
        try:
            parse_object(block.record(0))
        except ValueError as error:
            raise BnsparkError(
                f"{block.location}, line {block.lines()[0]}: {error}. JSON Lines has one whole object on "
                f"each line, and this one starts with {block.record(0)[:40]!r}."
            ) from error
    return records, choose_columns(list(column_paths(records)), request, block.location)


def open_source(file: InputFile, request: Request) -> Source:
    text, _ = open_text(file, request)
    block = text.first_block()
    if block is None:
        return EmptySource()
    records, columns = _first_records(block, request)
    roles = frozenset(columns.by_role)
    # Writers leave out null fields, so a column can first appear far down.
    late = {role: (role,) for role in USUAL_NAMES if role != "id" and request.wants(role)}
    columns = replace(columns, by_role=late | dict(columns.by_role))
    known = column_paths(records)
    paths = {name: known.get(name, (name,)) for name in columns.names}
    types = {
        paths[name]: _type_of([value_at(record, paths[name]) for record in records], role)
        for role, names in columns.by_role.items()
        for name in names
    }
    return JsonLines(text.size, roles, text, columns, paths, pa.schema(_fields(types)), notes=text.notes)
