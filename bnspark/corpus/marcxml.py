"""MARCXML, bare or inside an OAI-PMH or SRU response."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.parsers import expat

from pymarc import Field, Indicators, Record

from bnspark.corpus.marc_fields import MarcDocument, MarcFields, control_number, marc_batch
from bnspark.corpus.records import Chunk
from bnspark.corpus.source import (
    MAX_NESTING,
    MAX_RECORD_BYTES,
    TOO_DEEP,
    TOO_LONG,
    EmptySource,
    InputFile,
    Reject,
    Request,
    Source,
    chunk_of,
    rereading_pieces,
)
from bnspark.corpus.text_file import inspect
from bnspark.errors import BnsparkError
from bnspark.store.decoding import encoding_of, open_bytes

_BLOCK_BYTES = 256 << 10
_NAMESPACES = [
    "http://www.loc.gov/MARC21/slim",
    "info:lc/xmlns/marcxchange-v1",
    "info:lc/xmlns/marcxchange-v2",
]
_ELEMENTS = {
    f"{namespace} {element}".lstrip(): element
    for namespace in ("", *_NAMESPACES)
    for element in ("collection", "record", "leader", "controlfield", "datafield", "subfield")
}


class _Parser:
    """Builds the records that start in a range of bytes.

    pymarc's own handler cannot start in mid-file, know a record's line, or go on after a broken record.
    """

    def __init__(self, location: str, encoding: str | None, start: int, stop: int | None) -> None:
        self.location, self.start, self.stop = location, start, stop
        self.records: list[tuple[int, Record]] = []
        self.done = self.is_marc = False
        self._fed = self._depth = self._line = 0
        self._since = start
        self._record: Record | None = None
        self._code: str | None = None
        self._text: list[str] = []
        self._expat = expat.ParserCreate(encoding, " ")
        self._expat.buffer_text = True
        self._expat.EntityDeclHandler = lambda *_: self._refuse("it declares entities, which are not read")

    def feed(self, block: bytes) -> None:
        self._fed += len(block)
        # Without handlers, expat passes over other tasks' records at its own speed.
        if self._fed > self.start:
            self._expat.StartElementHandler, self._expat.EndElementHandler = self._open, self._close
            self._expat.CharacterDataHandler = self._text.append
        try:
            self._expat.Parse(block, not block)
        except expat.ExpatError as error:
            self._refuse(f"it is not well-formed XML ({expat.ErrorString(error.code)})")
        except (ValueError, LookupError) as error:  # an encoding that expat lacks
            self._refuse(f"{error}. Save it as UTF-8")
        if self._fed - self._since > MAX_RECORD_BYTES + _BLOCK_BYTES:
            self._refuse(TOO_LONG if self._record is not None else "it has no MARC records here")
        self.done |= not block

    def _refuse(self, reason: str) -> None:
        raise BnsparkError(f"{self.location}, line {self._expat.CurrentLineNumber}: {reason}.")

    def _open(self, name: str, attributes: dict[str, str]) -> None:
        element = _ELEMENTS.get(name)
        self._depth += 1
        if self._depth > MAX_NESTING:
            self._refuse(TOO_DEEP)
        if element is None:
            return
        self._text.clear()
        if element == "record":
            position = self._since = self._expat.CurrentByteIndex
            self.done |= self.stop is not None and position >= self.stop
            self._record = Record() if position >= self.start and not self.done else None
            self._line = self._expat.CurrentLineNumber
        elif element == "collection":
            self.is_marc = True
        elif self._record is not None:
            if element == "subfield":
                self._code = attributes.get("code")
            elif element != "leader":
                indicators = Indicators(attributes.get("ind1", " "), attributes.get("ind2", " "))
                self._record.fields.append(Field(attributes.get("tag", "xxx"), indicators))

    def _close(self, name: str) -> None:
        self._depth -= 1
        element, record = _ELEMENTS.get(name), self._record
        if record is None:
            self._text.clear()
        elif element == "record":
            self.records.append((self._line, record))
            self._record = None
        elif element == "subfield" and self._code and record.fields:
            record.fields[-1].add_subfield(self._code, "".join(self._text))
        elif element == "controlfield" and record.fields:
            record.fields[-1].data = "".join(self._text)

    def blocks(self) -> Iterator[list[tuple[int, Record]]]:
        with open_bytes(self.location) as stream:
            while not self.done:
                self.feed(stream.read(_BLOCK_BYTES))
                records, self.records = self.records, []
                if records:
                    yield records


@dataclass
class MarcXml(Source):
    location: str
    encoding: str | None
    fields: MarcFields

    def max_pieces(self, parallelism: int) -> int:
        return rereading_pieces(parallelism, 16)

    def read(self, start: int, stop: int | None) -> Iterator[Chunk]:
        for records in _Parser(self.location, self.encoding, start, stop).blocks():
            documents: list[MarcDocument] = []
            rejects = []
            for line, record in records:
                try:
                    documents.append(self.fields.document(record, str))
                except ValueError as error:
                    rejects.append(
                        Reject(self.location, line, control_number(record, str), str(error), str(record))
                    )
            yield chunk_of(marc_batch(documents), rejects)


def open_source(file: InputFile, request: Request) -> Source:
    size, given = inspect(file)[2], request.options.encoding
    if not size:
        return EmptySource()
    encoding = encoding_of(b"", file.location, given) if given else None
    parser = _Parser(file.location, encoding, 0, None)
    first = next(parser.blocks(), [])
    if not first and parser.is_marc:
        return EmptySource()
    if not any(record.fields for _, record in first):
        raise BnsparkError(
            f"{file.location} has no MARC records. The only XML that a corpus can be is MARCXML."
        )
    fields = MarcFields.of(request, file.location)
    return MarcXml(size, fields.roles, file.location, encoding, fields)
