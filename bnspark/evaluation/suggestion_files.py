"""Read suggestions from files: Annif's, bnspark's, or another tool's in one of their shapes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import fs, parquet

from bnspark.arrays import list_array, list_parts
from bnspark.corpus.columns import Columns, MissingColumn
from bnspark.corpus.json_lines import JsonLines
from bnspark.corpus.json_records import Integer, parse_object
from bnspark.corpus.listing import Found, find_files
from bnspark.corpus.open import open_corpus
from bnspark.corpus.options import CorpusOptions
from bnspark.corpus.records import BATCH_ROWS, Split
from bnspark.corpus.source import InputFile, Request
from bnspark.corpus.splits import MIN_SPLIT_BYTES
from bnspark.corpus.text_file import Block, open_text
from bnspark.errors import BnsparkError
from bnspark.output.csv import GUARDED
from bnspark.store.decoding import open_file, plain_name, read_lines, read_start
from bnspark.store.files import absolute, resolve, with_suffix

_RESULT = pa.struct([("uri", pa.string()), ("score", pa.float64())])
LISTED = pa.schema([("name", pa.large_string()), ("results", pa.list_(_RESULT))])
_SHAPE = 'Each row needs a document_id, and results: a list of {"uri", "score"}.'
_FILES_A_TASK = 2000

# How a row names its document: by id, by the whole text, or by the name of its file without the suffix.
Naming = Literal["id", "text", "stem"]


@dataclass(frozen=True)
class Piece:
    """One task's share of the files."""

    read: Callable[[], Iterator[pa.RecordBatch]]  # of LISTED
    naming: Naming = "id"
    whole: bool = True  # a row has all of a document's suggestions, unlike a row of CSV


def open_suggestions(paths: Sequence[str], parallelism: int) -> list[Piece]:
    pieces = []
    for path in paths:
        pieces += _annif_folder(path) or [
            piece for file in find_files(path) for piece in _open_file(file, parallelism)
        ]
    if not pieces:
        raise BnsparkError(f"{', '.join(paths)}: there are no suggestions here.")
    if len({piece.naming for piece in pieces}) > 1:
        raise BnsparkError("Some files of --suggestions have document ids and some do not. Score them apart.")
    return pieces


def _open_file(file: Found, parallelism: int) -> list[Piece]:
    name = plain_name(file.location)
    if read_start(file.location, 4) == b"PAR1":
        return [Piece(partial(_parquet, file.location))]
    if name.endswith((".csv", ".tsv")):
        return _open_table(file.location, parallelism)
    if name.endswith(".annif"):
        return [Piece(partial(_annif_files, [(file.name, file.location)]), "stem")]
    return _open_json(file, parallelism)


def _listed(names: Any, results: Any) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict({"name": names, "results": results}, LISTED)


def _results(offsets: np.ndarray, uris: pa.Array, scores: pa.Array) -> pa.Array:
    fields = [uris.cast(pa.string()), scores.cast(pa.float64())]
    return list_array(offsets, pa.StructArray.from_arrays(fields, fields=list(_RESULT)))


def _score(written: str | None, place: str) -> float | None:
    if written is None:
        return None
    try:
        if math.isfinite(score := float(written.replace(",", "."))):
            return score
    except ValueError:
        pass
    raise BnsparkError(f"{place}: the score {written[:40]!r} is not a number.")


def _parquet(location: str) -> Iterator[pa.RecordBatch]:
    try:
        with open_file(location) as stream:
            for batch in parquet.ParquetFile(stream).iter_batches(BATCH_ROWS, use_threads=False):
                offsets, results = list_parts(batch["results"])
                columns = (pc.struct_field(results, name) for name in _RESULT.names)
                yield _listed(batch["document_id"].cast(pa.large_string()), _results(offsets, *columns))
    except (pa.ArrowException, KeyError, AttributeError) as error:
        raise BnsparkError(f"{location} is damaged, or holds no suggestions. {_SHAPE}") from error


def _open_table(location: str, parallelism: int) -> list[Piece]:
    # The corpus reader knows how spreadsheets save tables, so the three columns borrow its roles.
    options = CorpusOptions(id_column="document_id", text_columns=("score",), label_column="uri")
    try:
        splits = open_corpus([location], options, "label").splits(parallelism)
    except MissingColumn as error:
        raise BnsparkError(f"{location} needs the columns document_id, uri and score.") from error
    return [Piece(partial(_table, split, location), whole=False) for split in splits]


