"""JSON Lines, formatted a whole column at a time."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import all_bytes, list_array, list_parts, string_buffers
from bnspark.output.columns import used_entries


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())


def concatenate(*pieces: str | pa.Array) -> pa.Array:
    """Join columns of large strings and constants, row by row. A null piece makes the row null."""
    return pc.binary_join_element_wise(*(_text(p) if isinstance(p, str) else p for p in (*pieces, "")))


def _quoted(strings: pa.Array) -> pa.Array:
    strings = strings.cast(pa.large_string())
    data = string_buffers(strings)[1]
    special = np.unique(data[(data < 0x20) | (data == ord('"')) | (data == ord("\\"))])
    for code in special[::-1]:  # the backslash first, as every escape adds one
        strings = pc.replace_substring(strings, chr(code), json.dumps(chr(code))[1:-1])
    if (data >= 0x80).any():  # many readers of lines also break them at these
        for separator in "\x85\u2028\u2029":
            strings = pc.replace_substring(strings, separator, json.dumps(separator)[1:-1])
    return concatenate('"', strings, '"')


def _members(names: list[str], columns: list[pa.Array]) -> list[str | pa.Array]:
    pieces: list[str | pa.Array] = []
    for name, column in zip(names, columns, strict=True):
        pieces += [f"{',' if pieces else '{'}{json.dumps(name)}:", to_json(column)]
    return pieces


def to_json(column: pa.Array) -> pa.Array:
    """Each value as JSON text."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        column = used_entries(column)
        text = to_json(column.dictionary).take(column.indices)
    elif pa.types.is_struct(kind):
        text = concatenate(*_members([field.name for field in kind], column.flatten()), "}")
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
        offsets, values = list_parts(column)
        text = concatenate("[", pc.binary_join(list_array(offsets, to_json(values)), _text(",")), "]")
    elif pa.types.is_floating(kind):
        text = pc.if_else(pc.is_finite(column), column, None).cast(pa.large_string())
    elif pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        text = column.cast(pa.large_string())
    else:
        text = _quoted(column)
    if pa.types.is_nested(kind) and column.null_count:
        text = pc.if_else(column.is_valid(), text, None)
    return text.fill_null("null") if text.null_count else text


def json_lines(rows: pa.RecordBatch) -> pa.Buffer:
    return all_bytes(concatenate(*_members(rows.schema.names, rows.columns), "}\n"))
