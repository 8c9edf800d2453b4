"""Tables as spreadsheets save them: any of the usual delimiters, and titles above the header."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from bnspark.errors import BnsparkError, UsageError

DELIMITERS = "\t;,|"
HEADER_LINES = 50  # the header is looked for this far down

csv.field_size_limit(2**31 - 1)  # the default is shorter than a book


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]  # as written, without blank cells at the end
    delimiter: str
    line: int  # from 1

    @property
    def keys(self) -> list[str]:
        return [column_key(name) for name in self.names]


def column_key(name: str) -> str:
    """A column's name when case and spacing do not matter: ` Subject URIs` is subject_uris."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "_", name.casefold()).strip("_")


def delimiter_of(option: str | None) -> str | None:
    """The character that --delimiter names."""
    delimiter = {"tab": "\t", "\\t": "\t"}.get(option or "", option)
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
        raise UsageError(f"--delimiter takes one ASCII character, or the word tab, not {option!r}.")
    return delimiter


def _sniff(line: str, default: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(DELIMITERS, key=line.count, reverse=True)
    try:
        return sniffer.sniff(line[:1000], DELIMITERS).delimiter
    except csv.Error:  # a single column
        return default


def candidate_headers(lines: Iterable[str], delimiter: str | None, default: str = ",") -> Iterator[Header]:
    """Each of the first lines that is not blank, read as if it were the header."""
    for number, whole_line in enumerate(islice(lines, HEADER_LINES), 1):
        line = re.sub("[\r\n]", " ", whole_line.rstrip("\r\n"))
        found = delimiter_of(delimiter) or _sniff(line, default)
        names = [
            name.strip() for name in next(csv.reader([line], delimiter=found, skipinitialspace=True), [])
        ]
        while names and not names[-1]:
            names.pop()
        if names:
            yield Header(tuple(names), found, number)


def find_header(
    lines: Iterable[str],
    is_header: Callable[[list[str]], bool],
    delimiter: str | None = None,
    default: str = ",",
) -> Header | None:
    """The first line whose column keys pass the test. Lines above it are titles."""
    return next((row for row in candidate_headers(lines, delimiter, default) if is_header(row.keys)), None)


def read_rows(lines: Iterable[str], header: Header, location: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and trimmed cells of each row below the header, given all of the file's lines.

    Blank rows are left out, and short ones are filled to the header's width.
    """
    reader = csv.reader(
        islice(lines, header.line, None),
        delimiter=header.delimiter,
        skipinitialspace=True,
        strict=True,
    )
    line = header.line + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells + [""] * (len(header.names) - len(cells))
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise BnsparkError(
            f"{location}, line {line}: a quotation mark is out of place ({error}). "
            "Put the cell in quotation marks, and double those inside it."
        ) from error
