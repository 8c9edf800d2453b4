"""Read corpora in tasks, and account for every record."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc
from pyarrow import fs

from bnspark.corpus.records import Chunk, Split
from bnspark.engine import Ledger
from bnspark.output.formats import FILE_FORMATS
from bnspark.output.parts import Part, part_path
from bnspark.store.secrets import SECRETS

_JSONL = FILE_FORMATS[".jsonl"]


@dataclass
class Intake:
    """What one split held."""

    read: int = 0
    rejected: int = 0
    first_rejected: str = ""  # its place and reason
    part: Part | None = None  # all of its rejected records


def read_split(
    split: Split, number: int, ledger: Ledger, draft: tuple[fs.FileSystem, str] | None
) -> Iterator[Chunk]:
    """The split's chunks. Rejected records go to a part in the draft folder, and the counts to the ledger."""
    intake, stream = Intake(), None
    with ExitStack() as stack:
        for chunk in split.read():
            intake.read += len(chunk.documents) + len(chunk.rejected)
            intake.rejected += len(chunk.rejected)
            if len(chunk.rejected):
                intake.first_rejected = intake.first_rejected or _describe(chunk.rejected[:1].to_pylist()[0])
                if draft:
                    if stream is None:
                        path = part_path(draft[1], number, _JSONL)
                        stream = stack.enter_context(draft[0].open_output_stream(path, compression=None))
                    files = pc.replace_substring_regex(chunk.rejected["file"], SECRETS, r"\1")
                    stream.write(_JSONL.encode(chunk.rejected.set_column(0, "file", files)))
                    intake.part = Part(path, intake.rejected, stream.tell())
            yield chunk
    ledger.put(number, intake)


def _describe(record: dict[str, Any]) -> str:
    line = f", line {record['line']}" if record["line"] else ""
    return f"{record['file']}{line}: {record['reason']}"
