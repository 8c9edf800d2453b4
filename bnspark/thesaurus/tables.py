"""Thesauri in tables: Annif's TSV, which has no header, and its CSV, which our spreadsheet extends."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from bnspark.errors import BnsparkError
from bnspark.store.decoding import read_lines
from bnspark.store.delimited import HEADER_LINES, Header, candidate_headers, read_rows
from bnspark.thesaurus.model import base_language, without_brackets
from bnspark.thesaurus.sources import Source
from bnspark.thesaurus.statements import Says, Statements
from bnspark.thesaurus.subjects import fold

_NAMES = {
    Says.CONCEPT: "uri|url|id|identifier|concept_?(uri|id)",
    Says.PREFERRED: "label|term|pref(erred)?_?(label|term)",
    Says.ALTERNATIVE: "synonyms?|alt(ernative)?_?labels?|used?_for|uf",
    Says.HIDDEN: "hidden(_?labels?)?",
    Says.NOTATION: "notation",
    Says.BROADER: "broader(_(terms?|concepts?))?|parents?|bt",
    Says.RELATED: "related(_(terms?|concepts?))?|rt",
    Says.IN_SCHEME: "(in_?)?schemes?",
    Says.IN_COLLECTION: "collections?",
    Says.DEPRECATED: "deprecated",
    Says.REPLACED_BY: "(is_?)?replaced_?by",
}
_LABELS = (Says.PREFERRED, Says.ALTERNATIVE, Says.HIDDEN)
_LINKS = (Says.BROADER, Says.RELATED, Says.REPLACED_BY)
_LANGUAGE = r"(?:[_@:(]+(?P<language>[a-z]{2,3}(?:_[a-z]{2,4})?)\)?)?"
_COLUMNS = {
    says: re.compile(rf"(?:skos:)?(?:{names}){_LANGUAGE if says in _LABELS else ''}(?:_?\d+)?")
    for says, names in _NAMES.items()
}
_NARROWER = re.compile(r"(skos:)?(narrower(_(terms?|concepts?))?|nt)(_?\d+)?")
_URI = re.compile(r"<[^<>\s]+>|[A-Za-z][\w+.-]*:[^<>\s]+")
_CODE = re.compile(r"[\w./-]*\d[\w./-]*")
_SEMICOLON = re.compile(r";(?![^()]*\))")  # but not the one in t(9;22)
_EXCEL_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "x", "1", "deprecated"), True),
    **dict.fromkeys(("false", "no", "n", "0"), False),
}


@dataclass(frozen=True)
class _Column:
    place: int
    says: Says
    language: str = ""
    is_inverse: bool = False


def _parts(cell: str) -> list[str]:
    """A cell's values. Semicolons part them only where no bar or line break does."""
    parts = re.split(r"[|\r\n]", cell) if re.search(r"[|\r\n]", cell) else _SEMICOLON.split(cell)
    return [part.strip() for part in parts if part.strip()]


