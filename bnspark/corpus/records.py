"""The one shape in which every corpus reaches the jobs, whatever its files look like."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import whole
from bnspark.corpus.values import as_languages, as_names, as_subjects

# id and text are never null. The rest is null where the corpus lacks it or the job did not ask for it.
DOCUMENTS = pa.schema(
    [
        ("id", pa.string()),
        ("text", pa.large_string()),
        ("subjects", pa.list_(pa.string())),  # URIs without brackets, or labels
        ("label", pa.string()),
        ("language", pa.string()),
    ]
)

REJECTED = pa.schema(
    [
        ("file", pa.string()),
        ("line", pa.int64()),  # the record's number, in a format without lines
        ("id", pa.string()),  # null when it could not be read
        ("reason", pa.string()),
        ("record", pa.string()),  # as it stood in the file
    ]
)

# A batch is large enough to hide Python's overhead, and small enough to keep a worker's memory flat.
BATCH_ROWS = 16_384
BATCH_BYTES = 4 << 20


@dataclass(frozen=True)
class Chunk:
    """Consecutive records of a file. Documents from token Parquet keep their `tokens` column."""

    documents: pa.RecordBatch
    rejected: pa.RecordBatch


class Split(Protocol):
    """One task's share of a corpus. It is small and can be pickled."""

    def read(self) -> Iterator[Chunk]: ...


def _column(values: Any) -> pa.Array:
    is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
    return whole(values if is_arrow else pa.array(values, from_pandas=True))  # pandas marks a gap with NaN


def document_batch(
    texts: Sequence[str | None] | pa.Array,
    *,
    ids: Sequence[str] | pa.Array | None = None,
    subjects: Sequence[Iterable[str]] | pa.Array | None = None,
    labels: Sequence[str] | pa.Array | None = None,
    languages: Sequence[str | None] | pa.Array | None = None,
) -> pa.RecordBatch:
    """Documents held in memory, read as a file's would be. Without ids they are numbered from 0."""
    text = _column(texts).cast(pa.large_string()).fill_null("")
    given = [
        pa.array(np.arange(len(text))) if ids is None else _column(ids),
        text,
        None if subjects is None else as_subjects(_column(subjects)),
        None if labels is None else as_names(_column(labels)),
        None if languages is None else as_languages(_column(languages)),
    ]
    columns = [
        pa.nulls(len(text), field.type) if values is None else values.cast(field.type)
        for field, values in zip(DOCUMENTS, given, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=DOCUMENTS)


def document_batches(texts: Sequence[str | None] | pa.Array, **columns: Any) -> list[pa.RecordBatch]:
    """`document_batch`, in slices of about BATCH_ROWS and BATCH_BYTES. There is at least one."""
    for name, values in {"texts": texts, **columns}.items():
        # Arrow would take a string's characters or a mapping's keys, and a set in any order.
        if values is None or isinstance(values, str | bytes | Mapping | Set):
            given = "one string" if isinstance(values, str | bytes) else type(values).__name__
            raise TypeError(f"Give a list of {name}, not {given}.")
    for name, values in columns.items():
        if len(values) != len(texts):
            raise ValueError(f"There are {len(texts)} texts but {len(values)} {name}.")
    batch = document_batch(texts, **columns)
    sizes = np.maximum(pc.binary_length(batch["text"]).to_numpy(), BATCH_BYTES // BATCH_ROWS)
    cuts = [0, *(np.flatnonzero(np.diff(np.cumsum(sizes) // BATCH_BYTES)) + 1), len(batch)]
    return [batch[start:end] for start, end in pairwise(cuts)]
