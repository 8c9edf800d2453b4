"""What the files say, by URI, before any of it is checked. Every reader adds to one Statements."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto

import pyarrow as pa

_SCHEMA = pa.schema([("uri", pa.string()), ("value", pa.string()), ("language", pa.string())])

# Readers hand over their rows this often, so that a large file is held as Arrow and not as Python strings.
CHUNK_ROWS = 100_000
BLANK_NODE = "_:"  # starts the name of whatever has no URI


class Says(Enum):
    """What a statement says of its URI."""

    CONCEPT = auto()
    DEPRECATED = auto()
    PREFERRED = auto()
    ALTERNATIVE = auto()
    HIDDEN = auto()
    NAME = auto()  # a label that stands in for a missing preferred one
    NOTATION = auto()
    BROADER = auto()
    RELATED = auto()
    IN_SCHEME = auto()
    IN_COLLECTION = auto()
    REPLACED_BY = auto()


class Statements:
    """Rows of (uri, value, language), filed under what they say."""

    def __init__(self) -> None:
        self._tables: dict[Enum, list[pa.Table]] = defaultdict(list)
        self._rows: dict[Enum, list[tuple[str, str, str]]] = defaultdict(list)

    def add(self, says: Enum, uri: str, value: str = "", language: str = "") -> None:
        rows = self._rows[says]
        rows.append((uri, value, language))
        if len(rows) >= CHUNK_ROWS:
            self._flush(says)

    def extend(
        self,
        says: Enum,
        uris: Sequence[str] | pa.ChunkedArray,
        values: Sequence[str] | pa.ChunkedArray | None = None,
        languages: Sequence[str] | pa.ChunkedArray | None = None,
    ) -> None:
        blank = pa.repeat("", len(uris))
        columns = [blank if column is None else column for column in (uris, values, languages)]
        self._tables[says].append(pa.table(columns, schema=_SCHEMA))

    def __getitem__(self, says: Enum) -> pa.Table:
        self._flush(says)
        return pa.concat_tables([_SCHEMA.empty_table(), *self._tables[says]])

    def _flush(self, says: Enum) -> None:
        if rows := self._rows.pop(says, None):
            self.extend(says, *zip(*rows, strict=True))