class TableReader:
    """A link may name a concept by its label, so links wait until every file is in."""

    def __init__(self, statements: Statements, language: str, delimiter: str | None) -> None:
        self._statements, self._language, self._delimiter = statements, language, delimiter
        self._links: list[tuple[_Column, str, str, str]] = []  # the row's URI, the cell, and where it is
        self._unlabelled: set[str] = set()
        self.unread_columns: list[str] = []

    def read(self, source: Source) -> None:
        lines = list(islice(self._lines(source), HEADER_LINES))
        default = "\t" if any("\t" in line for line in lines) else ","
        above: list[Header] = []
        for row in candidate_headers(lines, self._delimiter, default):
            columns = self._columns(row)
            if {Says.CONCEPT, Says.PREFERRED} <= {column.says for column in columns}:
                return self._read_with_header(source, row, columns)
            above.append(row)
            first = row.names[0]
            if _URI.fullmatch(first) or (_CODE.fullmatch(first) and len(row.names) > 1):
                # A row of several cells above the data is a header that we do not understand, not a title.
                if len(above) > 1 and len(above[-2].names) >= max(2, len(row.names)):
                    break
                if len(row.names) > 1 or default == "\t":
                    return self._read_annif_tsv(source, replace(row, line=row.line - 1))
        if not above:
            raise BnsparkError(f"{source} has only blank rows in its first {HEADER_LINES} lines.")
        likeliest = max(above, key=lambda row: (len(self._columns(row)), len(row.names) > 1))
        missing = "label" if any(c.says is Says.CONCEPT for c in self._columns(likeliest)) else "uri"
        raise BnsparkError(
            f"{source} has no column named {missing}. Line {likeliest.line} has: "
            f"{', '.join(repr(name[:60]) for name in likeliest.names[:30])}. A thesaurus in a table needs "
            "the columns uri (or id) and label, and may have synonyms, broader, related and notation."
        )

    def _lines(self, source: Source) -> Iterator[str]:
        return read_lines(source.location, source.encoding, language=base_language(self._language) or None)

    def _columns(self, header: Header) -> list[_Column]:
        columns = []
        for place, key in enumerate(header.keys):
            if _NARROWER.fullmatch(key):
                columns.append(_Column(place, Says.BROADER, is_inverse=True))
            for says, pattern in _COLUMNS.items():
                if match := pattern.fullmatch(key):
                    columns.append(_Column(place, says, match.groupdict().get("language") or self._language))
        # Of a URI and a row number, the URI is the concept's name.
        names = [column for column in columns if column.says is Says.CONCEPT]
        names.sort(key=lambda column: "ur" not in header.keys[column.place])
        return names[:1] + [column for column in columns if column.says is not Says.CONCEPT]

    def _read_with_header(self, source: Source, header: Header, columns: list[_Column]) -> None:
        used = {column.place for column in columns}
        unread = [name for place, name in enumerate(header.names) if name and place not in used]
        self.unread_columns.extend(f"{name!r} in {source}" for name in unread)
        name, *others = columns
        width = len(header.names)
        for line, cells in read_rows(self._lines(source), header, str(source)):
            if any(cells[width:]):
                raise BnsparkError(
                    f"{source}, line {line} has more cells than the header's {width}. "
                    f"Put a cell that holds {header.delimiter!r} in quotation marks."
                )
            if tuple(cells[:width]) == header.names:  # repeated where two exports were joined
                continue
            uri = without_brackets(cells[name.place])
            if not uri:
                raise BnsparkError(f"{source}, line {line}: {header.names[name.place]} is empty. Fill it in.")
            self._add_concept(uri, any(cells[c.place] for c in others if c.says is Says.PREFERRED))
            for column in others:
                if cell := cells[column.place]:
                    self._add_cell(column, uri, cell, f"{source}, line {line}")

    def _add_concept(self, uri: str, has_label: bool) -> None:
        if has_label:
            self._statements.add(Says.CONCEPT, uri)
        else:
            self._unlabelled.add(uri)

    def _add_cell(self, column: _Column, uri: str, cell: str, where: str) -> None:
        says = column.says
        if says in _LINKS:
            self._links.append((column, uri, cell, where))
        elif says is Says.DEPRECATED:
            if cell.lower() not in _FLAGS:
                raise BnsparkError(f"{where}: deprecated must be yes, no or empty, not {cell!r}.")
            if _FLAGS[cell.lower()]:
                self._statements.add(says, uri)
        else:
            for value in [cell] if says in (Says.PREFERRED, Says.NOTATION) else _parts(cell):
                is_group = says in (Says.IN_SCHEME, Says.IN_COLLECTION)
                self._statements.add(
                    says, uri, without_brackets(value) if is_group else value, column.language
                )

    def _read_annif_tsv(self, source: Source, above: Header) -> None:
        for line, cells in _annif_rows(self._lines(source), above, str(source)):
            name, label, notation, *more = [*cells, "", ""]
            if any(more) or not name or " " in name:
                raise BnsparkError(
                    f"{source}, line {line}: expected a URI, a label and perhaps a notation, with "
                    f"{above.delimiter!r} between them. For more columns, add a header that names them."
                )
            uri = without_brackets(name)
            if not label and not _URI.fullmatch(name) and not _CODE.fullmatch(name):
                raise BnsparkError(f"{source}, line {line}: {name[:60]!r} is not a URI, and has no label.")
            self._add_concept(uri, bool(label))
            self._statements.add(Says.PREFERRED, uri, label, self._language)
            if notation:
                self._statements.add(Says.NOTATION, uri, notation)

    def conclude(self) -> None:
        if not self._unlabelled and not self._links:
            return
        statements = self._statements
        uris = set(statements[Says.CONCEPT]["uri"].to_pylist())
        # Annif marks a deprecated concept by leaving out its labels.
        statements.extend(Says.DEPRECATED, list(self._unlabelled - uris))
        uris |= self._unlabelled
        holders: dict[str, set[str]] = defaultdict(set)
        if any(without_brackets(cell) not in uris for _, _, cell, _ in self._links):
            labels = statements[Says.PREFERRED]
            for uri, label in zip(labels["uri"].to_pylist(), labels["value"].to_pylist(), strict=True):
                holders[label].add(uri)
                holders["\0" + fold(label)].add(uri)
        for column, uri, cell, where in self._links:
            for other in _targets(cell, uris, holders, where):
                statements.add(column.says, *((other, uri) if column.is_inverse else (uri, other)))


def _targets(cell: str, uris: set[str], holders: dict[str, set[str]], where: str) -> list[str]:
    """The concepts that a cell names by URI or preferred label. What names none is kept, to be reported."""

    def find(name: str) -> str | None:
        if without_brackets(name) in uris:
            return without_brackets(name)
        found = holders.get(name) or holders.get("\0" + fold(name), set())
        if len(found) > 1:
            raise BnsparkError(
                f"{where}: {name!r} is the label of {' and '.join(sorted(found)[:5])}. Give the URI."
            )
        return next(iter(found), None)

    if only := find(cell):
        return [only]
    targets = []
    for part in _parts(cell):
        # Commas and spaces occur inside labels, so they part values only if every piece is then known.
        for pieces in ([part], part.split(","), part.split()):
            if len(pieces) > 1 and "," not in part and not all(without_brackets(p) in uris for p in pieces):
                continue
            if all(found := [find(piece.strip()) or "" for piece in pieces]):
                targets.extend(found)
                break
        else:
            targets.append(without_brackets(part))
    return targets


def _annif_rows(lines: Iterator[str], above: Header, location: str) -> Iterator[tuple[int, list[str]]]:
    """Annif quotes nothing, so a label may start with a quotation mark. A spreadsheet's quoting is undone."""
    start = list(islice(lines, above.line + 1))
    lines = chain(start, lines)
    if above.delimiter != "\t" or start[-1].startswith('"'):
        yield from read_rows(lines, replace(above, names=()), location)
        return
    for number, line in enumerate(islice(lines, above.line, None), above.line + 1):
        cells = [cell.strip() for cell in line.split("\t")]
        if '"' in line:
            cells = [_unquoted(cell) for cell in cells]
        if any(cells):
            yield number, cells


def _unquoted(cell: str) -> str:
    """A spreadsheet quotes a cell only for a reason. Other quotation marks belong to the label."""
    match = _EXCEL_QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match and re.search('[",;]', match[1]) else cell
