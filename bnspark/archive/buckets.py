"""An archive's data files. Each holds rows of one bucket, and a newer file's row hides an older one's."""

import os
import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import fs, parquet

from bnspark.archive.routing import buckets_of
from bnspark.archive.rows import joined, places, with_columns
from bnspark.arrays import numbers
from bnspark.errors import BnsparkError
from bnspark.output.parts import write_part
from bnspark.store.files import resolve

DATA = "data"
DATA_FILE = re.compile(
    rf"{DATA}/run-(?P<run>\d+)-(?P<attempt>[0-9a-f]+)-bucket-(?P<bucket>\d+)-of-(?P<count>\d+)-[0-9a-f]+\.parquet"
)
_ROW_GROUP = 1 << 15
_KEYS = pa.schema(
    {
        "document_id": pa.string(),
        "removed": pa.bool_(),
        "content_hash": pa.int64(),
        "decisions_hash": pa.int64(),
    }
)
_NAMES = [
    f"{column}.list.element.{name}"
    for column in ("results", "before_decisions")
    for name in ("uri", "label", "notation")
]


@dataclass(frozen=True)
class DataFile:
    path: str  # within the archive
    rows: int
    size: int

    def named(self, part: str) -> int:
        """The run, bucket or count of buckets that its name gives."""
        found = DATA_FILE.fullmatch(self.path)
        assert found
        return int(found[part])


@dataclass(frozen=True)
class Bucket:
    """The files that hold one share of the ids in one run. They may date from another count of buckets."""

    archive: str
    number: int
    count: int
    files: tuple[DataFile, ...]  # newest first

    @contextmanager
    def _opened(self, file: DataFile) -> Iterator[parquet.ParquetFile]:
        store, folder = resolve(self.archive)
        try:
            with store.open_input_file(f"{folder}/{file.path}") as stream:
                yield parquet.ParquetFile(stream, read_dictionary=_NAMES)
        except (pa.ArrowInvalid, OSError) as error:
            raise BnsparkError(
                f"{self.archive}: {file.path} is missing or damaged ({error}). Copy it back from a backup, "
                "`bnspark restore` an earlier run, or reindex into a new archive."
            ) from error

    def keys(self, file_count: int | None = None) -> pa.RecordBatch:
        """Each id's newest row in the newest files: its hashes, and its position for `read`."""
        batches = []
        for file in self.files[:file_count]:
            with self._opened(file) as opened:
                batches += opened.read(_KEYS.names, use_threads=False).to_batches()
        keys = joined(batches, _KEYS)
        ids, positions = keys["document_id"], np.arange(len(keys))
        # The oldest file has no id twice, and is the large one: its ids need only be looked up.
        newer = places(ids, ids[: sum(file.rows for file in self.files[:file_count][:-1])])
        kept = (newer < 0) | (newer == positions)
        if any(file.named("count") < self.count for file in self.files):
            kept &= buckets_of(ids, self.count) == self.number
        return keys.append_column("position", pa.array(positions)).filter(kept)

    def records(self) -> pa.RecordBatch:
        """The `keys` of the records that the bucket holds now."""
        keys = self.keys()
        return keys.filter(pc.invert(keys["removed"]))

    def read(self, keys: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
        """The rows of these keys, in their order. Row groups that hold none of them are not read."""
        wanted, batches, start = numbers(keys["position"]), [], 0
        ordered = np.sort(wanted)

        def within(rows: int) -> np.ndarray:
            return ordered[slice(*np.searchsorted(ordered, [start, start + rows]))] - start

        for file in self.files:
            if not len(within(file.rows)):
                start += file.rows
                continue
            with self._opened(file) as opened:
                for group in range(opened.num_row_groups):
                    rows = opened.metadata.row_group(group).num_rows
                    if len(chosen := within(rows)):
                        table = opened.read_row_group(group, schema.names, use_threads=False)
                        table = table if len(chosen) == rows else table.take(chosen)
                        batches += [with_columns(batch, schema) for batch in table.to_batches()]
                    start += rows
        found = joined(batches, schema)
        return found if np.array_equal(wanted, ordered) else found.take(np.searchsorted(ordered, wanted))

    def write(self, rows: pa.RecordBatch, run: int, attempt: str) -> DataFile:
        store, folder = resolve(self.archive)
        name = f"run-{run:06}-{attempt}-bucket-{self.number:05}-of-{self.count:05}-{uuid.uuid4().hex[:8]}"
        path, order = f"{DATA}/{name}.parquet", pc.sort_indices(rows["document_id"])
        groups = (rows.take(order[start : start + _ROW_GROUP]) for start in range(0, len(rows), _ROW_GROUP))
        part = write_part(groups, store, f"{folder}/{path}", None)
        flush(store, part.path)
        return DataFile(path, part.rows, part.size)


def flush(store: fs.FileSystem, path: str) -> None:
    """Without this, a power cut could keep a later step and lose this file's content."""
    if isinstance(store, fs.LocalFileSystem):
        with open(path, "rb") as file:
            os.fsync(file.fileno())


def arrange(archive: str, files: Iterable[DataFile], count: int) -> list[Bucket]:
    held = defaultdict(list)
    for file in sorted(files, key=lambda file: (-file.named("run"), file.path)):
        number, of = file.named("bucket"), file.named("count")
        for target in range(number * count // of, -(-(number + 1) * count // of)):
            held[target].append(file)
    return [Bucket(archive, number, count, tuple(held[number])) for number in range(count)]
