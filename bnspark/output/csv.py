"""CSV in long form, in which no cell can run as a spreadsheet formula."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import all_bytes, list_parts, offsets_of, rows_of
from bnspark.output.columns import used_entries
from bnspark.output.jsonl import concatenate, to_json

# Spreadsheets skip leading blanks, and some take the full-width signs too.
_SIGN = r"[=+\-@＝＋－＠]"
_FORMULA = rf"^([\t\r\n]|[\s\p{{Z}}]*{_SIGN})"
GUARDED = rf"^'({_SIGN})"  # an id as `inert` left it. Replacing this by its group gives the id back.


def _is_records(kind: pa.DataType) -> bool:
    return (pa.types.is_list(kind) or pa.types.is_large_list(kind)) and pa.types.is_struct(kind.value_type)


def long_form(rows: pa.RecordBatch) -> dict[str, pa.Array]:
    """One row for each record in a row's lists, or one with empty cells if it has none.

    Several lists, such as the subjects added and removed, are told apart by a column `change`.
    """
    lists = [field.name for field in rows.schema if _is_records(field.type)]
    if not lists:
        return dict(zip(rows.schema.names, rows.columns, strict=True))
    offsets, values = zip(*(list_parts(rows[name]) for name in lists), strict=True)
    bare = np.flatnonzero(sum(np.diff(each) for each in offsets) == 0)
    owners = np.concatenate([*map(rows_of, offsets), bare])
    order = np.argsort(owners, kind="stable")
    starts = offsets_of(np.array([len(each) for each in values]))
    picked = pa.array(order, mask=order >= starts[-1])
    records = (pa.concat_arrays(values) if len(lists) > 1 else values[0]).take(picked)
    columns = {}
    for name in rows.schema.names:
        if name not in lists:
            columns[name] = pa.DictionaryArray.from_arrays(owners[order], rows[name], safe=False)
        elif name == lists[0]:
            if len(lists) > 1:
                columns["change"] = pa.DictionaryArray.from_arrays(
                    pa.array(rows_of(starts)).take(picked), lists
                )
            for field, column in zip(records.type, records.flatten(), strict=True):
                columns[f"{name}_{field.name}" if field.name in rows.schema.names else field.name] = column
    return columns


def inert(strings: pa.Array) -> pa.Array:
    """Put an apostrophe before any text that a spreadsheet would take for a formula."""
    return pc.replace_substring_regex(strings.cast(pa.large_string()), _FORMULA, r"'\1", max_replacements=1)


def _cells(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_dictionary(kind):
        column = used_entries(column)
        return _cells(column.dictionary).take(column.indices).fill_null("")
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return column.cast(pa.large_string()).fill_null("")
    if pa.types.is_nested(kind):
        column = pc.if_else(column.is_valid(), to_json(column), None)
    return concatenate('"', pc.replace_substring(inert(column), '"', '""'), '"').fill_null("")


def csv_header(schema: pa.Schema) -> bytes:
    return (",".join(long_form(pa.RecordBatch.from_pylist([], schema))) + "\n").encode()


def csv_rows(rows: pa.RecordBatch) -> pa.Buffer:
    pieces = [piece for column in long_form(rows).values() for piece in (",", _cells(column))]
    return all_bytes(concatenate(*pieces[1:], "\n"))
