"""Files that are one document each: text and HTML, with Annif's subject files or in a folder per category."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from bnspark.corpus.records import Chunk, document_batch
from bnspark.corpus.source import MAX_RECORD_BYTES, TOO_LONG, InputFile, Reject, Request, Source, chunk_of
from bnspark.corpus.values import as_subjects
from bnspark.errors import BnsparkError
from bnspark.store.decoding import open_bytes, undecodable

_FILE_BYTES = 1024  # opening a file is as much work as this much text
_GROUP_BYTES = 128 << 10


def whole_text(location: str, request: Request) -> str:
    """Raises ValueError with the reason that the file cannot be a document."""
    with open_bytes(location) as stream:
        data = stream.read(1 << 16)
        if len(data) == 1 << 16:
            data += stream.read(MAX_RECORD_BYTES)
    if len(data) > MAX_RECORD_BYTES:
        raise ValueError(TOO_LONG)
    try:
        if data.startswith(b"%PDF-"):
            raise ValueError("it is a PDF file, whose text must be extracted first")
        # Crawlers and fixed-width exports pad a file with NUL, which would make it look binary.
        codec = request.encoding_of(data.rstrip(b"\0") if data.endswith(bytes(4)) else data, location)
        return (
            data.decode(codec).removeprefix("\ufeff").rstrip("\0").replace("\r\n", "\n").replace("\r", "\n")
        )
    except BnsparkError as error:
        raise ValueError("it is not text") from error
    except UnicodeDecodeError as error:
        raise ValueError(undecodable(codec)) from error


def _subjects(location: str, request: Request) -> list[str]:
    """One subject a line: a URI, which a tab and a label may follow, or a label alone."""
    try:
        lines = whole_text(location, request).splitlines()
    except ValueError as error:
        raise ValueError(f"its subjects in {location} cannot be read: {error}") from error
    return [re.split(r"\t|(?<=>) ", line.strip())[0] for line in lines]


@dataclass
class Documents(Source):
    files: Sequence[InputFile]
    request: Request

    def read(self, start: int, stop: int | None) -> Iterator[Chunk]:
        read, texts, subjects, rejects = [], [], [], []
        for file in self.files:
            try:
                text = self._text(file)
                labelled = file.subject_file if "subjects" in self.roles else None
                subjects.append(_subjects(labelled, self.request) if labelled else None)
            except ValueError as error:
                rejects.append(Reject(file.location, 1, file.name, str(error), ""))
            else:
                read.append(file)
                texts.append(text)
        documents = document_batch(
            texts,
            ids=[file.name for file in read],
            subjects=as_subjects(pa.array(subjects, pa.list_(pa.string()))),
            labels=[file.category for file in read] if "label" in self.roles else None,
        )
        yield chunk_of(documents, rejects)

    def _text(self, file: InputFile) -> str:
        text = whole_text(file.location, self.request)
        analyzer = self.request.analyzer
        if file.format != "html" or (analyzer and analyzer.html):  # which strips it in its turn
            return text
        from bnspark.text.markup import strip_markup

        return str(strip_markup(pa.array([text], pa.large_string()))[0].as_py())


def open_sources(files: Sequence[InputFile], request: Request) -> Iterator[Source]:
    """Small groups, so that a million files need neither a million checks nor a million batches."""
    first = size = 0
    for last, file in enumerate(files, 1):
        size += file.size + _FILE_BYTES
        if size >= _GROUP_BYTES or last == len(files):
            group = files[first:last]
            roles = ["id", "label"] + ["subjects"] * any(file.subject_file for file in group)
            wanted = frozenset(filter(request.wants, roles))
            yield Documents(size, wanted, group, request)
            first, size = last, 0
