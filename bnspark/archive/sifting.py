"""Tell, as the corpus is read, which records need scoring. Of the others only an id and a hash go on."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from bnspark.archive.buckets import Bucket
from bnspark.archive.routing import Item, by_kind, gathered, pieces, route
from bnspark.archive.update import SEEN, compare
from bnspark.arrays import numbers
from bnspark.corpus.records import BATCH_BYTES, Chunk, Split
from bnspark.engine import Dataset

Hasher = Callable[[pa.RecordBatch], np.ndarray]

MAX_SHARED_HASHES = 1 << 24  # 128 MB in each worker


def stored_hashes(buckets: Iterable[Bucket]) -> np.ndarray:
    """Sorted. Buckets are taken one at a time, and their ids are not kept."""
    return np.sort(np.concatenate([numbers(bucket.records()["content_hash"]) for bucket in buckets]))


def _among(hashes: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(hashes), bool)
    found, order = np.empty(len(hashes), bool), np.argsort(hashes)  # sorted look-ups miss the cache less
    found[order] = ordered.take(np.searchsorted(ordered, hashes[order]), mode="clip") == hashes[order]
    return found


def _sift(
    chunks: Iterable[Chunk], hasher: Hasher, is_stale: Callable[[np.ndarray], np.ndarray]
) -> Iterator[Item]:
    for chunk in chunks:
        documents, hashes = chunk.documents, hasher(chunk.documents)
        yield "seen", pa.record_batch([documents["id"], hashes], SEEN)
        if len(rejected := chunk.rejected["id"]):
            yield "seen", pa.record_batch([rejected, pa.nulls(len(rejected), pa.int64())], SEEN)
        if (stale := is_stale(hashes)).any():
            documents = documents.append_column("content_hash", pa.array(hashes))
            yield "stale", documents if stale.all() else documents.filter(stale)


def sift_once(chunks: Dataset[Chunk], hasher: Hasher, known: np.ndarray) -> Dataset[Item]:
    """Every task is given all of the archive's hashes, so the corpus is read once."""
    shared = chunks.engine.share(known)
    return chunks.map_partitions(
        lambda part: gathered(_sift(part, hasher, lambda hashes: ~_among(hashes, shared())), BATCH_BYTES)
    )


def sift_twice(
    chunks: Dataset[Chunk], splits: Sequence[Split], hasher: Hasher, buckets: list[Bucket]
) -> Dataset[Item]:
    """With too many hashes to share, the buckets tell each split what to score when it is read again."""
    engine = chunks.engine
    shared = engine.share(buckets)

    def survey(number: int, part: Iterator[Chunk]) -> Iterator[Item]:
        for documents in (chunk.documents for chunk in part):
            columns = [documents["id"], hasher(documents), np.full(len(documents), number, np.int32)]
            yield "seen", pa.record_batch(columns, [*SEEN.names, "split"])

    def answer(number: int, items: Iterator[Item]) -> Iterator[tuple[int, Split | np.ndarray]]:
        if batches := by_kind(items)["seen"]:
            seen = pa.concat_batches(batches)
            stale = seen.filter(compare(seen, shared()[number].records())[1])
            for split, piece in pieces(stale.select(["content_hash"]), numbers(stale["split"])):
                yield split, numbers(piece["content_hash"])

    def reread(arrived: Iterator[Split | np.ndarray]) -> Iterator[Item]:
        items = list(arrived)
        split = next(item for item in items if not isinstance(item, np.ndarray))
        hashes = [item for item in items if isinstance(item, np.ndarray)]
        wanted = np.sort(np.concatenate([np.zeros(0, np.int64), *hashes]))
        return gathered(_sift(split.read(), hasher, lambda found: _among(found, wanted)), BATCH_BYTES)

    answers = route(chunks.map_numbered(survey), len(buckets)).map_numbered(answer)
    numbered: Dataset[tuple[int, Split | np.ndarray]] = engine.distribute([splits]).map_partitions(
        lambda one: enumerate(next(one))
    )
    return answers.union(numbered).shuffle(len(splits)).map_partitions(reread)
