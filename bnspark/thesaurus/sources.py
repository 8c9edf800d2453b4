"""Find the files of a thesaurus, and tell what form each has."""

import codecs
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO
from urllib.parse import quote

from pyarrow import fs

from bnspark.errors import BnsparkError, UsageError
from bnspark.store.decoding import (
    SAMPLE_BYTES,
    UTF8,
    compression_of,
    encoding_of,
    open_bytes,
    open_file,
    plain_name,
    utf8_blocks,
)
from bnspark.store.files import resolve

_BLOCK_BYTES = 1 << 16

# Turtle's parser reads N-Triples too, and TriG's is needed only for named graphs.
_FORMS = {
    **dict.fromkeys(("ttl", "turtle", "nt", "ntriples", "n3"), "turtle"),
    **dict.fromkeys(("rdf", "rdfs", "owl", "skos", "xml"), "xml"),
    **dict.fromkeys(("json", "jsonld"), "json-ld"),
    **dict.fromkeys(("csv", "tsv"), "table"),
    "nq": "n-quads",
    "trig": "trig",
}
# What a file starts with counts for more than its name: downloads are often misnamed.
_STARTS = {
    "html": r"(?is:(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*+<(!doctype\s+html|html|head|body)[\s>])",
    "xml": r"<\?xml|<!--|<!DOCTYPE|<[\w:]+\s+xmlns|<DescriptorRecordSet",
    "json-ld": r'(\[\s*)?\{\s*"',
    "turtle": (
        r"(#[^\n]*\n\s*)*+"
        r'(@prefix|@base|(?i:prefix\s+\S*:\s*<|base\s+<)|<[^<>\s]*>\s+(a\s+<|<[^<>\s]*>[ \t]+[<"_]))'
    ),
}
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")


@dataclass(frozen=True)
class Source:
    location: str
    encoding: str | None
    member: str | None = None  # of a zip file that holds several

    def __str__(self) -> str:
        return f"{self.location} ({self.member})" if self.member else self.location

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        if self.member is None:
            with open_bytes(self.location) as stream:
                yield stream
        else:
            with _zip_file(self.location) as archive, archive.open(self.member) as stream:
                yield stream

    @cached_property
    def _sample(self) -> bytes:
        with self._open() as stream:
            return stream.read(SAMPLE_BYTES)

    @cached_property
    def _declared_encoding(self) -> str | None:
        declared = _DECLARED_ENCODING.match(self._sample)
        # Editors leave a declared UTF-8 or UTF-16 standing when they save in the other.
        return declared[1].decode() if declared and not declared[1].lower().startswith(b"utf") else None

    @cached_property
    def _codec(self) -> str:
        try:
            return encoding_of(self._sample, str(self), self.encoding or self._declared_encoding)
        except UsageError as error:
            if self.encoding:
                raise
            raise BnsparkError(f"{self}, line 1: {error}") from error

    @cached_property
    def form(self) -> str:
        """One of the values of _FORMS."""
        start = self._sample.decode(self._codec, "replace").lstrip("\ufeff \t\r\n")
        if not start:
            raise BnsparkError(f"{self} is empty.")
        named = _form_by_name(self.member or self.location)
        seen = next((form for form, pattern in _STARTS.items() if re.match(pattern, start)), None)
        if seen == "html":
            raise BnsparkError(
                f"{self} is a web page (HTML), not a thesaurus. "
                "The download may have met an error or a login page: fetch the file again."
            )
        if seen == "turtle" and named in ("n-quads", "trig"):
            return named
        return seen or named or "table"

    def blocks(self) -> Iterator[bytes]:
        """RDF or XML in UTF-8, without a byte-order mark.

        These forms are Unicode unless they say otherwise. Among so much markup, a guess would often be wrong.
        """
        is_known = self.encoding or self._declared_encoding or self._codec.startswith("utf")
        with self._open() as stream:
            blocks = filter(None, utf8_blocks(stream, self._codec if is_known else UTF8, _BLOCK_BYTES))
            yield next(blocks, b"").removeprefix(codecs.BOM_UTF8)
            yield from blocks


def _form_by_name(name: str) -> str | None:
    if re.search(r"(^|/)\.[^/]*$", name):  # such as the "._" files that macOS adds
        return None
    _, dot, suffix = plain_name(name).rpartition(".")
    return _FORMS.get(suffix) if dot else None


@contextmanager
def _zip_file(location: str) -> Iterator[zipfile.ZipFile]:
    with open_file(location) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise BnsparkError(f"{location}: this zip file cannot be read ({error}).") from error


def _members(location: str) -> list[str]:
    """The RDF and XML files in a zip file, where publishers also put a licence or release notes."""
    with open_file(location) as file:
        if compression_of(file) != "zip":
            return []
    with _zip_file(location) as archive:
        names = sorted(archive.namelist())
    forms = [_form_by_name(name) for name in names]
    if "table" in forms or {"[Content_Types].xml", "mimetype"}.intersection(names):
        return []
    return [name for name, form in zip(names, forms, strict=True) if form]


def find_sources(location: str, encoding: str | None) -> list[Source]:
    """A file, the members of a zip file, or the files in a folder whose suffix is that of a thesaurus."""
    store, path = resolve(location)
    kind = store.get_file_info(path).type
    if kind == fs.FileType.Unknown:
        raise BnsparkError(
            f"{location} is a pipe or device. Save the thesaurus to a file, compressed or not."
        )
    if kind != fs.FileType.Directory:
        return [Source(location, encoding, name) for name in _members(location)] or [
            Source(location, encoding)
        ]
    entries = store.get_file_info(fs.FileSelector(path))
    names = sorted(entry.base_name for entry in entries if entry.is_file and _form_by_name(entry.base_name))
    if not names:
        raise BnsparkError(f"The folder {location} holds no file that ends in .{', .'.join(_FORMS)}.")
    files = (f"{location.rstrip('/')}/{quote(name) if '://' in location else name}" for name in names)
    return [source for file in files for source in find_sources(file, encoding)]
