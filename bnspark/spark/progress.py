"""Progress of a running Spark job: a bar on a terminal, and a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from py4j.protocol import Py4JError
from pyspark import SparkContext

QUIET_SECONDS = 2.0  # a job that ends sooner shows nothing
LOG_SECONDS = 30.0


class _State(NamedTuple):
    activity: str
    done: int  # tasks of the running stages
    total: int


@contextmanager
def show_progress(context: SparkContext, activity: str) -> Iterator[None]:
    callers = context.getLocalProperty("spark.job.description")
    context.setJobDescription(activity)
    finished = threading.Event()
    tracker = context.statusTracker()

    def look() -> _State:
        stages = [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]
        done, total = sum(each.numCompletedTasks for each in stages), sum(each.numTasks for each in stages)
        starved = done < total and not any(stage.numActiveTasks for stage in stages)
        return _State(f"{activity} (waiting for executors)" if starved else activity, done, total)

    def watch() -> None:
        with suppress(Py4JError, OSError):  # if Spark has gone, the job itself says so
            (_draw if sys.stderr.isatty() else _log)(look, finished)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
        with suppress(Py4JError, OSError):
            context.setJobDescription(callers)  # type: ignore[arg-type]


def _log(look: Callable[[], _State], finished: threading.Event) -> None:
    start = time.monotonic()
    while not finished.wait(LOG_SECONDS):
        activity, done, total = look()
        print(f"{activity}: {done} of {total} tasks, {time.monotonic() - start:.0f} s", file=sys.stderr)


def _draw(look: Callable[[], _State], finished: threading.Event) -> None:
    if finished.wait(QUIET_SECONDS):
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        line = bar.add_task("", total=None)
        while not finished.wait(0.5):
            activity, done, total = look()
            bar.update(line, description=activity, completed=done, total=total or None, refresh=True)