def _table(split: Split, location: str) -> Iterator[pa.RecordBatch]:
    for chunk in split.read():
        for row in chunk.rejected[:1].to_pylist():
            raise BnsparkError(f"{location}, line {row['line']}: {row['reason']}.")
        rows = chunk.documents
        # `index` puts an apostrophe before an id that a spreadsheet would run as a formula.
        names = pc.replace_substring_regex(rows["id"], GUARDED, r"\1")
        cells = pc.utf8_trim_whitespace(rows["text"])
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
        try:
            scores = pc.replace_substring(cells, ",", ".").cast(pa.float64())
        except pa.ArrowInvalid:
            pairs = zip(names.to_pylist(), cells.to_pylist(), strict=True)
            scores = pa.array([_score(cell, f"{location}, document {name}") for name, cell in pairs])
        yield _listed(names, _results(np.arange(len(rows) + 1), rows["label"], scores))


def _annif_folder(path: str) -> list[Piece]:
    """`annif index` on a folder leaves NAME.annif beside each NAME.txt."""
    store, folder = resolve(path)
    if store.get_file_info(folder).type != fs.FileType.Directory:
        return []
    names = sorted(entry.base_name for entry in store.get_file_info(fs.FileSelector(folder)))
    files = [(name, with_suffix(absolute(path), f"/{name}")) for name in names if name.endswith(".annif")]
    starts = range(0, len(files), _FILES_A_TASK)
    return [Piece(partial(_annif_files, files[start : start + _FILES_A_TASK]), "stem") for start in starts]


def _annif_files(files: list[tuple[str, str]]) -> Iterator[pa.RecordBatch]:
    def results(location: str) -> Iterator[tuple[str, float | None]]:
        for number, line in enumerate(read_lines(location), 1):
            if line.strip():  # a notation may stand before the score, which is always last
                cells = line.strip().split("\t")
                yield cells[0], _score(cells[-1], f"{location}, line {number}")

    yield _listed([name for name, _ in files], [list(results(location)) for _, location in files])


class _JsonSuggestions(JsonLines):
    def listed(self, start: int, stop: int | None) -> Iterator[pa.RecordBatch]:
        for block in self.text.blocks(start, stop):
            for reject in block.rejects[:1]:
                raise BnsparkError(f"{reject.file}, line {reject.line}: {reject.reason}.")
            cells = self._all_at_once(block)
            if cells and not any(
                column.null_count for column in (*cells.values(), cells["results"].flatten().field("uri"))
            ):
                yield _listed(cells["name"].cast(pa.large_string()), cells["results"])
            else:
                rows = [_row(block, row, self.paths["name"][0]) for row in range(len(block.records))]
                yield _listed([name for name, _ in rows], [results for _, results in rows])


def _record(block: Block, row: int) -> tuple[dict[str, Any], str]:
    place = f"{block.location}, line {block.lines()[row]}"
    try:
        return parse_object(block.records[row].as_py()), place
    except ValueError as error:
        raise BnsparkError(
            f"{place}: {error}. Suggestions are read from JSON Lines, CSV or Parquet."
        ) from error


def _row(block: Block, row: int, key: str) -> tuple[str, list[tuple[str, float | None]]]:
    record, place = _record(block, row)
    try:
        results = [(_text(result["uri"]), _score(result.get("score"), place)) for result in record["results"]]
        return _text(record[key]), results
    except (KeyError, TypeError, AttributeError) as error:
        raise BnsparkError(f"{place}: these are not suggestions. {_SHAPE}") from error


def _text(value: Any) -> str:
    return str.encode(value, errors="replace").decode()  # which refuses any other type


def _open_json(file: Found, parallelism: int) -> list[Piece]:
    source = InputFile(file.location, file.path, file.name, file.size, "jsonl")
    text, _ = open_text(source, Request(CorpusOptions(), None, None))
    block = text.first_block()
    if block is None:
        return []
    first, place = _record(block, 0)
    key = next((key for key in ("document_id", "text") if first.get(key) is not None), None)
    if key is None and "results" in first:
        raise BnsparkError(
            f"{place} has neither a document_id nor the text, so its document is not known. "
            "Run `annif index` without --no-include-doc, or on a corpus with ids."
        )
    key = key or "document_id"
    _row(block, 0, key)
    kind = pa.int64() if isinstance(first[key], Integer) else pa.string()
    schema = pa.schema([(key, kind), LISTED.field("results")])
    paths: dict[str, tuple[str, ...]] = {"name": (key,), "results": ("results",)}
    lines = _JsonSuggestions(text.size, frozenset(), text, Columns({}), paths, schema)
    count = min(text.max_pieces(parallelism, counts_lines=False), text.size // (16 * MIN_SPLIT_BYTES) + 1)
    cuts: list[Any] = [*(piece * text.size // count for piece in range(count)), None]
    return [Piece(partial(lines.listed, *cut), "text" if key == "text" else "id") for cut in pairwise(cuts)]
