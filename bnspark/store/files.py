"""Paths and URIs, through pyarrow.fs."""

import os
import re
import uuid
from contextlib import suppress
from functools import cache
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from bnspark.errors import BnsparkError

_URI = re.compile(
    r"([A-Za-z][A-Za-z0-9+.-]+://[^/?]*|file:(?=/))([^?]*)(\?.*)?", re.DOTALL
)  # store, path, settings


def absolute(location: str | os.PathLike[str]) -> str:
    """A location that means the same to a worker, whose working folder is not the driver's."""
    text = os.fspath(location)
    return with_suffix(text, "") if _URI.match(text) else os.path.abspath(text)


def with_suffix(location: str, suffix: str) -> str:
    """Add to the name at the end of a path, or of a URI's path."""
    if uri := _URI.match(location):
        return f"{uri[1]}{uri[2].rstrip('/')}{suffix}{uri[3] or ''}"
    name = location.rstrip("/")
    return (os.path.abspath(name) if os.path.basename(name) in (".", "..") else name) + suffix


def resolve(location: str | os.PathLike[str]) -> tuple[fs.FileSystem, str]:
    """The store that holds a path or URI, and the path inside it."""
    text = absolute(location)
    if not (uri := _URI.match(text)):
        return fs.LocalFileSystem(), text
    try:
        store, top = _store(re.sub(r"^s3[an]://", "s3://", f"{uri[1]}/{uri[3] or ''}"))
    except (pa.ArrowException, OSError) as error:
        raise BnsparkError(f"{text}: cannot reach this store: {error}") from error
    return store, top.rstrip("/") + unquote(uri[2])


@cache  # connecting to an object store takes a round trip or two
def _store(uri: str) -> tuple[fs.FileSystem, str]:
    return fs.FileSystem.from_uri(uri)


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
