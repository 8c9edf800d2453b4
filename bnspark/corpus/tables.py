"""CSV, and TSV that has a header."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from bnspark.arrays import whole
from bnspark.corpus.columns import USUAL_NAMES, Columns, choose_columns, given_names
from bnspark.corpus.records import Chunk
from bnspark.corpus.source import EmptySource, InputFile, Request, Source
from bnspark.corpus.text_file import BLANK, Block, TextFile, open_text
from bnspark.errors import BnsparkError
from bnspark.store.decoding import SAMPLE_BYTES
from bnspark.store.delimited import HEADER_LINES, Header, candidate_headers, column_key


@dataclass
class Table(Source):
    text: TextFile
    columns: Columns
    header: Header

    def max_pieces(self, parallelism: int) -> int:
        return self.text.max_pieces(parallelism, counts_lines=True)

    def read(self, start: int, stop: int | None) -> Iterator[Chunk]:
        from bnspark.corpus.quoting import frame_rows  # only tasks need numba for it

        delimiter = self.header.delimiter
        for block in self.text.blocks(start, stop, partial(frame_rows, delimiter), f'{BLANK}{delimiter}"'):
            cells = self._all_at_once(block) or self._one_by_one(block)
            # A line break in a cell is the same text, whichever system saved the file.
            if b"\r" in block.buffer().to_pybytes():
                cells = {name: pc.replace_substring(cell, "\r\n", "\n") for name, cell in cells.items()}
            yield self.columns.chunk(self.text.file, cells, block.lines, block.record, block.rejects)

    def _all_at_once(self, block: Block) -> dict[str, pa.Array] | None:
        data, delimiter = block.buffer(), self.header.delimiter
        used = {name: str(self.header.names.index(name)) for name in self.columns.names}
        # Arrow cannot skip the space in `1, "a, b"`.
        if f'{delimiter} "'.encode() in data.to_pybytes() and _spaced_quotes(block.records, delimiter):
            return None
        with suppress(pa.ArrowInvalid):
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(
                    use_threads=False,
                    block_size=data.size + 1,
                    column_names=[str(place) for place in range(len(self.header.names))],
                ),
                arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(used.values(), pa.large_string()),
                    include_columns=list(used.values()),
                ),
            )
            if len(table) == len(block.records):
                return {name: pc.ascii_ltrim(whole(table[place]), " ") for name, place in used.items()}
        return None

    def _one_by_one(self, block: Block) -> dict[str, pa.Array]:
        rows, reasons, ids = [], {}, {}
        names, width = self.header.names, len(self.header.names)
        for row, record in enumerate(block.records.to_pylist()):
            lines = io.StringIO(record, newline="")
            cells, *more = filter(
                None, csv.reader(lines, delimiter=self.header.delimiter, skipinitialspace=True)
            )
            if more:
                reasons[row] = "it has a line break outside quotation marks"
            elif len(cells) < width or any(cell.strip() for cell in cells[width:]):
                reasons[row] = f"the header has {width} cells and this row has {len(cells)}"
            else:
                rows.append(cells)
            if row in reasons and self.columns.by_role.get("id") == names[:1]:
                ids[row] = cells[0].strip() or None
        block.reject(reasons, ids)
        places = {name: names.index(name) for name in self.columns.names}
        return {
            name: pa.array([cells[place].lstrip(" ") for cells in rows], pa.large_string())
            for name, place in places.items()
        }


def _spaced_quotes(records: pa.Array, delimiter: str) -> bool:
    """Whether a quoted cell has a space before it. Inside a quoted cell, the quote would be doubled."""
    return bool(pc.match_substring_regex(records, rf'\x{ord(delimiter):02x} +"("")*[^"]').true_count)


def top_rows(text: TextFile, sample: bytes, request: Request, default: str) -> Iterator[Header]:
    lines = sample.split(text.terminator, HEADER_LINES)[:HEADER_LINES]
    decoded = (line.decode(errors="replace") for line in lines)
    return candidate_headers(decoded, request.options.delimiter, default)


def known_names(row: Header, request: Request) -> int:
    """How many of the row's cells name a column that we could read."""
    names = [name for role, usual in USUAL_NAMES.items() for name in (*usual, *given_names(request, role))]
    return len(set(row.keys) & set(map(column_key, names)))


def likeliest_header(rows: list[Header], request: Request) -> Header:
    """The first row that names the text; failing that, the one whose cells are worth listing to the user."""
    text = {column_key(name) for name in given_names(request, "text") or USUAL_NAMES["text"]}
    named = [row for row in rows if text <= set(row.keys)]
    titled = len(named) > 1 and len(named[0].names) == 1 and known_names(named[1], request) > 1
    if named:
        return named[titled]
    return max(rows, key=lambda row: (known_names(row, request), len(row.names) > 1))


def source_of(text: TextFile, sample: bytes, header: Header, request: Request) -> Source:
    columns = choose_columns(header.names, request, text.file.location)
    below = sample.split(text.terminator, header.line)[header.line :]
    body = text.body + len(sample) - sum(map(len, below))
    if text.size < SAMPLE_BYTES // 4 and not b"".join(below).strip(f'{BLANK}{header.delimiter}"'.encode()):
        return EmptySource()
    text = replace(text, body=body, header_lines=header.line)
    return Table(text.size, frozenset(columns.by_role), text, columns, header, notes=text.notes)


def open_source(file: InputFile, request: Request) -> Source:
    text, sample = open_text(file, request)
    rows = list(top_rows(text, sample, request, ","))
    if not text.size:
        return EmptySource()
    if not rows:
        raise BnsparkError(f"{file.location} has no header in its first {HEADER_LINES} lines.")
    return source_of(text, sample, likeliest_header(rows, request), request)
