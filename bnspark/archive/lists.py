"""The two lists that people keep for a nightly run: deleted records, and cataloguers' decisions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa

from bnspark.archive.routing import Item
from bnspark.arrays import rows_of, whole
from bnspark.corpus.options import CorpusOptions
from bnspark.corpus.records import BATCH_ROWS
from bnspark.errors import BnsparkError
from bnspark.output.csv import GUARDED
from bnspark.store.decoding import read_lines
from bnspark.store.delimited import Header, column_key, find_header, read_rows
from bnspark.store.files import absolute
from bnspark.thesaurus.model import Thesaurus
from bnspark.thesaurus.subjects import SubjectResolver

DELETED = pa.schema({"document_id": pa.string()})
# The URI is null for a subject that the thesaurus lacks.
DECISIONS = pa.schema(
    {"document_id": pa.string(), "uri": pa.string(), "rejected": pa.bool_(), "line": pa.int64()}
)

_IDS = ("document_id", "id", "record_id")
_SUBJECTS = ("uri", "subject_uri", "subject")
_VERDICTS = {
    **dict.fromkeys(("rejected", "reject", "no"), True),
    **dict.fromkeys(("accepted", "accept", "yes"), False),
}
_GUARDED = re.compile(GUARDED)
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+")


@dataclass(frozen=True)
class ListFile:
    """A table whose header has been checked. A task reads its rows."""

    location: str
    language: str  # helps to tell the encoding
    header: Header | None  # None for bare ids, one a line
    columns: tuple[int, ...]

    def rows(self) -> Iterator[list[tuple[int, list[str]]]]:
        """Batches of line numbers, each with the chosen cells. The id is the first."""
        rows = self._rows()
        while batch := list(islice(rows, BATCH_ROWS)):
            yield batch

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        lines = read_lines(self.location, language=self.language)
        header = self.header or Header(("id",), "\t", 0)
        for line, cells in read_rows(lines, header, self.location):
            if any(cells[len(header.names) :]):
                raise BnsparkError(
                    f"{self.location}, line {line} has more cells than there are columns. Give one record a "
                    "line, under a header that names the column document_id."
                )
            chosen = [cells[column] for column in self.columns]
            if not chosen[0]:
                raise BnsparkError(f"{self.location}, line {line} has no id.")
            if _ROUNDED.fullmatch(chosen[0]):
                raise BnsparkError(
                    f"{self.location}, line {line}: a spreadsheet has rounded the id to {chosen[0]}. "
                    "Keep the column of ids as text."
                )
            yield line, [_GUARDED.sub(r"\1", chosen[0]), *chosen[1:]]


def _column(keys: list[str], names: tuple[str, ...]) -> int | None:
    return next((keys.index(name) for name in names if name in keys), None)


def _open(location: str, language: str, options: CorpusOptions, *wanted: tuple[str, ...]) -> ListFile:
    location = absolute(location)
    names = ((column_key(options.id_column or _IDS[0]), *_IDS), *wanted)
    header = find_header(
        read_lines(location, language=language),
        lambda keys: all(_column(keys, each) is not None for each in names),
    )
    columns = tuple(_column(header.keys, each) or 0 for each in names) if header else (0,)
    return ListFile(location, language, header, columns)


def open_deleted(location: str, language: str, options: CorpusOptions) -> ListFile:
    file = _open(location, language, options)
    first = next((line.strip() for line in read_lines(file.location) if line.strip()), "")
    if not file.header and (first.startswith(("{", "[")) or first.count(",") + first.count(";")):
        raise BnsparkError(
            f"{location} is not a list of ids: it begins with {first[:80]!r}. Give one id a line, or CSV "
            "with a header that names the column document_id."
        )
    return file


def open_decisions(location: str, language: str, options: CorpusOptions) -> ListFile:
    file = _open(location, language, options, _SUBJECTS)
    if not file.header:
        raise BnsparkError(
            f"{location} has no header with the columns document_id and uri. Decisions are CSV or TSV, with "
            "one rejected subject a line."
        )
    keys = file.header.keys
    if "decision" in keys:
        return replace(file, columns=(*file.columns, keys.index("decision")))
    if len(keys) > 2:  # an export that was marked up under another name would lose every subject
        raise BnsparkError(
            f"{location} has further columns, but none named decision. Add it, with rejected or accepted "
            "on each line, or keep only the columns document_id and uri."
        )
    return file


def deleted_items(file: ListFile) -> Iterator[Item]:
    for batch in file.rows():
        yield "deleted", pa.record_batch([[cells[0] for _, cells in batch]], DELETED)


def decision_items(file: ListFile, thesaurus: Thesaurus) -> Iterator[Item]:
    resolver, uris = SubjectResolver(thesaurus, file.language), whole(thesaurus.concepts["uri"])
    for batch in file.rows():
        decided = [(line, cells) for line, cells in batch if all(cells[2:])]  # a blank decision is none yet
        lines, ids = [line for line, _ in decided], [cells[0] for _, cells in decided]
        verdicts = [_is_rejected(file, line, cells) for line, cells in decided]
        rows = pa.record_batch([ids, [None] * len(ids), verdicts, lines], DECISIONS)
        subjects = pa.array([cells[1:2] for _, cells in decided], pa.list_(pa.string()))
        offsets, concepts, _ = resolver.resolve(subjects)
        known = rows.take(rows_of(offsets)).set_column(
            1, DECISIONS.field(1), uris.take(concepts).cast(pa.string())
        )
        yield "decisions", known
        yield "decisions", rows.filter(offsets[1:] == offsets[:-1])


def _is_rejected(file: ListFile, line: int, cells: list[str]) -> bool:
    verdict = cells[2].casefold() if len(cells) > 2 else "rejected"
    if not cells[1]:
        raise BnsparkError(f"{file.location}, line {line} has no subject.")
    if verdict not in _VERDICTS:
        raise BnsparkError(
            f"{file.location}, line {line}: the decision {cells[2]!r} is not rejected or accepted."
        )
    return _VERDICTS[verdict]
