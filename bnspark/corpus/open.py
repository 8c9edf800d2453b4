"""Open a corpus: find its files, and make every check that is possible before Spark starts."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from itertools import groupby
from typing import TYPE_CHECKING

from bnspark.corpus import documents
from bnspark.corpus.formats import FORMATS
from bnspark.corpus.inputs import DOCUMENT_FORMATS, list_inputs
from bnspark.corpus.options import CorpusOptions
from bnspark.corpus.records import Split
from bnspark.corpus.source import InputFile, Need, Request, Source
from bnspark.corpus.splits import plan_splits
from bnspark.errors import BnsparkError
from bnspark.store.decoding import encoding_of

if TYPE_CHECKING:
    from bnspark.text.analyzer import Analyzer

_REMOTE_THREADS = 16
_NOTES = 5


class EmptyCorpus(BnsparkError):
    """Its files hold no record."""


@dataclass(frozen=True)
class Corpus:
    files: list[str]
    notes: list[str]  # guesses and files left out, for the run's summary
    sources: list[Source]

    @property
    def has_stable_ids(self) -> bool:
        """False if any id is made from a file's name and a line, and so shifts when a line is inserted."""
        return all("id" in source.roles for source in self.sources)

    def id_notes(self) -> list[str]:
        """For a job that writes ids."""
        made = "Some records have no id, so theirs is their file and line. --id-column names a column of ids."
        return [] if self.has_stable_ids else [made]

    def has(self, role: str) -> bool:
        """Whether any file has subjects, or a label, provided that they were asked for."""
        return any(role in source.roles for source in self.sources)

    def splits(self, parallelism: int) -> list[Split]:
        """Read one after another, they give the same records for any parallelism."""
        return list(plan_splits(self.sources, parallelism))


def _open_files(files: list[InputFile], request: Request) -> list[Source]:
    def open_source(file: InputFile) -> Source:
        source: Source = import_module(f"bnspark.corpus.{FORMATS[file.format].module}").open_source(
            file, request
        )
        return source

    if all(file.location.startswith("/") for file in files):
        return list(map(open_source, files))
    with ThreadPoolExecutor(_REMOTE_THREADS) as pool:  # remote stores are slow to answer, not to deliver
        return list(pool.map(open_source, files))


def open_corpus(
    paths: Sequence[str | os.PathLike[str]],
    options: CorpusOptions | None = None,
    need: Need = None,
    analyzer: "Analyzer | None" = None,
) -> Corpus:
    """`need` is the column that the job must have."""
    request = Request(options or CorpusOptions(), need, analyzer)
    encoding_of(b"", "", request.options.encoding)
    given = [os.fspath(path) for path in paths]
    files, notes = list_inputs(given, request)
    sources: list[Source] = []
    for are_documents, run in groupby(files, lambda file: file.format in DOCUMENT_FORMATS):
        sources += (documents.open_sources if are_documents else _open_files)(list(run), request)
    sources = [source for source in sources if source.size]
    notes += [note for source in sources for note in source.notes]
    if len(notes) > _NOTES:
        notes[_NOTES:] = [f"There are {len(notes) - _NOTES} more such notes."]
    corpus = Corpus([file.location for file in files], notes, sources)
    named = ", ".join(given[:3]) + ", ..." * (len(given) > 3)
    if not sources:
        raise EmptyCorpus(f"{named}: the corpus is empty.")
    if need in ("subjects", "label") and not corpus.has(need):
        raise BnsparkError(
            f"{named}: no document has {'subjects' if need == 'subjects' else 'a label'}. A text file has "
            f"its subjects in a .tsv or .key file of the same name, and a JSON file under the key {need!r}."
        )
    return corpus
