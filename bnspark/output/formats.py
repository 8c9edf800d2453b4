"""The formats of one-file output. To add one, give it a line in FILE_FORMATS."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from bnspark.errors import UsageError
from bnspark.output.csv import csv_header, csv_rows
from bnspark.output.jsonl import json_lines
from bnspark.output.marcxml import MARC_FOOTER, marc_header, marc_records
from bnspark.store.files import resolve


@dataclass(frozen=True)
class FileFormat:
    """The file is the header, each batch's bytes in order, and the footer. Tasks encode the batches."""

    encode: Callable[[pa.RecordBatch], pa.Buffer | bytes]
    header: Callable[[pa.Schema], bytes] = lambda _: b""  # raises UsageError for a table that it cannot hold
    footer: bytes = b""
    gzip: bool = False

    def packed(self, content: pa.Buffer | bytes) -> pa.Buffer | bytes:
        """Pieces that were gzipped one by one make a valid gzip file when they are joined."""
        return pa.Codec("gzip", 3).compress(content) if self.gzip else content


FILE_FORMATS = {
    ".jsonl": FileFormat(json_lines),
    ".csv": FileFormat(csv_rows, csv_header),
    ".xml": FileFormat(marc_records, marc_header, MARC_FOOTER),
    ".marcxml": FileFormat(marc_records, marc_header, MARC_FOOTER),
}
# A folder of Parquet under one of these names would be a surprise.
_OTHER_FILES = (".json", ".ndjson", ".tsv", ".txt", ".xls", ".xlsx", ".mrc", ".gz", ".bz2", ".zip")


def file_format(out: str, marc_code: str | None = None) -> FileFormat | None:
    """The format that a name asks for. None is a folder of Parquet."""
    name = resolve(out)[1].lower()
    if found := FILE_FORMATS.get(os.path.splitext(name.removesuffix(".gz"))[1]):
        if found.encode is marc_records:
            found = replace(found, encode=partial(marc_records, code=marc_code))
        return replace(found, gzip=name.endswith(".gz"))
    if name.endswith(_OTHER_FILES):
        raise UsageError(
            f"{out}: bnspark does not write this format. End the name in {', '.join(FILE_FORMATS)} "
            "(with .gz to compress it), or give a plain name for a folder of Parquet."
        )
    return None
