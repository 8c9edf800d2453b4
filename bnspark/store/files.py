"""Paths and URIs, through pyarrow.fs."""

import os
import re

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
