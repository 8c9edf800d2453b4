"""How items and errors travel between processes."""

import io
import json
import pickle
import re
from typing import Any

import pyarrow as pa
from pyspark import cloudpickle

from bnspark.errors import BnsparkError, UsageError

_ERRORS = {kind.__name__: kind for kind in (UsageError, BnsparkError, OSError)}
_SEALED = re.compile(r"bnspark-error:([0-9a-f]+):")


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # Arrow pickles a slice with all of the buffers that it was cut from. Its IPC format trims them.
        if isinstance(value, pa.Table | pa.RecordBatch) and value.num_columns:
            return (_table if isinstance(value, pa.Table) else _batch), (_stream(value),)
        if isinstance(value, pa.Array):
            return _array, (_stream(pa.record_batch([value], ["values"])),)
        return super().reducer_override(value)


def _stream(rows: pa.Table | pa.RecordBatch) -> pickle.PickleBuffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write(rows if len(rows) else rows.take(pa.nulls(0, pa.int32())))  # but not an empty one
    return pickle.PickleBuffer(sink.getvalue())


def _table(stream: bytes) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()


def _batch(stream: bytes) -> pa.RecordBatch:
    return pa.ipc.open_stream(stream).read_next_batch()


def _array(stream: bytes) -> pa.Array:
    return _batch(stream).column(0)


def pack(item: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file, protocol=5).dump(item)
    return file.getvalue()


unpack = pickle.loads


class Parcel:
    """Unpickles as its value, which may hold closures. Large arrays are not copied on the way."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __reduce__(self) -> tuple[Any, ...]:
        buffers: list[pickle.PickleBuffer] = []
        return _unwrap, (cloudpickle.dumps(self._value, 5, buffers.append), buffers)


def _unwrap(outline: bytes, buffers: list[bytes]) -> Any:
    return pickle.loads(outline, buffers=buffers)


def seal_error(error: BnsparkError | OSError) -> RuntimeError:
    """Spark hands the driver only a traceback's text, so the error is spelled out to be found there."""
    kind = next(name for name, kind in _ERRORS.items() if isinstance(error, kind))
    return RuntimeError(f"bnspark-error:{json.dumps([kind, str(error)]).encode().hex()}:")


def unseal_error(report: str) -> Exception | None:
    found = _SEALED.search(report)
    if not found:
        return None
    kind, message = json.loads(bytes.fromhex(found[1]))
    return _ERRORS[kind](message)
