"""MARC 21 in its binary form, ISO 2709."""

import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import partial

from pymarc import Record, marc8_to_unicode
from pymarc.exceptions import PymarcException

from bnspark.corpus.marc_fields import Decode, MarcFields, control_number, marc_batch
from bnspark.corpus.records import Chunk
from bnspark.corpus.source import EmptySource, InputFile, Request, Source, chunk_of
from bnspark.corpus.text_file import BLANK, TextFile, inspect
from bnspark.errors import BnsparkError
from bnspark.store.decoding import UTF8, encoding_of, undecodable

_END = b"\x1d"
_BETWEEN = BLANK.encode() + b"\0\xef\xbb\xbf"  # what exports and editors put around records

# pymarc logs each missing indicator, which changes nothing that is read here.
logging.getLogger("pymarc").addHandler(logging.NullHandler())


@dataclass
class Marc(Source):
    text: TextFile
    fields: MarcFields
    encoding: str | None

    def max_pieces(self, parallelism: int) -> int:
        return self.text.max_pieces(parallelism, counts_lines=False)

    def read(self, start: int, stop: int | None) -> Iterator[Chunk]:
        for block in self.text.raw_blocks(start, stop):
            documents, reasons, ids = [], {}, {}
            for row, stored in enumerate(block.records.to_pylist()):
                data = stored.lstrip(_BETWEEN)
                if data == _END:
                    continue
                try:
                    record, decode = _parse(data), self._decoder(data)
                    ids[row] = control_number(record, decode)
                    documents.append(self.fields.document(record, decode))
                except UnicodeDecodeError as error:
                    reasons[row] = undecodable(error.encoding)
                except ValueError as error:
                    reasons[row] = str(error)
            block.reject(reasons, ids)
            yield chunk_of(marc_batch(documents), block.rejects)

    def _decoder(self, data: bytes) -> Decode:
        # Many systems write UTF-8 and leave the leader saying MARC-8, whose accents are never valid UTF-8.
        is_utf8 = b"\x1b" not in data and data.decode(errors="ignore").encode() == data
        if self.encoding or is_utf8 or data[9:10] == b"a":
            return partial(bytes.decode, encoding=self.encoding or UTF8)
        return _from_marc8


def _parse(data: bytes) -> Record:
    if not data[:5].isdigit() or int(data[:5]) != len(data):
        raise ValueError(f"it has {len(data)} bytes, which is not the length in its leader")
    try:
        with warnings.catch_warnings(action="ignore"):
            return Record(data, to_unicode=False)
    except (PymarcException, ValueError, IndexError) as error:
        raise ValueError(f"it is not a MARC record ({error})") from error


def _from_marc8(value: bytes) -> str:
    """pymarc puts a space for a character that it lacks, and says so only on standard error."""
    with redirect_stderr(io.StringIO()) as complaints:
        text: str = marc8_to_unicode(value)
    if complaints.getvalue():
        raise ValueError(undecodable("MARC-8"))
    return text


def open_source(file: InputFile, request: Request) -> Source:
    sample, compression, size = inspect(file)
    if not sample.strip(_BETWEEN):
        return EmptySource()
    if not re.search(rb"\d{5}[^\x1e]{19}(\w{3}\d{9})+\x1e", sample[:200_000]):
        raise BnsparkError(f"{file.location} is not binary MARC. For MARCXML, give --input-format marcxml.")
    fields, given = MarcFields.of(request, file.location), request.options.encoding
    encoding = encoding_of(b"", file.location, given) if given else None
    return Marc(size, fields.roles, TextFile(file, compression, size, terminator=_END), fields, encoding)
