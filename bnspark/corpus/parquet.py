"""Parquet, token Parquet included."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from bnspark.arrays import numbers, offsets_of
from bnspark.corpus.columns import Columns, choose_columns
from bnspark.corpus.options import CorpusOptions
from bnspark.corpus.records import BATCH_BYTES, BATCH_ROWS, Chunk
from bnspark.corpus.source import (
    MAX_RECORD_BYTES,
    SHOWN_BYTES,
    TOO_LONG,
    InputFile,
    Reject,
    Request,
    Source,
    rereading_pieces,
)
from bnspark.corpus.text_file import invalid_rows
from bnspark.corpus.tokens import stored_roles
from bnspark.corpus.values import as_names
from bnspark.errors import BnsparkError
from bnspark.store.decoding import open_file

_LEAST_ROW_BYTES = 64  # a row is work even when a dictionary stores it in a few bits


@contextmanager
def _opened(location: str) -> Iterator[parquet.ParquetFile]:
    with open_file(location) as stream:
        try:
            # Without a buffer size, a whole column of a row group is read at once.
            yield parquet.ParquetFile(
                stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
        except (pa.ArrowException, OSError) as error:
            raise BnsparkError(f"{location} is not Parquet, or is damaged ({error}).") from error


@dataclass
class Parquet(Source):
    file: InputFile
    columns: Columns
    paths: dict[str, tuple[str, ...]]
    partition: dict[str, str | None]  # columns that Spark keeps in folder names, such as label=sport
    rows: int
    row_groups: int

    def max_pieces(self, parallelism: int) -> int:
        return self.row_groups * rereading_pieces(parallelism, 32)

    def read(self, start: int, stop: int | None) -> Iterator[Chunk]:
        first = start * self.rows // self.size
        last = self.rows if stop is None else stop * self.rows // self.size
        with _opened(self.file.location) as file:
            starts = offsets_of(
                np.array([file.metadata.row_group(i).num_rows for i in range(self.row_groups)])
            )
            for group in np.flatnonzero((starts[:-1] < last) & (starts[1:] > first)).tolist():
                row = int(starts[group])
                for batch in self._batches(file, group):
                    low, high = max(first, row), min(last, row + len(batch))
                    if low < high:
                        yield self._chunk(batch[low - row : high - row], np.arange(low, high) + 1)
                    row += len(batch)
                    if row >= last:
                        return

    def _batches(self, file: parquet.ParquetFile, group: int) -> Iterator[pa.RecordBatch]:
        names = [".".join(path) for path in self.paths.values()]
        facts = file.metadata.row_group(group)
        rows = facts.num_rows * BATCH_BYTES // _weight(facts, names) if facts.num_rows else 1
        # The weight is of encoded pages, which can be far smaller than their rows.
        return file.iter_batches(max(1, min(rows, BATCH_ROWS) // 4), [group], names, use_threads=False)

    def _chunk(self, batch: pa.RecordBatch, lines: np.ndarray) -> Chunk:
        cells = {name: reduce(pc.struct_field, path[1:], batch[path[0]]) for name, path in self.paths.items()}
        cells |= {
            name: pa.repeat(pa.scalar(value, pa.string()), len(batch))
            for name, value in self.partition.items()
        }
        reasons, rejects = _faults(cells), []
        if reasons:
            rejects = [
                Reject(self.file.location, lines[row], self._id(cells, row), reason, _shown(cells, row))
                for row, reason in reasons.items()
            ]
            kept = ~np.isin(np.arange(len(lines)), list(reasons))
            cells, lines = {name: cell.filter(kept) for name, cell in cells.items()}, lines[kept]
        return self.columns.chunk(self.file, cells, lambda: lines, lambda row: _shown(cells, row), rejects)

    def _id(self, cells: dict[str, pa.Array], row: int) -> str | None:
        if "id" not in self.columns.by_role:
            return None
        cell = cells[self.columns.by_role["id"][0]][row : row + 1]
        return None if _faults({"id": cell}) else as_names(cell)[0].as_py()


def _is_bytes(cell: pa.Array) -> bool:
    return cell.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _faults(cells: dict[str, pa.Array]) -> dict[int, str]:
    """Parquet readers trust that strings are UTF-8, and not every writer makes sure."""
    reasons: dict[int, str] = {}
    for name, cell in cells.items():
        if _is_bytes(cell):
            reasons |= dict.fromkeys(invalid_rows(cell), f"its {name!r} is not UTF-8")
            lengths = numbers(pc.binary_length(cell).fill_null(0))
            reasons |= dict.fromkeys(np.flatnonzero(lengths > MAX_RECORD_BYTES).tolist(), TOO_LONG)
        elif name != "tokens":
            cell.validate(full=True)
    return reasons


def _shown(cells: dict[str, pa.Array], row: int) -> str:
    def value(cell: pa.Array) -> object:
        if not _is_bytes(cell) or not cell[row].is_valid:
            return cell[row].as_py()
        return cell[row].as_buffer()[:SHOWN_BYTES].to_pybytes().decode(errors="backslashreplace")

    record = {name: value(cell) for name, cell in cells.items() if name != "tokens"}
    return json.dumps(record, ensure_ascii=False, default=str)


def _weight(group: parquet.RowGroupMetaData, names: list[str]) -> int:
    prefixes = tuple(f"{name}." for name in names)
    chunks = map(group.column, range(group.num_columns))
    used = sum(
        chunk.total_uncompressed_size for chunk in chunks if f"{chunk.path_in_schema}.".startswith(prefixes)
    )
    return int(max(used, group.num_rows * _LEAST_ROW_BYTES))


def _leaves(
    fields: list[pa.Field], above: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], pa.DataType]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _leaves(list(field.type), (*above, field.name))
        else:
            yield (*above, field.name), field.type


def _check_type(kind: pa.DataType, name: str, role: str, location: str) -> None:
    item = kind
    if role in ("text", "subjects") and isinstance(kind, pa.ListType | pa.LargeListType):
        item = kind.value_type
        if role == "subjects" and pa.types.is_struct(item) and {"uri", "label"} & set(item.names):
            return
    if pa.types.is_nested(item):
        raise BnsparkError(
            f"{location}: the column {name!r} has the type {kind}, which cannot be the {role}."
        )


def _token_request(request: Request, roles: frozenset[str], location: str) -> Request:
    """A token file's columns have their usual names, whatever the options say of the other inputs."""
    if request.need in ("subjects", "label") and request.need not in roles:
        raise BnsparkError(
            f"{location} was tokenized from a corpus with no column {request.need!r}. "
            f"Tokenize it again with --{request.need}-column."
        )
    return replace(request, options=CorpusOptions())


