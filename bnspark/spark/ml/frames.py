"""Between DataFrames and the Arrow batches that the rest of bnspark works on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.ml.param import Params
from pyspark.sql import DataFrame
from pyspark.sql import types as sql
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from bnspark.corpus.records import BATCH_BYTES, BATCH_ROWS, document_batches
from bnspark.engine import Dataset
from bnspark.errors import UsageError
from bnspark.spark.engine import SparkEngine
from bnspark.spark.packing import pack


class Kind(NamedTuple):
    """What a column must hold."""

    name: str
    accepts: Callable[[sql.DataType], bool]


def _is_string(kind: sql.DataType) -> bool:
    return isinstance(kind, sql.StringType | sql.NullType)


STRINGS = Kind("strings", _is_string)
NUMBERS = Kind("numbers", lambda kind: isinstance(kind, sql.NumericType))
LABELS = Kind(
    "strings, numbers or booleans",
    lambda kind: _is_string(kind) or isinstance(kind, sql.NumericType | sql.BooleanType),
)
SUBJECTS = Kind(
    "arrays of strings, or separated strings",
    lambda kind: _is_string(kind.elementType if isinstance(kind, sql.ArrayType) else kind),
)


def _places(frame: DataFrame, name: str) -> list[int]:
    sensitive = str(frame.sparkSession.conf.get("spark.sql.caseSensitive")).lower() == "true"
    fold = str if sensitive else str.lower
    return [place for place, column in enumerate(frame.columns) if fold(column) == fold(name)]


def find_column(frame: DataFrame, stage: Params, param: str, kind: Kind) -> int:
    """The place of the column that a Param names."""
    name = stage.getOrDefault(param)
    places, role = _places(frame, name), f"{type(stage).__name__}'s {param} is {name!r}"
    if len(places) != 1:
        found = "several columns" if places else "no column"
        raise UsageError(f"{role}, and the DataFrame has {found} of that name: {', '.join(frame.columns)}.")
    held = frame.schema[places[0]].dataType
    if not kind.accepts(held):
        raise UsageError(f"{role}, which holds {held.simpleString()}. It must hold {kind.name}.")
    return places[0]


def new_columns(frame: DataFrame, stage: Params, params: Mapping[str, str]) -> dict[str, str]:
    """For each result, the column that its Param names. An empty name leaves the result out."""
    names = {result: name for result, param in params.items() if (name := stage.getOrDefault(param))}
    for result, name in names.items():
        if _places(frame, name) or list(names.values()).count(name) > 1:
            raise UsageError(
                f"{type(stage).__name__}'s {params[result]} is {name!r}, and a column has that name already. "
                f"Set {params[result]} to another."
            )
    return names


def _numbered(frame: DataFrame) -> DataFrame:
    """Spark cannot pick out a column by a name that is repeated, or that has a dot."""
    return frame.toDF(*(f"_{place}" for place in range(len(frame.columns))))


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Join small batches, for each of which a model would pay its whole overhead."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if 2 * rows >= BATCH_ROWS or 2 * size >= BATCH_BYTES:
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held, rows, size = [], 0, 0
    if rows:
        yield pa.concat_batches(held)


def _valid(texts: pa.Array) -> pa.Array:
    """Spark's strings may hold any bytes. It shows those that are not UTF-8 as U+FFFD, and so do we."""
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        raw = texts.cast(pa.large_binary()).to_pylist()
        return pa.array([text and text.decode(errors="replace") for text in raw], pa.large_string())
    return texts


def _documents(rows: pa.RecordBatch, places: Mapping[str, int]) -> list[pa.RecordBatch]:
    """Slices that keep a worker's memory flat. `places` is keyed by the arguments of document_batch."""
    columns = {role: rows.column(place) for role, place in places.items()}
    return document_batches(_valid(columns.pop("texts")), **columns)


