"""What each file of a corpus is: its format, its name in ids, its category and its subject file."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from pyarrow import fs

from bnspark.corpus import tsv
from bnspark.corpus.formats import FORMATS
from bnspark.corpus.listing import Found, find_files, sibling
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
_SUBJECT_SUFFIXES = (".tsv", ".TSV", ".key", ".KEY")  # the first wins, as in Annif
_RDF = r"\.(ttl|rdf|nt|jsonld|owl)$"
_NOT_CORPORA = {
    r"\.(tar|tgz|7z|rar)$": "is an archive. Unpack it, and give the folder.",
    r"\.(xlsx?|ods)$": "is a workbook. Save it as CSV (UTF-8).",
    r"\.(pdf|docx?|odt|epub)$": "is not plain text. Extract its text first.",
    _RDF: "is RDF, like a thesaurus, and a corpus belongs here.",
    r"\.mrk$": "is MARC in mnemonic form. Export it as binary MARC or MARCXML.",
}
_ABOUT_THE_CORPUS = re.compile(rf"(?i)(readme|licen[cs]e)(\.\w+)?|.*{_RDF}")
_SAMPLED_FILES = 10


def _format_by_suffix(location: str) -> str | None:
    return _BY_SUFFIX.get(posixpath.splitext(plain_name(location))[1])


def _stem(path: str) -> str:
    return re.sub(r"(?i)\.\w+(\.(gz|bz2|xz|zst|zip))?$", "", path)


def _format_by_content(file: Found, request: Request) -> str:
    try:
        for pattern, advice in _NOT_CORPORA.items():
            if re.search(pattern, plain_name(file.location)):
                raise BnsparkError(f"{file.location} {advice}")
        start = read_start(file.location, 32)
        found = next((name for name, pattern in _BY_START.items() if re.match(pattern, start)), None)
        return found or (
            "tsv"
            if tsv.is_table(InputFile(file.location, file.path, file.name, file.size, "tsv"), request)
            else "text"
        )
    except BnsparkError:
        if file.in_folder:
            return "text"  # one picture among the documents is rejected, and stops nothing
        raise


def _formats(found: list[Found], request: Request) -> list[str]:
    """A .txt file, or one with no known suffix, may be one document or a table of them."""
    if request.options.input_format:
        return [request.options.input_format] * len(found)
    formats = {file: _format_by_suffix(file.location) or "text" for file in found}
    unsure = [file for file in found if formats[file] == "text"]
    sample = [_format_by_content(file, request) for file in unsure[:: len(unsure) // _SAMPLED_FILES + 1]]
    # Among documents, one that looks like a table is still a document.
    if 2 * sample.count("text") <= len(sample):
        formats |= {file: _format_by_content(file, request) for file in unsure}
    return list(formats.values())


def _without_companions(found: list[Found], notes: list[str]) -> list[Found]:
    """Leave out what a folder holds beside its documents: subject files, the PDF of a text, a README."""
    stems = {_stem(file.path) for file in found if _format_by_suffix(file.location) in DOCUMENT_FORMATS}
    beside = {file for file in found if _stem(file.path) in stems and file.path not in stems}
    subject_files = {file for file in beside if file.name.endswith(_SUBJECT_SUFFIXES)}
    annif_folders = {posixpath.dirname(file.path) for file in subject_files}
    left_out = {
        file
        for file in set(found) - subject_files
        if (file in beside and _format_by_suffix(file.location) is None)
        or (file.name.endswith(_SUBJECT_SUFFIXES) and posixpath.dirname(file.path) in annif_folders)
        or (file.in_folder and _ABOUT_THE_CORPUS.fullmatch(file.name))
    }
    if left_out:
        examples = ", ".join(sorted(file.name for file in left_out)[:3])
        notes.append(f"Files that were not read as documents: {len(left_out):,}, such as {examples}.")
    return [file for file in found if file not in subject_files and file not in left_out]


def _categories(documents: list[InputFile]) -> dict[InputFile, str]:
    """The first folder in which the documents' paths differ, or else the one that holds them all."""
    folders = {file: file.path.split("/")[:-1] for file in documents}
    distinct = [list(folder) for folder in set(map(tuple, folders.values()))]
    depth = len(posixpath.commonprefix(distinct))
    return {file: folder[min(depth, len(folder) - 1)] for file, folder in folders.items()}


def _subject_files(documents: list[InputFile]) -> dict[InputFile, str]:
    """Looked for in the documents' folders, since a glob such as *.txt does not list them."""
    listed: dict[str, set[str]] = {}
    subject_files = {}
    for file in documents:
        folder, stem = posixpath.split(_stem(file.path))
        if folder not in listed:
            entries = resolve(file.location)[0].get_file_info(fs.FileSelector(folder))
            listed[folder] = {entry.base_name for entry in entries}
        names = [stem + suffix for suffix in _SUBJECT_SUFFIXES if stem + suffix in listed[folder]]
        if names and not file.path.endswith(_SUBJECT_SUFFIXES):
            subject_files[file] = sibling(file.location, names[0])
    return subject_files


def _with_distinct_names(files: list[InputFile]) -> list[InputFile]:
    """Two inputs may each have a train.tsv. Then as much of the path is kept as tells them apart."""
    if len({file.name for file in files}) == len(files):
        return files
    shared = posixpath.commonprefix([file.path for file in files]).rfind("/") + 1
    return [replace(file, name=file.path[shared:]) for file in files]


def list_inputs(paths: Sequence[str], request: Request) -> tuple[list[InputFile], list[str]]:
    """The corpus's files in order, each once, and notes for the user."""
    notes: list[str] = []
    found = list({file.location: file for path in paths for file in find_files(path)}.values())
    forced = request.options.input_format
    if forced in (None, *DOCUMENT_FORMATS):
        found = _without_companions(found, notes)
    formats = _formats(found, request)
    files = [
        InputFile(file.location, file.path, file.name, file.size, format)
        for file, format in zip(found, formats, strict=True)
    ]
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
