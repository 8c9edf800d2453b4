"""What each file of a corpus is: its format, its name in ids, its category and its subject file."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from urllib.parse import unquote

from pyarrow import fs

from bnspark.corpus import tsv
from bnspark.corpus.formats import FORMATS
from bnspark.corpus.listing import Found, find_files
from bnspark.corpus.source import InputFile, Request
from bnspark.errors import BnsparkError
from bnspark.store.decoding import plain_name, read_start
from bnspark.store.files import resolve

DOCUMENT_FORMATS = ("text", "html")
_BY_SUFFIX = {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes}
_BY_START = {
    "parquet": rb"PAR1",
    "jsonl": rb'(\xef\xbb\xbf)?\{\s*"',
    "marc": rb"\d{5}.{5}22\d{5}",
    "marcxml": rb"<\?xml",
}
_SUBJECT_SUFFIXES = (".tsv", ".key")  # the first wins, as in Annif
_NOT_CORPORA = {
    r"\.(tar|tgz|7z|rar)$": "is an archive. Unpack it, and give the folder.",
    r"\.(xlsx?|ods)$": "is a workbook. Save it as CSV (UTF-8).",
    r"\.(pdf|docx?|odt|epub)$": "is not plain text. Extract its text first.",
    r"\.(ttl|rdf|nt|jsonld|owl)$": "is RDF, like a thesaurus, and a corpus belongs here.",
    r"\.mrk$": "is MARC in mnemonic form. Export it as binary MARC or MARCXML.",
}
_FEW_FILES = 100  # more are not opened one by one to see what they are


def _format_by_suffix(location: str) -> str | None:
    return _BY_SUFFIX.get(posixpath.splitext(plain_name(location))[1])


def _stem(location: str) -> str:
    return re.sub(r"(?i)\.\w+(\.(gz|bz2|xz|zst|zip))?$", "", location)


def _format_by_content(file: InputFile, request: Request) -> str:
    for pattern, advice in _NOT_CORPORA.items():
        if re.search(pattern, plain_name(file.location)):
            raise BnsparkError(f"{file.location} {advice}")
    start = read_start(file.location, 32)
    found = next((name for name, pattern in _BY_START.items() if re.match(pattern, start)), None)
    return found or ("tsv" if tsv.is_table(file, request) else "text")


def _without_companions(found: list[Found], notes: list[str]) -> list[Found]:
    """Leave out what a folder holds beside its corpus: subject files, the PDF of a text, a README."""
    formats = {file: _format_by_suffix(file.location) for file in found}
    stems = {_stem(file.location) for file in found if formats[file] in DOCUMENT_FORMATS}
    companions = {
        file
        for file in found
        if _stem(file.location) in stems
        and formats[file] in (None, "tsv")
        and _stem(file.location) != file.location
    }
    annif_folders = {
        posixpath.dirname(file.name) for file in companions if file.name.endswith(_SUBJECT_SUFFIXES)
    }
    has_records = any(
        formats[file] not in (None, "json", "marcxml", *DOCUMENT_FORMATS) for file in set(found) - companions
    )
    kept, skipped = [], []
    for file in found:
        if file in companions:
            continue
        orphan = posixpath.dirname(file.name) in annif_folders and file.name.endswith(_SUBJECT_SUFFIXES)
        readme = re.match(r"(?i)(readme|licen[cs]e)\b", file.name) and (
            has_records or "/" in found[-1].name or annif_folders
        )
        (skipped if orphan or (file.in_folder and readme) else kept).append(file)
    if skipped:
        notes.append(f"Left out: {', '.join(file.location for file in skipped[:3])} ({len(skipped)} in all).")
    return kept


def _categories(documents: list[InputFile]) -> dict[InputFile, str]:
    """The first folder in which the documents' paths differ, or else the one that holds them all."""
    folders = {file: file.location.split("/")[:-1] for file in documents}
    distinct = [list(folder) for folder in set(map(tuple, folders.values()))]
    depth = len(posixpath.commonprefix(distinct))
    names = {file: folder[min(depth, len(folder) - 1)] for file, folder in folders.items()}
    return {file: name if file.location.startswith("/") else unquote(name) for file, name in names.items()}


def _subject_files(documents: list[InputFile]) -> dict[InputFile, str]:
    """Looked for in the documents' folders, since a glob such as *.txt does not list them."""

    @cache
    def names_in(folder: str) -> set[str]:
        store, path = resolve(folder or "/")
        return {entry.base_name for entry in store.get_file_info(fs.FileSelector(path))}

    subject_files = {}
    for file in documents:
        folder, _, stem = _stem(file.location).rpartition("/")
        name = stem if file.location.startswith("/") else unquote(stem)
        suffix = next((suffix for suffix in _SUBJECT_SUFFIXES if name + suffix in names_in(folder)), None)
        if suffix and f"{folder}/{stem}{suffix}" != file.location:
            subject_files[file] = f"{folder}/{stem}{suffix}"
    return subject_files


def _with_distinct_names(files: list[InputFile]) -> list[InputFile]:
    """Two inputs may each have a train.tsv. Then as much of the path is kept as tells them apart."""
    namesakes = defaultdict(list)
    for file in files:
        namesakes[file.name].append(file.location)
    clashing = [location for locations in namesakes.values() if len(locations) > 1 for location in locations]
    if not clashing:
        return files
    shared = posixpath.commonprefix([file.location for file in files]).rfind("/") + 1
    return [replace(file, name=file.location[shared:]) for file in files]


def list_inputs(paths: Sequence[str], request: Request) -> tuple[list[InputFile], list[str]]:
    """The corpus's files in order, each once, and notes for the user."""
    notes: list[str] = []
    found = list({file.location: file for path in paths for file in find_files(path)}.values())
    forced = request.options.input_format
    if forced in (None, *DOCUMENT_FORMATS):
        found = _without_companions(found, notes)
    files = []
    for location, name, size, in_folder in found:
        file = InputFile(location, name, size, forced or _format_by_suffix(location) or "text")
        is_part = re.match(r"part-\d+", plain_name(location))
        if not forced and file.format == "text" and (is_part or (not in_folder and len(found) <= _FEW_FILES)):
            file = replace(file, format=_format_by_content(file, request))
        files.append(file)
    documents = [file for file in files if file.format in DOCUMENT_FORMATS]
    if len(files) == 1 and documents and documents[0].format == "text" and not forced:
        notes.append(
            f"{files[0].location} is read as one document. For one a line, give --input-format annif-tsv."
        )
    categories = _categories(documents) if request.wants("label") else {}
    subject_files = _subject_files(documents) if request.wants("subjects") else {}
    if categories or subject_files:
        files = [
            replace(file, category=categories.get(file, ""), subject_file=subject_files.get(file))
            for file in files
        ]
    return _with_distinct_names(files), notes
