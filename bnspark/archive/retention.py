"""Commit a run, and delete what only the runs that it pushes out were using."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from re import Match

from pyarrow import fs

from bnspark.archive.buckets import DATA, DATA_FILE, DataFile
from bnspark.archive.log import Archive, RunRecord
from bnspark.archive.options import KEEP_RUNS
from bnspark.errors import BnsparkError

_SHORTEN_EVERY = 10  # runs


def new_attempt() -> str:
    return uuid.uuid4().hex[:12]


def _delete(archive: Archive, doomed: Callable[[Match[str]], bool]) -> None:
    """Only files with names of our own are ever deleted."""
    for file in archive.store.get_file_info(fs.FileSelector(f"{archive.path}/{DATA}", allow_not_found=True)):
        if (name := DATA_FILE.fullmatch(f"{DATA}/{file.base_name}")) and doomed(name):
            with suppress(FileNotFoundError):  # another run is tidying too
                archive.store.delete_file(file.path)


def discard(archive: Archive, attempt: str) -> None:
    with suppress(OSError):  # the next run that succeeds deletes whatever stays
        _delete(archive, lambda name: name["attempt"] == attempt)


@contextmanager
def drafting(archive: Archive) -> Iterator[str]:
    """Gives a mark for new files, and deletes the files that bear it if anything fails."""
    archive.prepare()
    attempt = new_attempt()
    try:
        yield attempt
    except BaseException as error:
        discard(archive, attempt)
        if isinstance(error, BnsparkError | OSError):  # the winner of a race deletes files under the loser
            archive.check_unrivalled()
        raise


def publish(
    archive: Archive, record: RunRecord, files: Iterable[DataFile], keep_runs: int | None
) -> list[str]:
    """Commit the archive's next run. Gives notes for the summary."""
    keep_runs = keep_runs or archive.latest.keep_runs or KEEP_RUNS
    try:
        earlier = archive.runs[-(keep_runs - 1) :]
        record = replace(
            record,
            run=archive.next_run,
            previous=archive.latest.run,
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            keep_runs=keep_runs,
            oldest_kept=earlier[0].run if earlier else archive.next_run,
        )
        archive.commit(record, files)
    except BnsparkError:
        # A store may carry out a request whose answer is lost, and a remote one may do so later still.
        now = Archive(archive.location, create=True)
        if all(run.attempt != record.attempt for run in now.runs):
            if isinstance(archive.store, fs.LocalFileSystem):
                discard(archive, record.attempt)
            archive.check_unrivalled()
            raise
    try:
        _tidy(archive, [*earlier, record])
    except (BnsparkError, OSError) as error:
        return [
            f"The run is committed, but old files could not be deleted. The next run tries again. ({error})"
        ]
    return []


def _tidy(archive: Archive, kept: list[RunRecord]) -> None:
    # A kept run has the files of the oldest, or files that a kept run wrote or restored.
    starts = [kept[0], *(record for record in kept[1:] if record.kind == "restore")]
    paths = {file.path for record in starts for file in archive.files(record.run)}
    attempts, last = {record.attempt for record in kept}, kept[-1].run
    # Files for a later number belong to a run that is under way. Any other run has lost, or was killed.
    _delete(
        archive,
        lambda name: int(name["run"]) <= last and name[0] not in paths and name["attempt"] not in attempts,
    )
    if last % _SHORTEN_EVERY == 0:
        archive.shorten_log(kept[0].run, last)


def restore(archive: Archive, number: int) -> list[str]:
    """Commit an earlier run's files as a new run, so that the step shows in the changes and can be undone."""
    earlier, files = archive.run(number), archive.files(number)
    found = archive.store.get_file_info([f"{archive.path}/{file.path}" for file in files])
    for file, info in zip(files, found, strict=True):
        if info.size != file.size:
            raise BnsparkError(f"Run {number} cannot be restored: {file.path} is missing or damaged.")
    record = replace(earlier, kind="restore", restored=number, attempt=new_attempt(), counts={})
    return publish(archive, record, files, None)
