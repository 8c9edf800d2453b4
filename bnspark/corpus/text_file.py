"""A file of lines or other terminated records, read in blocks from any position.

A record belongs to the task in whose range it starts. Positions count the bytes of the file's content,
unpacked and in UTF-8, so they do not depend on how the file is read.
"""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import all_bytes, numbers
from bnspark.corpus.source import (
    MAX_RECORD_BYTES,
    TOO_LONG,
    InputFile,
    Reject,
    Request,
    rereading_pieces,
    shown,
)
from bnspark.errors import BnsparkError
from bnspark.store.decoding import (
    SAMPLE_BYTES,
    UTF8,
    compression_of,
    open_bytes,
    open_file,
    undecodable,
    unpacked,
    utf8_blocks,
)

BLOCK_BYTES = 2 << 20
BLANK = " \t\r\n\x1a"  # old Windows programs end a file with Ctrl-Z


class Frames(NamedTuple):
    """The whole records at the start of some bytes."""

    ends: np.ndarray
    line_counts: np.ndarray
    faults: dict[int, str]


Framer = Callable[
    [np.ndarray, int, bool], Frames
]  # the bytes, the terminator, and whether the file ends there


def frame_lines(data: np.ndarray, terminator: int, final: bool) -> Frames:
    ends = np.flatnonzero(data == terminator) + 1
    return Frames(ends, np.ones(len(ends), np.int64), {})


@dataclass
class Block:
    """Consecutive records, each with its terminator, and those among them that were rejected."""

    location: str
    records: pa.Array
    _lines: np.ndarray
    _lines_before: Callable[[], int]  # a task that jumped to its start counts them only if it must
    rejects: list[Reject] = field(default_factory=list)

    def lines(self) -> np.ndarray:
        return self._lines + self._lines_before()

    def record(self, row: int) -> str:
        return shown(self.records[row].as_buffer().to_pybytes())

    def buffer(self) -> pa.Buffer:
        """The records in one run."""
        return all_bytes(self.records)

    def keep(self, kept: np.ndarray) -> None:
        if not kept.all():
            self.records, self._lines = self.records.filter(kept), self._lines[kept]

    def reject(self, reasons: dict[int, str], ids: dict[int, str | None] | None = None) -> None:
        if reasons:
            lines = self.lines()
            for row, reason in reasons.items():
                self.rejects.append(
                    Reject(self.location, lines[row], (ids or {}).get(row), reason, self.record(row))
                )
            self.keep(~np.isin(np.arange(len(lines)), list(reasons)))


def invalid_rows(strings: pa.Array) -> list[int]:
    """The rows of a binary or string column that are not UTF-8."""
    data = strings.cast(pa.large_binary())
    try:
        data.cast(pa.large_string())
    except pa.ArrowInvalid:
        values = enumerate(data.to_pylist())
        return [row for row, value in values if value and value.decode(errors="ignore").encode() != value]
    return []


