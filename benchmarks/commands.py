"""Time and peak memory of every command, format and API, on an input and on one ten times its size."""

import json
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.common import BNSPARK, Folders, Timing, print_table, timed
from benchmarks.corpora import documents_of, repeated
from benchmarks.speed import finna, trained

Case = Callable[[int], list[object]]  # from the size, 1 or 10, to a command

IN_PROCESS = """
import sys, pyarrow.parquet as pq, bnspark
model, corpus, call = sys.argv[1:]
kind, method = call.split(".")
getattr(getattr(bnspark, kind).load(model), method)(pq.read_table(corpus)["text"])
"""
STAGE = """
import os, sys
from pyspark.sql import SparkSession
from bnspark.spark.ml import SubjectIndexerModel
os.environ["PYSPARK_PYTHON"] = sys.executable
model, corpus, out = sys.argv[1:]
documents = SparkSession.builder.getOrCreate().read.parquet(corpus).select("id", "text")
SubjectIndexerModel.load(model).transform(documents).drop("text").write.mode("overwrite").parquet(out)
"""
_CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз")


def _write_jsonl(table: pa.Table, path: Path) -> None:
    with pa.output_stream(path) as stream:
        stream.write("".join(json.dumps(row) + "\n" for row in table.to_pylist()).encode())


def _write_marcxml(table: pa.Table, path: Path) -> None:
    record = '<record><controlfield tag="001">{}</controlfield><datafield tag="245" ind1="0" ind2="0">'
    record += '<subfield code="a">{}</subfield></datafield></record>\n'
    records = "".join(record.format(row["id"], escape(row["text"])) for row in table.to_pylist())
    path.write_text(f'<collection xmlns="http://www.loc.gov/MARC21/slim">{records}</collection>')


def _write_files(table: pa.Table, path: Path) -> None:
    path.mkdir()
    for row in table.to_pylist():
        (path / f"{row['id']}.txt").write_text(row["text"])


_WRITERS = {".parquet": pq.write_table, ".csv": pyarrow.csv.write_csv, ".gz": _write_jsonl}
_WRITERS |= {".xml": _write_marcxml, "": _write_files}


def _corpus(folders: Folders, name: str, make: Callable[[int], pa.Table]) -> Callable[[int], Path]:
    def sized(size: int) -> Path:
        path = folders.work / f"size{size}-{name}"
        if not path.exists():
            _WRITERS[path.suffix](make(size), path)
        return path

    return sized


def _thesaurus(folders: Folders, size: int) -> Path:
    path, rng = folders.work / f"size{size}-thesaurus.tsv", random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnop", k=8)) for _ in range(20_000 * size)]
    path.write_text(
        "".join(f"<urn:c:{i}>\t{' '.join(rng.sample(words, 3))}\n" for i in range(100_000 * size))
    )
    return path


