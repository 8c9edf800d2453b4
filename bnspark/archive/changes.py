"""A bucket's current subjects, and those that it gained and lost between two runs."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from bnspark.archive.buckets import Bucket
from bnspark.archive.decisions import subject_keys
from bnspark.archive.rows import EXPORTED, NAME, places, row_schema
from bnspark.arrays import list_array, list_parts, numbers, offsets_of, rows_of

_BATCH_ROWS = 1 << 15
_STATES = pa.array(["new", "changed", "removed"])


def current_schema(explain: bool) -> pa.Schema:
    return pa.schema([row_schema(explain).field(name) for name in EXPORTED])


def changes_schema(explain: bool) -> pa.Schema:
    subjects = row_schema(explain).field("results").type
    return pa.schema(
        {
            "document_id": pa.string(),
            "record": NAME,
            "added": subjects,
            "removed": subjects,
            "run": pa.int64(),
        }
    )


def _sliced(rows: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    return (rows[start : start + _BATCH_ROWS] for start in range(0, len(rows), _BATCH_ROWS))


def current(bucket: Bucket, explain: bool) -> Iterator[pa.RecordBatch]:
    return _sliced(bucket.read(bucket.records().sort_by("document_id"), current_schema(explain)))


def changes(before: Bucket, after: Bucket, explain: bool, run: int) -> Iterator[pa.RecordBatch]:
    """A row for each record that is new, is removed, or has other subjects. Other scores are no change."""
    old, new = before.records(), after.records()
    place = places(new["document_id"], old["document_id"])
    same = place >= 0
    for name in ("content_hash", "decisions_hash"):
        same &= np.append(numbers(old[name]), 0)[place] == numbers(new[name])
    gone = np.bincount(place[place >= 0], minlength=len(old)) == 0
    ids = pa.concat_arrays([new["document_id"].filter(~same), old["document_id"].filter(gone)]).sort()
    was, old_offsets, old_subjects = _subjects(before, old, ids, explain)
    stays, new_offsets, new_subjects = _subjects(after, new, ids, explain)
    old_keys = subject_keys(rows_of(old_offsets), old_subjects.field("uri"))
    new_keys = subject_keys(rows_of(new_offsets), new_subjects.field("uri"))
    added, removed = (
        list_array(offsets_of(kept)[offsets], subjects.filter(kept))
        for offsets, subjects, kept in (
            (new_offsets, new_subjects, ~np.isin(new_keys, old_keys)),
            (old_offsets, old_subjects, ~np.isin(old_keys, new_keys)),
        )
    )
    states = pa.DictionaryArray.from_arrays(was.astype(np.int32) + ~stays, _STATES)
    rows = pa.record_batch([ids, states, added, removed, np.full(len(ids), run)], changes_schema(explain))
    return _sliced(
        rows.filter((was != stays) | (numbers(added.value_lengths()) + numbers(removed.value_lengths()) > 0))
    )


def _subjects(
    bucket: Bucket, records: pa.RecordBatch, ids: pa.Array, explain: bool
) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    """For these ids: whether the bucket has each, and the offsets and values of their results."""
    records = records.filter(places(records["document_id"], ids) >= 0)
    results = bucket.read(records, pa.schema([row_schema(explain).field("results")]))["results"]
    place = places(ids, records["document_id"])
    return place >= 0, *list_parts(results.take(pa.array(place, mask=place < 0)))
