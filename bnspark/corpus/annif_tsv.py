"""Annif's TSV: the text, a tab and the subjects, with no header, id or quoting."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import list_parts
from bnspark.corpus.columns import Columns, given_names
from bnspark.corpus.records import Chunk
from bnspark.corpus.source import InputFile, Request, Source
from bnspark.corpus.text_file import BLANK, TextFile, open_text
from bnspark.corpus.values import URI_START
from bnspark.errors import BnsparkError


@dataclass
class AnnifTsv(Source):
    text: TextFile
    columns: Columns

    def max_pieces(self, parallelism: int) -> int:
        return self.text.max_pieces(parallelism, counts_lines=True)

    def read(self, start: int, stop: int | None) -> Iterator[Chunk]:
        for block in self.text.blocks(start, stop):
            cells = _cells(pc.ascii_rtrim(block.records, BLANK), "subjects" in self.roles)
            yield self.columns.chunk(self.text.file, cells, block.lines, block.record, block.rejects)


def _cells(lines: pa.Array, with_subjects: bool) -> dict[str, pa.Array]:
    if pc.ends_with(lines, '"').true_count:
        # Annif knows no quoting, but a spreadsheet may have put it around every cell.
        lines = pc.replace_substring_regex(lines, rf'^"([^\t]*)"\t"({URI_START}[^"]*)"$', "\\1\t\\2")
    offsets, parts = list_parts(pc.split_pattern(lines, "\t"))
    first, counts = offsets[:-1], offsets[1:] - offsets[:-1]
    cells = {"text": parts.take(first)}
    if with_subjects:
        cells["subjects"] = parts.take(pa.array(first + 1, mask=counts < 2))
    several = counts > 2
    if several.any():
        # A tab inside the text must not turn its further words into subjects.
        found = pc.extract_regex(
            lines.filter(several), rf"(?s)^(?P<text>.*?)(?:\t\s*(?P<subjects>{URI_START}.*))?$"
        )
        cells = {name: pc.replace_with_mask(cell, several, found.field(name)) for name, cell in cells.items()}
    return cells


def source_of(text: TextFile, sample: bytes, request: Request) -> Source:
    location = text.file.location
    if request.need == "label" and text.size:
        raise BnsparkError(f"{location} has no header, so it has no labels. Add one with `text` and `label`.")
    if request.need == "subjects" and text.size and b"\t" not in sample:
        raise BnsparkError(f"{location} has no subjects: in Annif's TSV they follow the text after a tab.")
    if re.match(rf"{URI_START}\S*( {URI_START}\S*)*\t(?!\s*{URI_START})".encode(), sample):
        raise BnsparkError(
            f"{location} starts with a URI, like a vocabulary. In a corpus, the text comes first."
        )
    roles = [role for role in ("text", "subjects") if request.wants(role)]
    columns = Columns({role: (role,) for role in roles}, request.options.subject_separator)
    notes = text.notes
    if given_names(request, "id") or given_names(request, "text"):
        notes += (f"{location} has no header, so the options that name columns do not apply to it.",)
    return AnnifTsv(text.size, frozenset(roles), text, columns, notes=notes)


def open_source(file: InputFile, request: Request) -> Source:
    return source_of(*open_text(file, request), request)
