"""Take the subjects that cataloguers rejected out of the results, in a way that needs no text to undo."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.archive.digests import row_hashes
from bnspark.archive.rows import places, with_columns
from bnspark.arrays import list_array, list_parts, numbers, offsets_of, rows_of


def subject_keys(records: np.ndarray, uris: pa.Array) -> np.ndarray:
    """A number for each pair of a record's number and a URI."""
    if pa.types.is_dictionary(uris.type):
        return row_hashes(uris.dictionary)[numbers(uris.indices)] + records
    return row_hashes(uris) + records


class Decisions:
    """Those of one bucket. Of several about one subject of one record, the last in the file holds."""

    def __init__(self, rows: pa.RecordBatch) -> None:
        rows = rows.filter(rows["uri"].is_valid()).sort_by([("line", "descending")])
        last = np.unique(row_hashes(rows["document_id"], rows["uri"]), return_index=True)[1]
        rows = rows.take(last[numbers(rows["rejected"])[last]])
        self.ids = pc.unique(rows["document_id"])
        records = places(rows["document_id"], self.ids)
        self._rejected = subject_keys(records, rows["uri"])
        self._hashes = np.zeros(len(self.ids) + 1, np.int64)  # the last is for records with no decision
        np.add.at(self._hashes, records, row_hashes(rows["uri"]))

    def __len__(self) -> int:
        return len(self._rejected)

    def hashes(self, ids: pa.Array) -> np.ndarray:
        """For each record, a hash of the subjects that are rejected for it."""
        return self._hashes[places(ids, self.ids)]

    def apply(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Archive rows under these decisions, in place of any that were applied before."""
        ids, suggested, before = rows["document_id"], rows["results"], rows["before_decisions"]
        numbered = np.arange(len(rows))
        if before.null_count < len(rows):
            suggested = pa.concat_arrays([suggested, before]).take(
                numbered + len(rows) * numbers(before.is_valid())
            )
        results, before = suggested, None
        if len(self):
            offsets, subjects = list_parts(suggested)
            records = places(ids, self.ids)[rows_of(offsets)]
            kept = records < 0
            kept[~kept] = ~np.isin(subject_keys(records, subjects.field("uri"))[~kept], self._rejected)
            new_offsets = offsets_of(kept)[offsets]
            results = list_array(new_offsets, subjects.filter(kept))
            before = suggested.take(pa.array(numbered, mask=np.diff(new_offsets) == np.diff(offsets)))
        return with_columns(
            rows, rows.schema, results=results, before_decisions=before, decisions_hash=self.hashes(ids)
        )
