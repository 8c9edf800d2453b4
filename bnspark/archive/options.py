"""The settings of a nightly run. This module imports nothing heavy."""

from dataclasses import dataclass

from bnspark.errors import UsageError

KEEP_RUNS = 30


@dataclass(frozen=True)
class ReindexOptions:
    partial: bool = False
    deleted: str | None = None
    decisions: str | None = None
    max_removed: float = 0.1  # a share of the archive's records
    keep_runs: int | None = None  # None keeps the archive's own setting

    def __post_init__(self) -> None:
        if self.deleted and not self.partial:
            raise UsageError("--deleted belongs to --partial. A whole corpus removes a record by lacking it.")
        if self.keep_runs is not None and self.keep_runs < 2:
            raise UsageError("--keep-runs must be at least 2: the changes are those between two runs.")