@dataclass(frozen=True)
class TextFile:
    file: InputFile
    compression: str | None
    size: int  # of the content; an estimate when the file is compressed
    encoding: str = UTF8
    terminator: bytes = b"\n"
    body: int = 0  # the position of the first record, below any byte-order mark and header
    header_lines: int = 0

    @property
    def can_jump(self) -> bool:
        return self.compression is None and self.encoding == UTF8

    @property
    def notes(self) -> tuple[str, ...]:
        if self.encoding.startswith("utf"):
            return ()
        return (f"{self.file.location} was read as {self.encoding}. If that is wrong, give --encoding.",)

    def max_pieces(self, parallelism: int, counts_lines: bool) -> int:
        if self.can_jump and not counts_lines:
            return max(256, parallelism)
        return rereading_pieces(parallelism, 4 if self.compression in ("bzip2", "xz") else 64)

    def raw_blocks(self, start: int, stop: int | None, framer: Framer = frame_lines) -> Iterator[Block]:
        """The records as bytes. Only `frame_lines` can find its way in the middle of a file."""
        jumps = self.can_jump and framer is frame_lines and start > self.body
        origin = start - 1 if jumps else self.body
        lines_before = cache(partial(self._count_lines, origin)) if jumps else lambda: self.header_lines
        line = 1
        for data, positions, frames in self._frames(origin, framer):
            lines = line + np.cumsum(frames.line_counts) - frames.line_counts
            line += int(frames.line_counts.sum())
            first, last = np.searchsorted(positions, [start, np.inf if stop is None else stop]).tolist()
            if first < last:
                offsets = np.concatenate([[0], frames.ends])[first : last + 1]
                buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
                records = pa.Array.from_buffers(pa.large_binary(), last - first, buffers)
                block = Block(self.file.location, records, lines[first:last], lines_before)
                faults = {row - first: reason for row, reason in frames.faults.items() if first <= row < last}
                block.reject(
                    faults
                    | dict.fromkeys(np.flatnonzero(np.diff(offsets) > MAX_RECORD_BYTES).tolist(), TOO_LONG)
                )
                yield block
            if last < len(positions):
                return

    def blocks(
        self, start: int, stop: int | None, framer: Framer = frame_lines, blank: str = BLANK
    ) -> Iterator[Block]:
        """The records as strings, without those that have only `blank` characters."""
        for block in self.raw_blocks(start, stop, framer):
            block.reject(dict.fromkeys(invalid_rows(block.records), undecodable(self.encoding)))
            block.records = block.records.view(pa.large_string())
            block.keep(numbers(pc.binary_length(pc.ascii_ltrim(block.records, blank))) > 0)
            yield block

    def first_block(self) -> Block | None:
        """The first records that can be read. A file in which all are rejected is refused."""
        reject = None
        for block in self.blocks(0, None):
            if len(block.records):
                return block
            reject = reject or next(iter(block.rejects), None)
        if reject:
            raise BnsparkError(f"{reject.file}, line {reject.line}: {reject.reason}.")
        return None

    def _content(self, origin: int) -> Iterator[bytes]:
        with open_bytes(self.file.location) as stream:
            if self.can_jump:
                stream.seek(origin)
                origin = 0
            for block in utf8_blocks(stream, self.encoding, BLOCK_BYTES):
                yield block[origin:]
                origin = max(0, origin - len(block))

    def _frames(self, position: int, framer: Framer) -> Iterator[tuple[bytes, np.ndarray, Frames]]:
        """Bytes, the position of each whole record in them, and their frames."""
        content, pending, final = self._content(position), b"", False
        while not final:
            parts, dropped = [pending], 0
            # Doubling keeps a long record from being scanned again for every block.
            while sum(map(len, parts)) <= min(2 * len(pending), max(len(pending), MAX_RECORD_BYTES + 1)):
                block = next(content, None)
                if block is None:
                    final = True
                    if parts[-1] and not parts[-1].endswith(self.terminator):
                        parts.append(self.terminator)
                    break
                if len(pending) > MAX_RECORD_BYTES + 1 and self.terminator not in block:
                    dropped += len(block)  # the record will be rejected, so memory need not hold it
                elif block:
                    parts.append(block)
            data = b"".join(parts)
            frames = framer(np.frombuffer(data, np.uint8), self.terminator[0], final)
            used = int(frames.ends[-1]) if len(frames.ends) else 0
            if used:
                yield data, position + np.concatenate([[0], frames.ends[:-1] + dropped]), frames
            position, pending = position + used + dropped, data[used:]

    def _count_lines(self, stop: int) -> int:
        count = 0
        with open_file(self.file.location) as stream:
            for position in range(0, stop, BLOCK_BYTES):
                data = np.frombuffer(stream.read(min(BLOCK_BYTES, stop - position)), np.uint8)
                count += int(np.count_nonzero(data == self.terminator[0]))
        return count


def inspect(file: InputFile) -> tuple[bytes, str | None, int]:
    """The start of a file's content, its compression, and the content's size."""
    with open_file(file.location) as stored, unpacked(stored, file.location) as stream:
        compression = compression_of(stored)
        sample = stream.read(SAMPLE_BYTES)
        if len(sample) < SAMPLE_BYTES or compression is None:
            return sample, compression, file.size if compression is None else len(sample)
        # Decompressors read ahead, so the ratio shows only after some megabytes.
        more = len(stream.read(7 * SAMPLE_BYTES))
        size = (SAMPLE_BYTES + more) * file.size // stored.tell()
        if compression == "gzip":
            # The trailer has the size exactly, but only modulo 4 GiB, and only of the last member.
            stated = int.from_bytes(stored.read_at(4, file.size - 4), "little")
            stated += max(0, round((size - stated) / 2**32)) * 2**32
            size = stated if size * 0.7 < stated < size * 4 else size
        return sample, compression, size


def open_text(file: InputFile, request: Request) -> tuple[TextFile, bytes]:
    """The file, and the start of its content in UTF-8 from the first line on."""
    stored, compression, size = inspect(file)
    codec = request.encoding_of(stored, file.location)
    sample = b"".join(utf8_blocks(io.BytesIO(stored), codec, SAMPLE_BYTES))
    old_mac = re.match(rb"[^\r\n]*\r+(?![\r\n])", sample) and sample.count(b"\r") > sample.count(b"\n")
    terminator = b"\r" if old_mac else b"\n"
    body = len(codecs.BOM_UTF8) if sample.startswith(codecs.BOM_UTF8) else 0
    size = size * len(sample) // len(stored) if sample[body:].strip() or len(stored) == SAMPLE_BYTES else 0
    return TextFile(file, compression, size, codec, terminator, body), sample[body:]
