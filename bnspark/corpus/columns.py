"""Which of a file's columns play which role, and the documents that they make."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.corpus.records import DOCUMENTS, Chunk
from bnspark.corpus.source import InputFile, Reject, Request, chunk_of
from bnspark.corpus.values import as_languages, as_names, as_subjects, as_text
from bnspark.errors import BnsparkError
from bnspark.store.delimited import column_key

USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "id": ("id", "document_id"),
    "text": ("text",),
    "subjects": ("subjects", "subject_uris"),
    "label": ("label",),
    "language": ("language",),
}


class MissingColumn(BnsparkError):
    def __init__(self, location: str, role: str, wanted: Sequence[str], names: Sequence[str]) -> None:
        has = ", ".join(repr(name[:60]) for name in names[:40]) or "none"
        super().__init__(
            f"{location} has no column {' or '.join(map(repr, wanted))}. Its columns are: {has}. "
            f"Name the column of the {role} with --{role}-column."
        )


@dataclass(frozen=True)
class Columns:
    by_role: Mapping[str, tuple[str, ...]]  # only the text can have several
    separator: str | None = None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.by_role.values() for name in names))

    def documents(self, cells: Mapping[str, pa.Array], default_ids: Callable[[], pa.Array]) -> pa.RecordBatch:
        """Ids are null where the file has a column of them and the cell is blank."""
        text = as_text([cells[name] for name in self.by_role["text"]])
        given = {role: cells[names[0]] for role, names in self.by_role.items()}
        columns = {"id": as_names(given["id"]) if "id" in given else default_ids(), "text": text}
        if "subjects" in given:
            columns["subjects"] = as_subjects(given["subjects"], self.separator)
        if "label" in given:
            columns["label"] = as_names(given["label"])
        if "language" in given:
            columns["language"] = as_languages(given["language"])
        arrays = [columns.get(field.name, pa.nulls(len(text), field.type)) for field in DOCUMENTS]
        return pa.RecordBatch.from_arrays(arrays, schema=DOCUMENTS)

    def chunk(
        self,
        file: InputFile,
        cells: Mapping[str, pa.Array],
        lines: Callable[[], np.ndarray],
        record: Callable[[int], str],
        rejects: list[Reject],
    ) -> Chunk:
        """The rows as documents. `lines` may be costly, so it is called only when they are needed."""
        documents = self.documents(cells, lambda: position_ids(file, lines()))
        if "tokens" in cells and "tokens" not in self.names:
            documents = documents.append_column("tokens", cells["tokens"])
        if documents["id"].null_count:
            numbers = lines()
            rows = pc.indices_nonzero(documents["id"].is_null()).to_pylist()
            rejects = rejects + [
                Reject(file.location, numbers[i], None, "it has no id", record(i)) for i in rows
            ]
            documents = documents.filter(documents["id"].is_valid())
        return chunk_of(documents, rejects)


def position_ids(file: InputFile, lines: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(file.name, pa.array(lines).cast(pa.string()), ":")


def given_names(request: Request, role: str) -> tuple[str, ...]:
    if role == "text":
        return request.options.text_columns
    name = getattr(request.options, f"{role}_column")
    return (name,) if name else ()


def choose_columns(names: Sequence[str], request: Request, location: str) -> Columns:
    """Match the options, or the usual names, to a file's columns."""
    by_role = {}
    for role, usual in USUAL_NAMES.items():
        if not request.wants(role):
            continue
        given = given_names(request, role)
        found = []
        choices: list[tuple[str, ...]] = [(name,) for name in given]
        for wanted in choices or [usual]:
            if name := _find(names, wanted, location):
                found.append(name)
            elif given or role in ("text", request.need):
                raise MissingColumn(location, role, wanted, names)
        if found:
            by_role[role] = tuple(found)
    return Columns(by_role, request.options.subject_separator)


def _find(names: Sequence[str], wanted: Sequence[str], location: str) -> str | None:
    # Annif's JSON keeps its further columns inside "metadata".
    for choice in (*wanted, *(f"metadata.{name}" for name in wanted)):
        found = [name for name in names if name == choice]
        found = found or [name for name in names if column_key(name) == column_key(choice)]
        if len(found) > 1:
            raise BnsparkError(f"{location} has {len(found)} columns called {choice!r}. Rename all but one.")
        if found:
            return found[0]
    return None
