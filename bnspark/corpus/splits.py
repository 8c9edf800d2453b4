"""Share sources out among tasks in even, consecutive runs, and their records in even batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import numbers, offsets_of
from bnspark.corpus.records import BATCH_BYTES, BATCH_ROWS, Chunk
from bnspark.corpus.source import Source

MIN_SPLIT_BYTES = 1 << 20  # less is done sooner than another task starts
MAX_SPLIT_BYTES = 64 << 20


@dataclass(frozen=True)
class Pieces:
    pieces: tuple[tuple[Source, int, int | None], ...]

    def read(self) -> Iterator[Chunk]:
        return even_chunks(chunk for source, start, stop in self.pieces for chunk in source.read(start, stop))


def plan_splits(sources: Sequence[Source], parallelism: int) -> list[Pieces]:
    total = sum(source.size for source in sources)
    rounds = -(-total // (MAX_SPLIT_BYTES * parallelism))
    possible = sum(source.max_pieces(parallelism) for source in sources)
    count = max(1, min(rounds * parallelism, total // MIN_SPLIT_BYTES, possible))
    if count > parallelism:
        count -= count % parallelism
    shares: list[list[tuple[Source, int, int | None]]] = [[] for _ in range(count)]
    before = 0
    for source in sources:
        # A piece costs a task the opening of a file, which a sliver is not worth.
        sliver = total // count // 16
        shared = range(before * count // total + 1, (before + source.size) * count // total + 1)
        cuts = [share * total // count - before for share in shared]
        cuts = [cut for cut in cuts if sliver < cut < source.size - sliver]
        if len(cuts) >= (most := source.max_pieces(parallelism)):
            cuts = [piece * source.size // most for piece in range(1, most)]
        for start, stop in pairwise([0, *cuts, source.size]):
            share = min(count - 1, (before + (start + stop) // 2) * count // total)
            # The size may be an estimate, so the last piece runs to the end, wherever that is.
            shares[share].append((source, start, None if stop == source.size else stop))
        before += source.size
    return [Pieces(tuple(share)) for share in shares if share]


def even_chunks(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Join small chunks and cut large ones, to BATCH_ROWS and BATCH_BYTES of text."""
    held: list[Chunk] = []
    rows = size = 0
    for chunk in (part for whole in chunks for part in _cut(whole)):
        more_rows = len(chunk.documents) + len(chunk.rejected)
        more_size = (pc.sum(pc.binary_length(chunk.documents["text"])).as_py() or 0) + chunk.rejected.nbytes
        full = rows + more_rows > BATCH_ROWS or size + more_size > BATCH_BYTES
        if held and (full or chunk.documents.schema != held[0].documents.schema):
            yield _joined(held)
            held, rows, size = [], 0, 0
        if more_rows:
            held.append(chunk)
            rows, size = rows + more_rows, size + more_size
    if held:
        yield _joined(held)


def _cut(chunk: Chunk) -> Iterator[Chunk]:
    documents, rejected = chunk.documents, chunk.rejected
    ends = offsets_of(numbers(pc.binary_length(documents["text"])))
    parts = max(1, -(-len(documents) // BATCH_ROWS))
    start = 0
    while start < len(documents) or len(rejected):
        fitting = int(np.searchsorted(ends, ends[start] + BATCH_BYTES, "right")) - 1
        stop = min(len(documents), start + -(-len(documents) // parts), max(start + 1, fitting))
        yield Chunk(documents[start:stop], rejected)
        start, rejected = stop, rejected[:0]


def _joined(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    documents = pa.concat_batches([chunk.documents for chunk in chunks])
    return Chunk(documents, pa.concat_batches([chunk.rejected for chunk in chunks]))
