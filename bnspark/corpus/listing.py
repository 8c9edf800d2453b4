"""The files that paths, folders and globs stand for, on any store."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import quote

from pyarrow import fs

from bnspark.errors import BnsparkError
from bnspark.store.files import absolute, resolve, with_suffix

_WILDCARD = re.compile(r"[*?[]")
# What Spark, archivers, Windows, Annif and bnspark leave among documents. Other names may start with _.
_CLUTTER = re.compile(
    r"\..*|~\$.*|_SUCCESS|_(common_)?metadata|_bnspark\.json|_temporary|_spark_metadata|_(started|committed)_\d+|__MACOSX"
    r"|Thumbs\.db|desktop\.ini|.*\.(summary\.json|rejected\.jsonl|annif|annif\.jsonl(\.gz)?|crc)|.*_\$folder\$"
)


class Found(NamedTuple):
    location: str
    path: str  # inside its store
    name: str  # below the folder that was given, or below the part of the glob that has no wildcard
    size: int
    in_folder: bool  # as opposed to named, by itself or by a glob


def find_files(given: str) -> list[Found]:
    """In order of name."""
    location = absolute(given)
    store, path = resolve(location)
    info = store.get_file_info(path)
    if info.type == fs.FileType.File:
        return [Found(location, path, info.base_name, info.size, False)]
    if info.type == fs.FileType.Unknown:
        raise BnsparkError(f"{given} is a pipe or device. Several tasks read a corpus, so save it to a file.")
    if info.type == fs.FileType.Directory:
        root, matches = location, [info]
    else:
        # Only what the user typed is a pattern: the working folder may have brackets in its name.
        pattern, settings = _without_settings(given)
        parts = pattern.rstrip("/").split("/")
        plain = next((number for number, part in enumerate(parts) if _WILDCARD.search(part)), None)
        if plain is None:
            raise BnsparkError(f"{given}: there is no such file or folder.")
        root = absolute(("/".join(parts[:plain]) or ("/" if plain else ".")) + settings)
        store, path = resolve(root)
        matches = list(_matches(store, path, parts[plain:]))
        if not matches:
            raise BnsparkError(f"{given}: no file matches.")
    found = {}
    for match in matches:
        is_folder = match.type == fs.FileType.Directory
        for file in _below(store, match.path) if is_folder else [match]:
            name = file.path.removeprefix(path).lstrip("/")
            found[name] = Found(_child(root, name), file.path, name, file.size, is_folder)
    return [found[name] for name in sorted(found)]


def _without_settings(location: str) -> tuple[str, str]:
    """A URI may end in settings for its store, such as ?region=eu-west-1."""
    address, mark, settings = location.partition("?")
    return (address, mark + settings) if "://" in address else (location, "")


def _child(root: str, name: str) -> str:
    if root.startswith("/"):
        return f"{root.rstrip('/')}/{name}"
    return with_suffix(root, "/" + quote(name, safe="/="))


def sibling(location: str, name: str) -> str:
    """The location of another file in the same folder."""
    address, settings = _without_settings(location)
    return _child((address.rpartition("/")[0] or "/") + settings, name)


def _entries(store: fs.FileSystem, folder: str) -> list[fs.FileInfo]:
    entries = store.get_file_info(fs.FileSelector(folder, allow_not_found=True))
    return [entry for entry in entries if not _CLUTTER.fullmatch(entry.base_name)]


def _below(store: fs.FileSystem, folder: str) -> Iterator[fs.FileInfo]:
    for entry in _entries(store, folder):
        if entry.base_name == "_delta_log":
            raise BnsparkError(
                f"{folder} is a Delta table, whose folder also holds deleted rows. Export it as Parquet."
            )
        if entry.type == fs.FileType.Directory:
            yield from _below(store, entry.path)
        elif entry.type == fs.FileType.File:
            yield entry
        else:
            raise BnsparkError(f"{entry.path} is a broken link, or not a regular file.")


def _matches(store: fs.FileSystem, folder: str, parts: list[str]) -> Iterator[fs.FileInfo]:
    part, *rest = parts
    if part == "**" and rest:
        yield from _matches(store, folder, rest)
        rest = parts
    for entry in _entries(store, folder):
        if fnmatchcase(entry.base_name, part):
            if not rest:
                yield entry
            elif entry.type == fs.FileType.Directory:
                yield from _matches(store, entry.path, rest)
