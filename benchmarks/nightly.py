"""Time a night with 1% of a million abstracts changed, beside a full run."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json
from pyarrow import parquet

from benchmarks.common import BNSPARK, Folders, folders_of, folders_parser, print_table, timed

_ROW_GROUP = 10_000
_CHANGED = 0.01


def write_corpus(abstracts: pa.Array, records: int, night: int, path: Path) -> None:
    """Real abstracts, over and over. On each night a scattered hundredth of the records get another."""
    chosen = np.arange(records) % len(abstracts)
    for past in range(night):
        changed = np.random.default_rng(past).choice(records, int(records * _CHANGED), replace=False)
        chosen[changed] = (chosen[changed] + 1) % len(abstracts)
    schema = pa.schema({"id": pa.string(), "text": pa.string()})
    with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, records, _ROW_GROUP):
            numbers = np.arange(start, min(records, start + _ROW_GROUP))
            ids = pc.binary_join_element_wise("oai:library", pa.array(numbers).cast(pa.string()), ":")
            writer.write_batch(pa.record_batch([ids, abstracts.take(chosen[numbers])], schema))


def _rows(folders: Folders, records: int) -> Iterator[list[object]]:
    work, train = folders.work / "nightly", folders.data("medline", "train.*")
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    model, archive, out = work / "model", work / "archive", work / "out"
    thesaurus = folders.data("medline", "thesaurus.*")
    timed([*BNSPARK, "train", thesaurus, train, "--language", "en", "--out", model], folders.work)
    abstracts = arrow_json.read_json(train)["text"].combine_chunks()
    ten, before, after = (work / f"{name}.parquet" for name in ("ten", "before", "after"))
    for path, count, night in ((ten, 10, 0), (before, records, 0), (after, records, 1)):
        write_corpus(abstracts, count, night, path)
    timed([*BNSPARK, "reindex", model, ten, "--archive", work / "warm"], folders.work)  # compiles the kernels
    commands = {
        "`index`": ("index", model, before, "--out", out, "--overwrite"),
        "`reindex`, first run": ("reindex", model, before, "--archive", archive),
        "`reindex`, 1% changed": ("reindex", model, after, "--archive", archive),
        "`reindex`, no change": ("reindex", model, after, "--archive", archive),
        "`export --since 1`": ("export", archive, "--since", 1, "--out", out, "--overwrite"),
        "`export`": ("export", archive, "--out", out, "--overwrite"),
    }
    full = 0.0
    for name, command in commands.items():
        stored = _megabytes(archive)
        timing = timed([*BNSPARK, *command], folders.work)
        summary = json.loads(Path(f"{archive if command[0] == 'reindex' else out}.summary.json").read_text())
        # Java starts while the model loads, so both are set aside, for every command alike.
        rest = summary["seconds"]["total"] - summary["seconds"]["loading"] - summary["seconds"]["start"]
        full = full or rest
        yield [
            name,
            f"{timing.seconds:.1f}",
            f"{rest:.1f}",
            f"{rest / full:.2f}",
            f"{summary['counts'].get('scored', records * (command[0] == 'index')):,}",
            f"{_megabytes(archive) - stored:.1f}",
            f"{timing.worker_mb:.0f}",
        ]


def _megabytes(archive: Path) -> float:
    return sum(file.stat().st_size for file in archive.glob("data/*")) / 1e6


def run(folders: Folders, records: int = 1_000_000) -> None:
    header = [
        "Command",
        "Whole, s",
        "After the start, s",
        "Share of `index`",
        "Scored",
        "Stored, MB",
        "Worker, MB",
    ]
    print_table(f"A night among {records:,} abstracts", header, _rows(folders, records))


if __name__ == "__main__":
    parser = folders_parser(__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    arguments = parser.parse_args()
    run(folders_of(arguments), arguments.records)