def read_batches(
    frame: DataFrame, places: Iterable[int], convert: Callable[..., Iterable[Any]]
) -> Dataset[Any]:
    """The items that `convert` makes from each batch of these columns."""

    def packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for rows in _joined(batches):
            for item in convert(rows):
                yield pa.record_batch({"item": pa.array([pack(item)], pa.binary())})

    chosen = (f"_{place} as column_{number}" for number, place in enumerate(places))
    items = _numbered(frame).selectExpr(*chosen).mapInArrow(packed, "item binary")
    engine = SparkEngine(frame.sparkSession.sparkContext)
    return engine.adopt(items.rdd.map(lambda row: row[0]))  # a row is a whole batch


def read_documents(frame: DataFrame, **places: int) -> Dataset[pa.RecordBatch]:
    """Documents to train on, over every core: one compressed file, say, makes only one partition."""
    roles = {role: number for number, role in enumerate(places)}
    documents = read_batches(frame, places.values(), lambda rows: _documents(rows, roles))
    cores, partitions = documents.engine.parallelism, documents.partitions
    if not 0 < partitions < cores:
        return documents

    def deal(number: int, batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
        return zip((turn % cores for turn in count(number * cores // partitions)), batches, strict=False)

    return documents.map_numbered(deal).shuffle(cores)


def _portable(kind: sql.DataType) -> sql.DataType:
    """A type that Spark can send through Arrow, and cast back. Nearly every type is its own."""
    if isinstance(kind, sql.YearMonthIntervalType | sql.CalendarIntervalType):
        return sql.StringType()
    if isinstance(kind, sql.ArrayType):
        return sql.ArrayType(_portable(kind.elementType), kind.containsNull or _is_void(kind.elementType))
    if isinstance(kind, sql.MapType):
        nullable = kind.valueContainsNull or _is_void(kind.valueType)
        return sql.MapType(_portable(kind.keyType), _portable(kind.valueType), nullable)
    if isinstance(kind, sql.StructType):
        names = kind.names if len(set(kind.names)) == len(kind) else map(str, range(len(kind)))
        return sql.StructType(
            [
                sql.StructField(name, _portable(field.dataType), field.nullable, field.metadata)
                for name, field in zip(names, kind, strict=True)
            ]
        )
    return kind


def _is_void(kind: sql.DataType) -> bool:
    return isinstance(kind, sql.NullType)


def _cast(frame: DataFrame, kinds: Mapping[str, sql.DataType]) -> DataFrame:
    if not kinds:
        return frame
    return frame.select(
        [
            frame[field.name].cast(kinds[field.name]).alias(field.name, metadata=field.metadata)
            if field.name in kinds
            else field.name
            for field in frame.schema
        ]
    )


def append_results(
    frame: DataFrame,
    places: Mapping[str, int],
    names: Mapping[str, str],
    schema: pa.Schema,
    compute: Callable[[pa.RecordBatch], pa.RecordBatch],
) -> DataFrame:
    """Add the results that `compute` gives for documents, under these names."""
    added = from_arrow_schema(pa.schema([schema.field(result) for result in names]))
    plain = to_arrow_schema(added)  # without dictionaries, which Spark does not take
    numbered = _numbered(frame)
    odd = [field for field in numbered.schema if _portable(field.dataType) != field.dataType]
    sent = _cast(numbered, {field.name: _portable(field.dataType) for field in odd})

    def append(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for rows in _joined(batches):
            for documents in _documents(rows, places):
                kept, rows = rows[: len(documents)], rows[len(documents) :]
                results = compute(documents)
                for field in plain:
                    kept = kept.append_column(field, results[field.name].cast(field.type))
                yield kept

    appended = sent.mapInArrow(append, sql.StructType([*sent.schema, *added]))
    restored = _cast(appended, {field.name: field.dataType for field in sql.StructType(odd).toNullable()})
    return restored.toDF(*frame.columns, *names.values())
