"""What the benchmarks share: timed commands, the peers' environments, and tables."""

import argparse
import os
import subprocess
import sys
import time
import venv
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

BNSPARK = (sys.executable, "-m", "bnspark")


@dataclass(frozen=True)
class Folders:
    shared: Path  # holds data/ and tools/
    work: Path  # scratch space, reused between runs

    def data(self, name: str, pattern: str) -> Path:
        return next((self.shared / "data" / name).glob(pattern))


def folders_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("shared", type=Path, help="the folder that holds data/ and tools/")
    parser.add_argument("work", type=Path, help="a scratch folder, which also keeps the peers' environments")
    return parser


def folders_of(arguments: argparse.Namespace) -> Folders:
    arguments.work.mkdir(parents=True, exist_ok=True)
    return Folders(arguments.shared.resolve(), arguments.work.resolve())


def peer_python(work: Path, name: str, *installs: Sequence[str]) -> Path:
    """The interpreter of a peer's own environment, made on first use by these `pip install` arguments."""
    home = work / "peers" / name
    python = home / "bin" / "python"
    if not (home / "installed").exists():
        venv.create(home, with_pip=True)
        for arguments in installs:
            timed([python, "-m", "pip", "install", *arguments], work)
        (home / "installed").touch()
    return python


@dataclass(frozen=True)
class Timing:
    seconds: float  # of the whole command
    peak_mb: float  # of its largest Python process
    worker_mb: float  # of its largest Spark worker, or 0
    java_mb: float
    output: str


def timed(command: Sequence[object], work: Path, cwd: Path | None = None) -> Timing:
    """Run a command to its end. Its standard error, which holds the progress, goes to commands.log."""
    words, log, printed = [str(word) for word in command], work / "commands.log", work / "output.txt"
    peaks = {"driver": 0.0, "worker": 0.0, "java": 0.0}
    with log.open("a") as errors, printed.open("w") as output:
        print("$", *words, file=errors, flush=True)
        start = time.perf_counter()
        process = psutil.Popen(words, stdout=output, stderr=errors, stdin=subprocess.DEVNULL, cwd=cwd)
        while True:
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.1)
                break
            for one in (process, *process.children(recursive=True)):
                with suppress(psutil.Error):  # it has just ended
                    is_worker = any(word.endswith("spark.daemon") for word in one.cmdline())
                    kind = "java" if one.name() == "java" else "worker" if is_worker else "driver"
                    peaks[kind] = max(peaks[kind], one.memory_info().rss / 1e6)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"This failed, and {log} says why: {' '.join(words)}")
    driver, worker, java = peaks.values()
    return Timing(seconds, max(driver, worker), worker, java, printed.read_text())


def fastest(command: Sequence[object], work: Path, repeats: int = 3) -> Timing:
    """The best of a few runs, so that neither a first compilation nor a stray process counts."""
    return min((timed(command, work) for _ in range(repeats)), key=lambda timing: timing.seconds)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, a row as soon as it is known."""
    print(
        f"\n## {title} ({os.cpu_count()} cores)\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}",
        flush=True,
    )
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
