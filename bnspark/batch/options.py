"""The settings that every run has. This module imports nothing heavy."""

from dataclasses import dataclass
from typing import Literal

# What OUT is: a table in the format that its name asks for, always a folder of Parquet, a model, or an
# archive, which the job itself updates.
Writes = Literal["table", "parquet", "model", "archive"]


@dataclass(frozen=True)
class RunOptions:
    master: str | None = None
    verbose: bool = False
    overwrite: bool = False
    max_rejected: float = 0.01  # a share of the records read
    marc_code: str | None = None  # $2 of the subjects in MARCXML output
