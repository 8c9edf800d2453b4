"""The rows of an archive. Stored archives depend on every name and type here."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import numbers

NAME = pa.dictionary(pa.int32(), pa.string())
SUBJECT = {"uri": NAME, "label": NAME, "notation": NAME, "score": pa.float32()}
_SPAN = {"words": pa.string(), "start": pa.int32(), "end": pa.int32()}
_EXPLANATION = pa.struct(
    {
        "label": pa.string(),
        "partial": pa.bool_(),
        "matches": pa.list_(pa.struct(_SPAN)),
        "neighbours": pa.list_(pa.struct(dict.fromkeys(("uri", "label", "relation"), pa.string()))),
        "terms": pa.list_(pa.struct(_SPAN | {"weight": pa.float32()})),
    }
)
EXPORTED = ["document_id", "results", "confidence"]


def row_schema(explain: bool) -> pa.Schema:
    results = pa.list_(pa.struct(SUBJECT | ({"explanation": _EXPLANATION} if explain else {})))
    return pa.schema(
        {
            "document_id": pa.string(),
            "results": results,
            "confidence": pa.float32(),
            "run": pa.int64(),  # of a record's rows, the one with the highest run holds
            "removed": pa.bool_(),
            "before_decisions": results,  # null unless a decision took a subject out of the results
            "content_hash": pa.int64(),
            "decisions_hash": pa.int64(),
        }
    )


def with_columns(rows: pa.RecordBatch, schema: pa.Schema, **columns: object) -> pa.RecordBatch:
    """The rows in this schema, with some columns set to an array or to one value. The rest is null."""

    def column(field: pa.Field) -> pa.Array:
        values = columns.get(field.name, rows[field.name] if field.name in rows.schema.names else None)
        if values is None:
            return pa.nulls(len(rows), field.type)
        if isinstance(values, int):
            values = np.full(len(rows), values)
        return (values if isinstance(values, pa.Array) else pa.array(values)).cast(field.type)

    return pa.record_batch([column(field) for field in schema], schema)


def joined(batches: list[pa.RecordBatch], schema: pa.Schema) -> pa.RecordBatch:
    filled = [batch for batch in batches if len(batch)]
    if len(filled) > 1:
        return pa.concat_batches(filled)
    return filled[0] if filled else pa.RecordBatch.from_pylist([], schema)


def places(values: pa.Array, among: pa.Array) -> np.ndarray:
    """Where each value first stands among the others, or -1."""
    if not len(among):
        return np.full(len(values), -1, np.int32)
    return numbers(pc.index_in(values, among).fill_null(-1))
