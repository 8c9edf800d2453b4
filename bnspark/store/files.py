"""Paths and URIs, through pyarrow.fs."""

import os
import re
import uuid
from contextlib import suppress

import pyarrow as pa
from pyarrow import fs

from bnspark.errors import BnsparkError

_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def absolute(location: str | os.PathLike[str]) -> str:
    """A location that means the same to a worker, whose working folder is not the driver's."""
    text = os.fspath(location)
    return text.rstrip("/") if _URI.match(text) else os.path.abspath(text)


def resolve(location: str | os.PathLike[str]) -> tuple[fs.FileSystem, str]:
    """The store that holds a path or URI, and the path inside it."""
    text = absolute(location)
    if not _URI.match(text):
        return fs.LocalFileSystem(), text
    try:
        return fs.FileSystem.from_uri(re.sub(r"^s3[an]://", "s3://", text))
    except (pa.ArrowException, OSError) as error:
        raise BnsparkError(f"{text}: cannot reach this store: {error}") from error


def kind_of(location: str) -> fs.FileType:
    store, path = resolve(location)
    return store.get_file_info(path).type


def write_file(location: str | os.PathLike[str], content: bytes | pa.Buffer) -> None:
    """Write or replace one file, whole or not at all."""
    store, path = resolve(location)
    if not isinstance(store, fs.LocalFileSystem):
        with store.open_output_stream(path, compression=None) as stream:  # an object appears on closing
            stream.write(content)
        return
    folder, name = os.path.split(os.path.realpath(path))
    os.makedirs(folder, exist_ok=True)
    draft = f"{folder}/.{name}.{uuid.uuid4().hex[:8]}"
    try:
        with open(draft, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, f"{folder}/{name}")
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)
