"""One bucket's night: compare what was seen with what is stored, write the difference, and compact."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.archive.buckets import Bucket, DataFile
from bnspark.archive.decisions import Decisions
from bnspark.archive.lists import DECISIONS, DELETED
from bnspark.archive.routing import Item, by_kind
from bnspark.archive.rows import joined, places, row_schema, with_columns
from bnspark.arrays import numbers
from bnspark.errors import BnsparkError

# A rejected record has no hash, and perhaps no id.
SEEN = pa.schema({"document_id": pa.string(), "content_hash": pa.int64()})
NAMED = 100  # the most ids that a bucket names for one finding

_MAX_FILES = 8
_MAX_DEAD = 0.25  # rows that are hidden or mark a removal, for each record


@dataclass(frozen=True)
class Night:
    run: int
    attempt: str
    explain: bool
    partial: bool
    removing: bool = True


@dataclass
class Outcome:
    files: tuple[DataFile, ...] = ()  # all that the bucket now has
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)

    def note(self, finding: str, values: pa.Array) -> None:
        if len(values):
            self.counts[finding] = len(values)
            self.examples[finding] = values.sort()[:NAMED].to_pylist()


def compare(seen: pa.RecordBatch, stored: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
    """Each seen record's place among the stored ones or -1, and whether it must be scored."""
    place = places(seen["document_id"], stored["document_id"])
    hashes = np.append(numbers(stored["content_hash"]), 0)
    return place, (place < 0) | (hashes[place] != numbers(seen["content_hash"]))


def update(bucket: Bucket, items: Iterable[Item], night: Night) -> Outcome:
    arrived, schema, outcome = by_kind(items), row_schema(night.explain), Outcome(bucket.files)
    seen, stored = joined(arrived.pop("seen", []), SEEN), bucket.records()
    rejected = seen["document_id"].filter(seen["content_hash"].is_null())
    deleted = pc.unique(joined(arrived["deleted"], DELETED)["document_id"])
    outcome.note("deleted_and_given", seen["document_id"].filter(places(seen["document_id"], deleted) >= 0))
    seen = seen.filter(seen["content_hash"].is_valid())
    ids, stored_ids = seen["document_id"], stored["document_id"]
    place, stale = compare(seen, stored)
    times = np.bincount(place[place >= 0], minlength=len(stored))
    new = pc.value_counts(ids.filter(place < 0))
    repeated = [stored_ids.filter(times > 1), new.field("values").filter(numbers(new.field("counts")) > 1)]
    outcome.note("duplicate_ids", pa.concat_arrays(repeated))
    if outcome.examples:
        return outcome

    missing = places(stored_ids, deleted) >= 0 if night.partial else times == 0
    missing &= places(stored_ids, rejected) < 0
    removed = missing & night.removing
    kept = ~removed
    kept[place[stale & (place >= 0)]] = False
    lines = joined(arrived["decisions"], DECISIONS)
    decisions = Decisions(lines)
    decided = kept & (decisions.hashes(stored_ids) != numbers(stored["decisions_hash"]))

    scored = _scored(arrived.pop("scored", []), seen.filter(stale), schema)
    rows = decisions.apply(joined([scored, bucket.read(stored.filter(decided), schema)], schema))
    rows = with_columns(rows, schema, run=night.run, removed=False)
    marks = with_columns(stored.filter(removed), schema, run=night.run, removed=True)
    outcome.files = _save(bucket, rows, marks, stored.filter(kept & ~decided), night)
    outcome.counts.update(
        records=len(scored) + int(kept.sum()),
        new=len(new),
        changed=len(scored) - len(new),
        removed=len(marks),
        unchanged=len(seen) - len(scored),
        decided=int(decided.sum()),
        missing=int(missing.sum()),
        without_id=rejected.null_count,
        decisions=len(decisions),
    )
    outcome.note(
        "unknown_deleted", deleted.filter(places(deleted, stored_ids) < 0) if len(deleted) else deleted
    )
    outcome.note("unknown_subjects", lines["line"].filter(lines["uri"].is_null()))
    if len(decisions):
        known = pa.concat_arrays([stored_ids, scored["document_id"]])
        outcome.note("unknown_decided", decisions.ids.filter(places(decisions.ids, known) < 0))
    return outcome


def _scored(batches: list[pa.RecordBatch], stale: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The rows of the stale records. A partial corpus is scored whole, so there may be others."""
    rows = joined([with_columns(batch, schema) for batch in batches], schema)
    needed = np.isin(numbers(rows["content_hash"]), numbers(stale["content_hash"]), kind="sort")
    if needed.sum() != len(stale):
        raise BnsparkError("The corpus changed while it was being read. Run the command again.")
    return rows if needed.all() else rows.filter(needed)


def _save(
    bucket: Bucket, rows: pa.RecordBatch, marks: pa.RecordBatch, untouched: pa.RecordBatch, night: Night
) -> tuple[DataFile, ...]:
    """Add a file of tonight's rows and marks of removal, or one that also takes the place of older files."""
    files, changes = bucket.files, len(rows) + len(marks)
    regrouped = any(file.named("count") != bucket.count for file in files)
    if not (changes or regrouped):
        return files
    records = len(rows) + len(untouched)
    dead = sum(file.rows for file in files) + changes - records
    # Each bucket has its own limit, so that they are not all rewritten on one night.
    if regrouped or dead > _MAX_DEAD * records * (1 - bucket.number / bucket.count / 2):
        parts, files = [rows, bucket.read(untouched, rows.schema)], ()
    elif len(files) >= _MAX_FILES:  # all but the oldest, which is the large one
        parts, keys = [rows, marks], bucket.keys(len(files) - 1)
        tonight = pa.concat_arrays([part["document_id"] for part in parts])
        parts.append(bucket.read(keys.filter(places(keys["document_id"], tonight) < 0), rows.schema))
        files = files[-1:]
    else:
        parts = [rows, marks]
    written = joined(parts, rows.schema)
    return (bucket.write(written, night.run, night.attempt), *files) if len(written) else files
