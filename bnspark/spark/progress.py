"""Progress of a running Spark job: a bar on a terminal, and a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from py4j.protocol import Py4JError
from pyspark import SparkContext

QUIET_SECONDS = 2.0  # a job that ends sooner shows nothing
LOG_SECONDS = 30.0


@contextmanager
def show_progress(context: SparkContext, activity: str) -> Iterator[None]:
    callers = context.getLocalProperty("spark.job.description")
    context.setJobDescription(activity)
    finished = threading.Event()
    tracker = context.statusTracker()

    def tasks() -> tuple[int, int]:
        """How many tasks of the running stages are done, and how many they have."""
        stages = [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]
        return sum(stage.numCompletedTasks for stage in stages), sum(stage.numTasks for stage in stages)

    def watch() -> None:
        with suppress(Py4JError, OSError):  # if Spark has gone, the job itself says so
            (_draw if sys.stderr.isatty() else _log)(activity, tasks, finished)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
        with suppress(Py4JError, OSError):
            context.setJobDescription(callers)  # type: ignore[arg-type]


def _log(activity: str, tasks: Callable[[], tuple[int, int]], finished: threading.Event) -> None:
    start = time.monotonic()
    while not finished.wait(LOG_SECONDS):
        done, total = tasks()
        print(f"{activity}: {done} of {total} tasks, {time.monotonic() - start:.0f} s", file=sys.stderr)


def _draw(activity: str, tasks: Callable[[], tuple[int, int]], finished: threading.Event) -> None:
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
        line = bar.add_task(activity, total=None)
        while not finished.wait(0.5):
            done, total = tasks()
            bar.update(line, completed=done, total=total or None, refresh=True)
