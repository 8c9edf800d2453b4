"""The archive's runs, as the commits of a Delta table. A run's number is its version of the table."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties
from deltalake.exceptions import DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, RemoveAction
from pyarrow import fs

from bnspark import __version__
from bnspark.archive.buckets import DATA, Bucket, DataFile, arrange, flush
from bnspark.archive.rows import row_schema
from bnspark.errors import BnsparkError, refuse_newer_format
from bnspark.store.files import absolute, resolve

FORMAT = "bnspark-archive"
FORMAT_VERSION = 1
_KEY = "bnspark"  # in each commit's commitInfo
_HARMLESS = ("_delta_log", ".DS_Store", "Thumbs.db", "lost+found")
# Delta's own clean-up goes by age, and ours by runs. So it is off, and waits for no age when we call it.
_PROPERTIES = {"delta.enableExpiredLogCleanup": "false", "delta.logRetentionDuration": "interval 0 seconds"}


@dataclass(frozen=True)
class RunRecord:
    """What a commit says of its run. The defaults describe run 0, the empty archive."""

    run: int = 0
    previous: int = 0
    finished: str = ""
    kind: str = ""  # whole, partial or restore
    restored: int | None = None
    attempt: str = ""  # in the name of each file that it wrote
    records: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # all that affects results, but the decisions
    decisions: int = 0  # rejected subjects in force
    buckets: int = 1
    record_bytes: float = 1.0  # in the corpus, to guess the next one's records from its size
    keep_runs: int = 0
    oldest_kept: int = 0


class Archive:
    """An archive as it stood when it was opened."""

    def __init__(self, location: str | os.PathLike[str], create: bool = False) -> None:
        self.name, self.location = os.fspath(location), absolute(location)
        self.store, self.path = resolve(self.location)
        found = self.store.get_file_info(self.path).type
        if found == fs.FileType.File:
            raise BnsparkError(f"{self.name} is a file, and an archive is a folder.")
        self._table: DeltaTable | None = None
        with self._errors("read"):
            if found == fs.FileType.Directory:
                with suppress(TableNotFoundError):
                    self._table = self._load()
            self._check_ownership()
            self.latest = next(self._records(), RunRecord())
        if not (create or self.latest.run):
            raise BnsparkError(
                f"{self.name} is not an archive with a run in it. `bnspark reindex` makes one."
            )
        self.next_run = self._table.version() + 1 if self._table else 1

    def _check_ownership(self) -> None:
        if self._table:
            foreign = [] if self._table.metadata().name == FORMAT else ["another program's Delta table"]
        else:
            entries = self.store.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
            foreign = sorted(entry.base_name for entry in entries if entry.base_name not in _HARMLESS)
            with suppress(TableNotFoundError):  # another first run has just begun
                if DATA in foreign:
                    self._table = self._load()
                    return self._check_ownership()
        if foreign:
            raise BnsparkError(f"{self.name} is not a bnspark archive: it holds {foreign[0]}.")
        return None

    @contextmanager
    def _errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except (DeltaError, OSError) as error:
            raise BnsparkError(f"Cannot {action} the log of {self.name}: {error}") from error

    @cached_property
    def _address(self) -> tuple[str, dict[str, str]]:
        """The place that pyarrow was given, in deltalake's terms."""
        if isinstance(self.store, fs.LocalFileSystem):
            return Path(self.path).as_uri(), {}
        if not isinstance(self.store, fs.S3FileSystem):
            return self.location, {}
        uri = urlsplit(self.location)
        query = dict(parse_qsl(uri.query))
        endpoint = query.get("endpoint_override", "")
        if endpoint and "://" not in endpoint:
            endpoint = f"{query.get('scheme', 'https')}://{endpoint}"
        endpoint = endpoint or os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
        options = {
            "aws_region": self.store.region,
            "aws_endpoint_url": endpoint,
            "aws_allow_http": str(endpoint.startswith("http://")).lower(),
            "aws_access_key_id": unquote(uri.username or ""),
            "aws_secret_access_key": unquote(uri.password or ""),
        }
        return f"s3://{quote(self.path)}", {name: value for name, value in options.items() if value}

    def _load(self, version: int | None = None) -> DeltaTable:
        return DeltaTable(self._address[0], version, self._address[1])

    def _records(self) -> Iterator[RunRecord]:
        """Newest first. Commits of other programs are no runs, and the next run undoes them."""
        for commit in self._table.history() if self._table else ():
            if facts := commit.get(_KEY):
                refuse_newer_format(
                    self.name, "archive", facts["format_version"], facts["written_by"], FORMAT_VERSION
                )
                yield RunRecord(**{each.name: facts[each.name] for each in fields(RunRecord)})

    @cached_property
    def runs(self) -> list[RunRecord]:
        """Those that retention has kept, oldest first."""
        with self._errors("read"):
            return [record for record in self._records() if record.run >= self.latest.oldest_kept][::-1]

    def run(self, number: int) -> RunRecord:
        if found := [record for record in (RunRecord(), *self.runs) if record.run == number]:
            return found[0]
        kept = f"{self.name} has runs {self.runs[0].run} to {self.latest.run}"
        if number < self.runs[0].run:
            raise BnsparkError(f"Run {number} has been removed by retention: {kept}.")
        raise BnsparkError(f"There is no run {number}: {kept}.")

    def files(self, run: int) -> list[DataFile]:
        if not run:
            return []
        with self._errors("read"):
            table = self._table if self._table and run == self._table.version() else self._load(run)
            added = pa.table(table.get_add_actions()).select(["path", "num_records", "size_bytes"])
        return [DataFile(*row.values()) for row in added.to_pylist()]

    def buckets(self, run: int, count: int) -> list[Bucket]:
        return arrange(self.location, self.files(run), count)

    def refuse_inside(self, out: str) -> None:
        if f"{resolve(out)[1]}/".startswith(f"{self.path}/"):
            raise BnsparkError(f"{out} lies inside the archive {self.name}. Choose another place.")

    def prepare(self) -> None:
        """Make the archive, if this is its first run."""
        if not self._table:
            self.store.create_dir(self.path)
            with self._errors("write"):
                try:
                    DeltaTable.create(
                        self._address[0],
                        row_schema(explain=True),
                        name=FORMAT,
                        configuration=_PROPERTIES,
                        storage_options=self._address[1],
                        commit_properties=CommitProperties(max_commit_retries=0),
                    )
                except DeltaError:
                    if not DeltaTable.is_deltatable(*self._address):  # else another first run made it
                        raise
                self._table = self._load(0)
        self.store.create_dir(f"{self.path}/{DATA}")

    def commit(self, record: RunRecord, files: Iterable[DataFile]) -> None:
        """Make these files the archive, in one step, unless another run has been committed meanwhile."""
        assert self._table and record.run == self.next_run
        old, new, now = set(self.files(record.run - 1)), set(files), int(time.time() * 1000)
        actions: list[AddAction | RemoveAction] = [
            *(
                AddAction(f.path, f.size, {}, now, True, json.dumps({"numRecords": f.rows}))
                for f in new - old
            ),
            *(RemoveAction(file.path, True, now, file.size, {}) for file in old - new),
        ]
        facts = {"format_version": FORMAT_VERSION, "written_by": f"bnspark {__version__}", **asdict(record)}
        with self._errors("write"):
            self._table.create_write_transaction(
                actions,
                "append",
                self._table.schema(),
                # Delta would try again under the next number, on top of a run that this one never saw.
                commit_properties=CommitProperties({_KEY: facts}, max_commit_retries=0),
                post_commithook_properties=PostCommitHookProperties(False, False),
            )
            flush(self.store, f"{self.path}/_delta_log/{record.run:020}.json")

    def check_unrivalled(self) -> None:
        if (winner := Archive(self.location, True).next_run - 1) >= self.next_run:
            raise BnsparkError(
                f"Another run changed {self.name} meanwhile (it is at run {winner} now), so this one was not "
                "committed. The archive is whole. Run the command again if you still need it."
            )

    def shorten_log(self, oldest: int, newest: int) -> None:
        """Sum the log up at the newest run, and delete it up to the last such summary before the oldest."""
        with self._errors("shorten"):
            self._load(newest).create_checkpoint()
            self._load(oldest).cleanup_metadata()
