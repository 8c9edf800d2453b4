"""JSON objects read one at a time: to learn a file's columns, and where Arrow's reader gives up."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import pyarrow as pa

from bnspark.corpus.columns import Columns
from bnspark.corpus.source import MAX_NESTING, TOO_DEEP
from bnspark.corpus.values import as_subjects

Path = tuple[str, ...]  # keys, from the record down

_NOT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


class Integer(str):
    """A whole number, as it was spelled."""


_DECODER = json.JSONDecoder(parse_int=Integer, parse_float=str, parse_constant=lambda _: None)


def too_deep(text: str) -> bool:
    if text.count("{") + text.count("[") <= MAX_NESTING:
        return False
    steps = (1 if bracket in "[{" else -1 for bracket in _NOT_BRACKETS.sub("", text))
    return any(depth > MAX_NESTING for depth in accumulate(steps))


def parse(text: str) -> Any:
    """Numbers stay strings, so that an id keeps its spelling. Raises ValueError."""
    if too_deep(text):
        raise ValueError(TOO_DEEP)
    return _DECODER.decode(text.removeprefix("\ufeff"))


def parse_object(line: str) -> dict[str, Any]:
    try:
        return as_object(parse(line))
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON ({error.msg}: character {error.pos + 1})") from error


def as_object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    return value


def leaves(record: dict[str, Any], above: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from leaves(value, (*above, key))
        else:
            yield (*above, key), value


def column_paths(records: Iterable[dict[str, Any]]) -> dict[str, Path]:
    """The records' columns. One inside an object has a dotted name."""
    return {".".join(path): path for record in records for path, _ in leaves(record)}


def value_at(record: Any, path: Path) -> Any:
    for key in path:
        record = record.get(key) if isinstance(record, dict) else None
    return record


def _string(value: Any, name: str) -> str | None:
    if value is not None and not isinstance(value, str):
        kind = {"dict": "an object", "list": "a list"}.get(type(value).__name__, "true or false")
        raise ValueError(f"its {name!r} is {kind}, where text belongs")
    if value and not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise ValueError(f"its {name!r} has half of a surrogate pair")
    return value


def _subject(value: Any, name: str) -> str | None:
    if not isinstance(value, dict):
        return _string(value, name)
    uri, label = (_string(value.get(key), name) for key in ("uri", "label"))
    return uri if uri and uri.strip() else label


def row_of(record: dict[str, Any], columns: Columns, paths: dict[str, Path]) -> dict[str, Any]:
    """The cells that are in use: strings, or a list of them for the subjects. Raises ValueError."""
    row: dict[str, Any] = {}
    for role, names in columns.by_role.items():
        for name in names:
            value = value_at(record, paths[name])
            if isinstance(value, list) and role == "subjects":
                row[name] = [_subject(item, name) for item in value]
            elif isinstance(value, list) and role == "text":
                row[name] = "\n\n".join(_string(item, name) or "" for item in value)
            else:
                row[name] = _string(value, name)
    return row


def readable_id(record: Any, columns: Columns, paths: dict[str, Path]) -> str | None:
    """The id of a record that is being rejected."""
    value = value_at(record, paths[columns.by_role["id"][0]]) if "id" in columns.by_role else None
    return value.encode(errors="replace").decode() if isinstance(value, str) else None


def cells_of(rows: Sequence[dict[str, Any]], columns: Columns) -> dict[str, pa.Array]:
    cells = {}
    for name in columns.names:
        values = [row[name] for row in rows]
        strings = pa.array([value if isinstance(value, str) else None for value in values], pa.large_string())
        if any(isinstance(value, list) for value in values):
            split = as_subjects(strings, columns.separator).to_pylist()
            lists = [old if new is None else new for old, new in zip(values, split, strict=True)]
            cells[name] = pa.array(lists, pa.list_(pa.string()))
        else:
            cells[name] = strings
    return cells
