"""Subject indexing speed beside PECOS and Annif. "Marginal" is the extra time per extra document."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.common import BNSPARK, Folders, Timing, fastest, print_table, timed
from benchmarks.corpora import documents_of, parquet_file, repeated
from benchmarks.peers import annif_suggestions, pecos, pecos_model

EMPTY_JOB = """
import os, sys
from pyspark.sql import SparkSession
os.environ["PYSPARK_PYTHON"] = sys.executable
spark = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()
spark.range(10).mapInArrow(lambda batches: batches, "id long").write.mode("overwrite").parquet(sys.argv[1])
"""


def _train(folders: Folders, name: str, corpus: Path, *options: object) -> tuple[Path, list[object]]:
    model = folders.work / "-".join(["model", corpus.stem, *(str(option).strip("-") for option in options)])
    arguments = [folders.data(name, "thesaurus.*"), corpus, "--language", "en", *options]
    return model, [*BNSPARK, "train", *arguments, "--out", model, "--overwrite"]


def trained(folders: Folders, name: str, corpus: Path, *options: object) -> Path:
    model, command = _train(folders, name, corpus, *options)
    timed(command, folders.work)
    return model


def _index(folders: Folders, model: Path, corpus: Path, *options: str) -> Timing:
    command = [*BNSPARK, "index", model, corpus, *options, "--out", folders.work / "subjects", "--overwrite"]
    return fastest(command, folders.work, 2)


def _marginal(small: Timing, large: Timing, corpora: tuple[Path, Path]) -> float:
    """Microseconds for each further document."""
    fewer, more = (pq.read_metadata(corpus).num_rows for corpus in corpora)
    return (large.seconds - small.seconds) / (more - fewer) * 1e6


def _row(work: str, ours: float, theirs: float, unit: str, peer: str) -> list[str]:
    return [work, f"{ours:.1f} {unit}", f"{peer}: {theirs:.1f} {unit}", f"{theirs / ours:.1f}x"]


def finna(folders: Folders) -> tuple[Path, Path]:
    """Its first 100,000 titles, and all of them."""
    whole = parquet_file(folders, "finna", lambda: documents_of(folders, "finna", "documents.*"))
    return parquet_file(folders, "finna-100000", lambda: pq.read_table(whole)[:100_000]), whole


def copies(folders: Folders, name: str, times: int) -> Path:
    return parquet_file(
        folders, f"{name}-x{times}", lambda: repeated(documents_of(folders, name, "train.*"), times)
    )


def _beside_pecos(
    folders: Folders, name: str, corpora: tuple[Path, Path], *methods: tuple[object, ...]
) -> Iterator[list[str]]:
    peer, out = pecos_model(folders, corpora[0].stem, corpora[0]), folders.work / "pecos.parquet"
    theirs = [fastest(pecos(folders, "index", corpus, peer, out), folders.work, 2) for corpus in corpora]
    for options in methods:
        model = trained(folders, name, corpora[0], *options)
        ours = [_index(folders, model, corpus) for corpus in corpora]
        work = " ".join([f"Index {name}", *map(str, options)])
        yield _row(f"{work}, whole", ours[1].seconds, theirs[1].seconds, "s", "PECOS")
        yield _row(f"{work}, marginal", _marginal(*ours, corpora), _marginal(*theirs, corpora), "µs", "PECOS")


def _rows(folders: Folders) -> Iterator[list[str]]:
    yield from _beside_pecos(
        folders, "finna", finna(folders), (), ("--method", "paper", "--concepts-per-term", 100)
    )
    yield from _beside_pecos(
        folders, "medline", (copies(folders, "medline", 1), copies(folders, "medline", 10)), ()
    )

    corpora = copies(folders, "eurlex", 1), copies(folders, "eurlex", 20)
    model = trained(folders, "eurlex", corpora[0])
    ours = _marginal(*(_index(folders, model, corpus, "--master", "local[1]") for corpus in corpora), corpora)
    yield _row(
        "Index eurlex on one core, marginal",
        ours,
        1e6 / annif_suggestions(folders, "eurlex")[1],
        "µs",
        "Annif",
    )

    ten = parquet_file(folders, "ten", lambda: pq.read_table(corpora[0])[:10])
    empty = fastest([sys.executable, "-c", EMPTY_JOB, folders.work / "empty"], folders.work, 2)
    yield _row(
        "Index ten documents", _index(folders, model, ten).seconds, empty.seconds, "s", "an empty Spark job"
    )

    whole = finna(folders)[1]
    ours = timed(_train(folders, "finna", whole)[1], folders.work).seconds
    theirs = timed(pecos(folders, "train", whole, folders.work / "pecos-whole"), folders.work).seconds
    yield _row("Train on all of finna, whole", ours, theirs, "s", "PECOS")


def run(folders: Folders) -> None:
    print_table("Subject indexing speed", ["Work", "bnspark", "Peer", "Faster by"], _rows(folders))


def _scale_rows(folders: Folders) -> Iterator[list[str]]:
    model = trained(folders, "finna", finna(folders)[0])
    for times in (1, 16):
        corpus = parquet_file(
            folders,
            f"finna-x{times}",
            lambda times=times: repeated(documents_of(folders, "finna", "documents.*"), times),
        )
        out, archive = folders.work / "subjects", folders.work / "archive"
        shutil.rmtree(archive, ignore_errors=True)
        for title, words, written in (
            ("`index`", ["index", model, corpus, "--out", out, "--overwrite"], out),
            ("`reindex`, first run", ["reindex", model, corpus, "--archive", archive], archive),
            ("`reindex`, no change", ["reindex", model, corpus, "--archive", archive], archive),
            ("`export`", ["export", archive, "--out", out, "--overwrite"], out),
        ):
            timing = timed([*BNSPARK, *words], folders.work)
            stored = sum(part.stat().st_size for part in written.rglob("*.parquet")) / 1e6
            sizes = timing.worker_mb, timing.peak_mb, timing.java_mb, stored
            count = pq.read_metadata(corpus).num_rows
            yield [title, f"{count:,}", f"{timing.seconds:.1f}", *(f"{size:,.0f}" for size in sizes)]


def run_scale(folders: Folders) -> None:
    header = ["Command", "Records", "Seconds", "Worker, MB", "Any Python, MB", "Java, MB", "On disk, MB"]
    print_table("finna's titles at scale", header, _scale_rows(folders))