def open_source(file: InputFile, request: Request) -> Source:
    with _opened(file.location) as opened:
        schema, facts = opened.schema_arrow, opened.metadata
    token_roles = stored_roles(schema, request.analyzer, file.location)
    if token_roles is not None:
        request = _token_request(request, token_roles, file.location)
    leaves = [(".".join(path), path, kind) for path, kind in _leaves(list(schema))]
    folders = (folder.partition("=") for folder in file.path.split("/")[:-1])
    partition = {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in folders
        if equals and key not in schema.names
    }
    columns = choose_columns([name for name, _, _ in leaves] + list(partition), request, file.location)
    for role, names in columns.by_role.items():
        for name, _, kind in leaves:
            if name in names:
                _check_type(kind, name, role, file.location)
    paths = {name: path for name, path, _ in leaves if name in columns.names}
    if token_roles is not None and request.analyzer:
        paths["tokens"] = ("tokens",)
    partition = {key: value for key, value in partition.items() if key in columns.names}
    size = sum(_weight(facts.row_group(i), list(paths)) for i in range(facts.num_row_groups))
    roles = frozenset(columns.by_role) if token_roles is None else token_roles
    return Parquet(
        size if facts.num_rows else 0,
        roles,
        file,
        columns,
        paths,
        partition,
        facts.num_rows,
        facts.num_row_groups,
    )