def _cases(folders: Folders) -> dict[str, Case]:
    work, all_titles = folders.work, pq.read_table(finna(folders)[1])
    all_titles = all_titles.set_column(0, "id", pa.array(range(len(all_titles))).cast(pa.string()))
    model, sorter = trained(folders, "finna", finna(folders)[0]), work / "sorter"
    thesaurus, english = folders.data("finna", "thesaurus.*"), ["--language", "en"]
    messages = pa.table(documents_of(folders, "20ng", "train.*", "label"))

    def some(size: int, count: int = 60_000) -> pa.Table:
        return all_titles[-count * size :].select(["id", "text"])

    def cyrillic(size: int) -> pa.Table:
        text = [title.translate(_CYRILLIC) for title in pc.utf8_lower(some(size)["text"]).to_pylist()]
        return some(size).set_column(1, "text", pa.array(text))

    def copies(name: str, times: int) -> Callable[[int], pa.Table]:
        return lambda size: repeated(documents_of(folders, name, "train.*"), times * size)

    titles = _corpus(folders, "titles.parquet", lambda size: all_titles[-60_000 * size :])
    few = _corpus(folders, "few.parquet", lambda size: all_titles[-6000 * size :])
    posts = _corpus(
        folders, "posts.parquet", lambda size: messages.take(list(range(0, len(messages), 10 // size)))
    )

    def command(*words: object, out: str | None = "out") -> Case:
        ending = ["--out", work / f"{words[0]}-{out}", "--overwrite"] if out else []
        return lambda size: [*BNSPARK, *(word(size) if callable(word) else word for word in words), *ending]

    def script(source: str, last: object, model: Path = model, corpus: Callable = titles) -> Case:
        return lambda size: [sys.executable, "-c", source, model, corpus(size), last]

    return {
        "`index`, 60,000 titles, Parquet to Parquet": command("index", model, titles),
        "with `--explain`": command("index", model, titles, "--explain"),
        "from CSV to CSV": command("index", model, _corpus(folders, "titles.csv", some), out="out.csv"),
        "from gzipped JSON Lines to JSON Lines": command(
            "index", model, _corpus(folders, "titles.jsonl.gz", some), out="out.jsonl"
        ),
        "from MARCXML to MARCXML": command(
            "index", model, _corpus(folders, "titles.xml", some), "--marc-code", "yso", out="out.xml"
        ),
        "in Cyrillic letters": command("index", model, _corpus(folders, "cyrillic.parquet", cyrillic)),
        "`index`, 3,000 small files": command(
            "index", model, _corpus(folders, "files", lambda size: some(size, 3000))
        ),
        "`index`, 24,000 abstracts": command(
            "index", model, _corpus(folders, "abstracts.parquet", copies("medline", 1))
        ),
        "`index`, 114 books": command("index", model, _corpus(folders, "books.parquet", copies("fao", 3))),
        "`tokenize`, 60,000 titles": command("tokenize", titles, *english),
        "`counts`": command("counts", titles, *english),
        "`evaluate --report`": command(
            "evaluate", model, titles, "--report", work / "report.html", "--overwrite", out=None
        ),
        "`train`": command("train", thesaurus, titles, *english),
        "`Indexer.suggest_table`": script(IN_PROCESS, "Indexer.suggest_table"),
        "`Indexer.suggest`": script(IN_PROCESS, "Indexer.suggest"),
        "`SubjectIndexerModel.transform`": script(STAGE, work / "transformed"),
        "`crossvalidate --folds 2`, 6,000 titles": command(
            "crossvalidate", thesaurus, few, *english, "--folds", 2, out=None
        ),
        "`check`, 100,000 concepts": command(
            "check", lambda size: _thesaurus(folders, size), *english, out=None
        ),
        "`compile`": command("compile", lambda size: _thesaurus(folders, size), *english),
        "`multinet train`, 1,100 messages": command(
            "multinet", "train", posts, *english, "--out", sorter, "--overwrite", out=None
        ),
        "`multinet classify`": command("multinet", "classify", sorter, posts),
        "`Multinet.classify`": script(IN_PROCESS, "Multinet.classify", sorter, posts),
        "`multinet evaluate`": command("multinet", "evaluate", sorter, posts, out=None),
        "`multinet crossvalidate --repeats 2`": command(
            "multinet", "crossvalidate", posts, *english, "--repeats", 2, out=None
        ),
        "`dependencies`": command("dependencies", posts, *english),
        "`suggest`, 50 words": command(
            "suggest", model, lambda size: " ".join(some(size, 7)["text"].to_pylist()), out=None
        ),
    }


def _cell(timing: Timing) -> str:
    return f"{timing.seconds:.1f} s, {timing.peak_mb:.0f} MB"


def _rows(folders: Folders) -> Iterator[list[str]]:
    for title, case in _cases(folders).items():
        yield [title, *(_cell(timed(case(size), folders.work)) for size in (1, 10))]


def run(folders: Folders) -> None:
    print_table(
        "Whole commands, and their largest Python process",
        ["Work", "That size", "Ten times it"],
        _rows(folders),
    )
