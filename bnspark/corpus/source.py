"""What a format's reader is given, and what it must provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

import pyarrow as pa

from bnspark.corpus.options import CorpusOptions
from bnspark.corpus.records import REJECTED, Chunk
from bnspark.store.decoding import encoding_of

if TYPE_CHECKING:
    from bnspark.text.analyzer import Analyzer

# "any" reads the subjects and the label where a file has them, and demands neither.
Need = Literal["subjects", "label", "any"] | None

MAX_RECORD_BYTES = 64 << 20
MAX_NESTING = 100
TOO_LONG = f"it is past the limit of {MAX_RECORD_BYTES >> 20} MiB for one record"
TOO_DEEP = f"it is past the limit of {MAX_NESTING} levels of nesting"
SHOWN_BYTES = 1000  # of a rejected record that is too long to keep


@dataclass(frozen=True)
class Request:
    options: CorpusOptions
    need: Need
    analyzer: "Analyzer | None"

    def encoding_of(self, sample: bytes, location: str) -> str:
        return encoding_of(
            sample, location, self.options.encoding, self.analyzer.language if self.analyzer else None
        )

    def wants(self, role: str) -> bool:
        return role not in ("subjects", "label") or self.need in (role, "any")


@dataclass(frozen=True, slots=True)
class InputFile:
    location: str
    path: str  # inside its store
    name: str  # short, and unique in the corpus: ids are made from it
    size: int  # as stored
    format: str
    category: str = ""  # the folder that it is filed under
    subject_file: str | None = None  # Annif's .tsv or .key beside a document


class Reject(NamedTuple):
    file: str
    line: int
    id: str | None
    reason: str
    record: str


def chunk_of(documents: pa.RecordBatch, rejects: Iterable[Reject]) -> Chunk:
    rows = [reject._asdict() for reject in sorted(rejects, key=lambda reject: reject[:2])]
    return Chunk(documents, pa.RecordBatch.from_pylist(rows, REJECTED))


def shown(record: bytes) -> str:
    """A rejected record as text, with escapes for the bytes that are not UTF-8."""
    kept = record if len(record) <= MAX_RECORD_BYTES else record[:SHOWN_BYTES]
    return kept.decode(errors="backslashreplace").rstrip("\r\n")


@dataclass
class Source(ABC):
    """A file that has passed its checks. Each record lies at one position from 0 to about `size`."""

    size: int  # roughly the bytes of its records, unpacked; 0 only when it has none
    roles: frozenset[str]  # which of id, subjects and label it has, of those that were wanted
    notes: tuple[str, ...] = field(default=(), kw_only=True)  # guesses that the user should hear of

    def max_pieces(self, parallelism: int) -> int:
        """How many tasks may share it before they waste too much in getting to their start."""
        return 1

    @abstractmethod
    def read(self, start: int, stop: int | None) -> Iterator[Chunk]:
        """The records whose position is at least `start` and below `stop`."""


@dataclass
class EmptySource(Source):
    size: int = 0
    roles: frozenset[str] = frozenset()

    def read(self, start: int, stop: int | None) -> Iterator[Chunk]:
        return iter(())


def rereading_pieces(parallelism: int, limit: int = 64) -> int:
    """For a file that every task must pass through from its first byte: about one piece a core."""
    return min(limit, parallelism * -(-4 // parallelism))
