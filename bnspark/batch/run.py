"""One run of a command: its engine, its accounts, and the publishing of its result."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar

import pyarrow as pa
from pyarrow import fs

from bnspark.batch.intake import Intake, read_split
from bnspark.batch.options import RunOptions, Writes
from bnspark.batch.summary import summary_json, summary_lines
from bnspark.corpus.records import Chunk, Split
from bnspark.engine import Dataset, Engine, Ledger, LocalEngine
from bnspark.errors import BnsparkError, UsageError
from bnspark.output.formats import file_format
from bnspark.output.tables import PARQUET_FOLDER, Table, draft_file, draft_folder, join_parts
from bnspark.store.destination import Destination, refuse_inputs
from bnspark.store.files import resolve, with_suffix
from bnspark.store.model import MODEL_FOLDER, StoredModel, draft_model
from bnspark.store.secrets import without_secrets

T = TypeVar("T")
U = TypeVar("U")
_DAY = 24 * 3600


class Corpus(Protocol):
    @property
    def files(self) -> Sequence[str]: ...

    @property
    def notes(self) -> Sequence[str]: ...

    def splits(self, parallelism: int) -> Sequence[Split]: ...


class Run:
    """A context manager. It checks OUT on entry, and leaves the summary and rejected records beside it."""

    def __init__(
        self,
        command: str,
        out: str | os.PathLike[str] | None = None,
        inputs: Iterable[str | os.PathLike[str]] = (),
        options: RunOptions | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        writes: Writes = "table",
        engine: Engine | AbstractContextManager[Engine] | None = None,
    ) -> None:
        self.command, self.options = command, options or RunOptions()
        self.out = None if out is None else os.fspath(out)
        self.settings = dict(settings or {})
        self.counts: dict[str, Any] = {}  # for the summary
        self.notes: list[str] = []  # sentences for the summary
        self._inputs, self._writes = [os.fspath(given) for given in inputs], writes
        engine = engine or LocalEngine()
        self._engine = nullcontext(engine) if isinstance(engine, Engine) else engine
        self._stack = ExitStack()
        self._corpora: list[tuple[Corpus, Ledger]] = []
        self._rejected_file: str | None = None
        self._counters: list[Ledger] = []
        self._seconds: Counter[str] = Counter()
        self._started, self._clock = datetime.now(UTC), time.monotonic()

    def __enter__(self) -> Self:
        if self.out is not None:
            is_table = self._writes not in ("model", "archive")
            self._format = file_format(self.out, self.options.marc_code) if is_table else None
            if self._format and self._writes == "parquet":
                raise UsageError(
                    f"{self.command} writes a folder of Parquet, so {self.out} is no name for it."
                )
            layout = MODEL_FOLDER if self._writes == "model" else None if self._format else PARQUET_FOLDER
            grace = _DAY if self._writes == "archive" else 0  # the archive's own commit picks the winner
            self._destination = Destination(self.out, layout, self.options.overwrite, grace)
            self._protect(self._inputs)
        return self

    def _protect(self, inputs: Sequence[str]) -> None:
        if self._writes != "archive":
            self._destination.check(inputs)
        for suffix in ("summary.json", "rejected.jsonl"):
            refuse_inputs(self._beside(suffix), inputs)

    @cached_property
    def engine(self) -> Engine:
        with self.stage("start"):
            return self._stack.enter_context(self._engine)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            self._seconds[name] += time.monotonic() - start  # type: ignore[assignment]

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """A stage that reads the corpus. If it fails, broken records come first: they may be the cause."""
        try:
            with self.stage(name):
                yield
        except BnsparkError:
            self.check_records(allow_empty=True)
            raise

    def read(self, corpus: Corpus) -> Dataset[pa.RecordBatch]:
        """The documents in order, with no empty batch. Reading a corpus again counts nothing twice."""
        return self.read_chunks(corpus).map_partitions(
            lambda chunks: (chunk.documents for chunk in chunks if len(chunk.documents))
        )

    def read_chunks(self, corpus: Corpus) -> Dataset[Chunk]:
        """Like `read`, for a job that must also see the rejected records."""
        draft = None
        if self.out is not None:
            self._protect(corpus.files)
            draft = self._destination.store, self._destination.draft
        if not any(known is corpus for known, _ in self._corpora):
            self._corpora.append((corpus, self.engine.ledger()))
            self.notes += corpus.notes
        ledger = next(ledger for known, ledger in self._corpora if known is corpus)
        splits = self.engine.distribute(corpus.splits(self.engine.parallelism))
        return splits.map_numbered(
            lambda number, one: (chunk for split in one for chunk in read_split(split, number, ledger, draft))
        )

    def counted(self, items: Dataset[T], function: Callable[[T], tuple[U, Mapping[str, int]]]) -> Dataset[U]:
        """Map a function that also gives counts. Their sums are `counters()`, and go into the summary."""
        ledger = self.engine.ledger()
        self._counters.append(ledger)

        def task(number: int, partition: Iterator[T]) -> Iterator[U]:
            total: Counter[str] = Counter()
            for result, counts in map(function, partition):
                total.update({name: int(count) for name, count in counts.items()})
                yield result
            ledger.put(number, total)

        return items.map_numbered(task)

    def counters(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for ledger in self._counters:
            for _, counts in sorted(ledger.entries().items()):
                total.update(counts)
        return total

    def _intakes(self) -> list[Intake]:
        return [intake for _, ledger in self._corpora for _, intake in sorted(ledger.entries().items())]

    def records(self) -> tuple[int, int]:
        """How many records have been read so far, and how many of them were rejected."""
        intakes = self._intakes()
        return sum(intake.read for intake in intakes), sum(intake.rejected for intake in intakes)

    def check_records(self, allow_empty: bool = False) -> None:
        """Enforce --max-rejected, once the corpus has been read. Publishing does it too."""
        read, rejected = self.records()
        if self._corpora and not read and not allow_empty:
            raise BnsparkError("The corpus has no documents. Check that these are the right files.")
        if rejected and rejected / read > self.options.max_rejected:
            saved = f" All are in {self._beside('rejected.jsonl')}." if self.out else ""
            raise BnsparkError(
                f"{rejected:,} of {read:,} records were rejected, which is more than the "
                f"{self.options.max_rejected * 100:g}% that --max-rejected allows, so nothing was published. "
                f"The first: {self._first_rejected()}.{saved}"
            )

    def _first_rejected(self) -> str:
        return next(intake.first_rejected for intake in self._intakes() if intake.rejected).rstrip(".")

    def write(self, rows: Dataset[pa.RecordBatch], schema: pa.Schema, activity: str = "Writing") -> int:
        """Compute the rows and publish them as OUT, in partition order. Gives their number."""
        if not self._format:
            return self.write_tables({"": (rows, schema)}, activity)[""]
        store, draft = self._destination.store, self._destination.draft
        with self.stage(activity.lower()):
            drafted, count = draft_file((rows, schema), self._format, store, draft, activity)
        self._publish(drafted, {"written": count})
        return count

    def write_tables(self, tables: Mapping[str, Table], activity: str = "Writing") -> dict[str, int]:
        """Publish OUT as a folder with a sub-folder of Parquet for each table."""
        with self.stage(activity.lower()):
            drafted, counts = draft_folder(tables, self._destination.store, self._destination.draft, activity)
        self._publish(drafted, {f"{name}_written".lstrip("_"): count for name, count in counts.items()})
        return counts

    def write_model(self, model: StoredModel) -> None:
        with self.stage("writing"):
            drafted = draft_model(model, self._destination)
        self._publish(drafted, {})

    def _publish(self, drafted: str, counts: dict[str, int]) -> None:
        self.check_records()
        with self.stage("publishing"):
            self._draft_rejected()  # first, so that a full disk cannot lose them
            self._destination.publish(drafted)
        self.counts = counts | self.counts

    def _beside(self, suffix: str) -> str:
        assert self.out is not None
        return with_suffix(self.out, f".{suffix}")

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with ExitStack() as last:
            if self.out is not None:
                last.callback(self._destination.clean_up)
            self._stack.close()  # first, so that no task is still writing
            if isinstance(error, OSError) and self.out and self._destination.was_taken_over():
                raise BnsparkError(f"Another run is writing {self.out}, so this one gave way.") from error
            if error is None:
                self._report(None)
            elif self.records()[0]:  # a mistake that was seen before any work leaves nothing behind
                with suppress(OSError):
                    self._report(error)
            if isinstance(error, OSError) and self.out and "No space left on device" in str(error):
                raise OSError(
                    f"No space left on device while writing {self.out}. Make room beside it and in the "
                    "temporary folder, and run the command again."
                ) from error

    def _report(self, error: BaseException | None) -> None:
        read, rejected = self.records()
        counts = ({"read": read, "rejected": rejected} if self._corpora else {}) | self.counts
        counts = {**counts, **{name: count for name, count in self.counters().items() if name not in counts}}
        seconds = {**self._seconds, "total": time.monotonic() - self._clock}
        if self.out is not None:
            facts = {
                "command": self.command,
                "status": "failed" if error else "succeeded",
                "error": error and (str(error) or type(error).__name__),
                "started": self._started.isoformat(timespec="seconds"),
                "inputs": self._inputs,
                "out": self.out,
                "settings": self.settings | {"max_rejected": self.options.max_rejected},
                "counts": counts,
                "notes": self.notes,
                "seconds": {name: round(value, 3) for name, value in seconds.items()},
            }
            self._save(summary_json(facts))
        if error is None:
            lines = [
                f"{self.command}: {f'wrote {self.out}' if self.out else 'done'} in {seconds['total']:.1f} s"
            ]
            lines += summary_lines(counts) + self.notes
            if rejected:
                saved = f" All are in {self._beside('rejected.jsonl')}." if self.out else ""
                lines.append(f"The first rejected record: {self._first_rejected()}.{saved}")
            print(without_secrets("\n".join(lines)), file=sys.stderr)

    def _draft_rejected(self) -> None:
        parts = [intake.part for intake in self._intakes() if intake.part]
        if parts and not self._rejected_file:
            join_parts(parts, self._destination.store, joined := f"{self._destination.draft}/rejected")
            self._rejected_file = joined

    def _save(self, summary: bytes) -> None:
        store, rejected = resolve(self._beside("rejected.jsonl"))
        self._draft_rejected()
        if self._rejected_file:
            store.move(self._rejected_file, rejected)
        elif store.get_file_info(rejected).type == fs.FileType.File:
            store.delete_file(rejected)  # an earlier run's
        with store.open_output_stream(drafted := f"{self._destination.draft}/summary") as stream:
            stream.write(summary)
        store.move(drafted, resolve(self._beside("summary.json"))[1])
