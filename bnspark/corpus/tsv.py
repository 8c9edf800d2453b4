"""Tab-separated files, which are either tables with a header or Annif's TSV without one."""

import re
from itertools import islice

from bnspark.corpus import annif_tsv, tables
from bnspark.corpus.columns import MissingColumn, given_names
from bnspark.corpus.source import InputFile, Request, Source
from bnspark.corpus.text_file import TextFile, open_text
from bnspark.corpus.values import URI_START
from bnspark.errors import BnsparkError
from bnspark.store.delimited import HEADER_LINES

_WITH_URI = re.compile(rf'\t\s*"?{URI_START}'.encode())


def _above_uris(text: TextFile, sample: bytes) -> tuple[bytes, bool]:
    """The lines where a header could be, and whether a line of Annif's kind follows them."""
    lines = sample.split(text.terminator, HEADER_LINES)[:HEADER_LINES]
    first = next((number for number, line in enumerate(lines) if _WITH_URI.search(line)), None)
    return text.terminator.join(lines[:first]), first is not None


def is_table(file: InputFile, request: Request) -> bool:
    """For a file whose name leaves open whether it is one document or many."""
    text, sample = open_text(file, request)
    rows = islice(tables.top_rows(text, sample, request, "\t"), 5)
    lines = [line for line in sample.split(text.terminator, HEADER_LINES)[:HEADER_LINES] if line.strip()]
    annif = 2 * sum(bool(_WITH_URI.search(line)) for line in lines) > len(lines)
    return annif or any(tables.known_names(row, request) > 1 for row in rows)


def open_source(file: InputFile, request: Request) -> Source:
    text, sample = open_text(file, request)
    top, has_uris = _above_uris(text, sample)
    if not has_uris and re.match(rb"(?i)\s*<(!doctype|html|\?xml)[^\t]*?[\r\n]", sample + b"\n"):
        raise BnsparkError(f"{file.location} is a web page or XML, not a table. Download it again.")
    if rows := list(tables.top_rows(text, top, request, "\t")):
        header = tables.likeliest_header(rows, request)
        # A lone word far down is a title that happens to be "Text", not a header.
        named = tables.known_names(header, request) and (len(header.names) > 1 or header is rows[0])
        if named:
            return tables.source_of(text, sample, header, request)
        wide = [row for row in rows if row.delimiter == "\t" and len(row.names) > 1]
        labels = request.need == "subjects" and not has_uris and len(header.names) == 2
        if 2 * len(wide) > len(rows) and not labels:
            missing = MissingColumn(
                file.location, "text", given_names(request, "text") or ["text"], header.names
            )
            raise BnsparkError(
                f"{missing} If each line is a text, a tab and subjects, give --input-format annif-tsv."
            )
    return annif_tsv.source_of(text, sample, request)
