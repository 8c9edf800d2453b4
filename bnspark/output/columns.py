"""Dictionary-encoded columns, made fit for writing and for Python."""

from typing import Any

import numpy as np
import pyarrow as pa

from bnspark.arrays import list_parts


def used_entries(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """The same values, with a dictionary of only those that occur, and no null in it.

    A batch names few of a thesaurus's concepts, and each entry that is kept must be encoded and stored.
    """
    entries = column.dictionary
    used = np.zeros(len(entries), bool)
    used[column.indices.drop_null().to_numpy()] = True
    if entries.null_count:
        used &= entries.is_valid().to_numpy(zero_copy_only=False)
    renumbered = pa.array(np.cumsum(used, dtype=np.int32) - 1, mask=~used if entries.null_count else None)
    return pa.DictionaryArray.from_arrays(renumbered.take(column.indices), entries.filter(used), safe=False)


def compacted(column: pa.Array) -> pa.Array:
    """`used_entries` for every dictionary inside a column, with each entry once."""
    if "dictionary<" not in str(column.type):
        return column
    if pa.types.is_dictionary(column.type):
        # Concepts can share a label, and one repeated entry makes the Parquet writer give up the dictionary.
        used = used_entries(column)
        distinct = used.dictionary.dictionary_encode()
        return pa.DictionaryArray.from_arrays(
            distinct.indices.take(used.indices), distinct.dictionary, safe=False
        )
    nulls = column.is_null() if column.null_count else None
    if pa.types.is_struct(column.type):
        fields = [compacted(field) for field in column.flatten()]
        return pa.StructArray.from_arrays(fields, [field.name for field in column.type], mask=nulls)
    offsets, values = list_parts(column)
    return pa.ListArray.from_arrays(offsets.astype(np.int32), compacted(values), mask=nulls)


def python_rows(table: pa.Table) -> list[dict[str, Any]]:
    """`to_pylist`, which is seven times faster on a column without dictionaries."""
    return table.cast(pa.schema(_decoded(pa.struct(table.schema)))).to_pylist()


def _decoded(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_decoded(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_decoded(kind.value_type))
    return kind.value_type if pa.types.is_dictionary(kind) else kind
