"""Whole commands on Spark give what they give in process."""

import json
import os
import random
import signal
import sys

import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from commands import ROOT, SPARK_HOME, bnspark, run

from bnspark import Indexer
from bnspark.batch.options import RunOptions
from bnspark.batch.run import Run
from bnspark.corpus.open import open_corpus
from bnspark.errors import BnsparkError
from bnspark.spark.engine import SparkEngine
from bnspark.spark.java import QUICK_START


@pytest.fixture(scope="module")
def expected(tmp_path_factory, example, run_cli):
    """A model and an output for each method, made in process from the rows in their own order."""
    folder = tmp_path_factory.mktemp("expected")
    for method in ("default", "paper"):
        inputs = example / "thesaurus.ttl", example / "train.jsonl"
        run_cli(
            "train", *inputs, "--language", "en", "--method", method, "--out", folder / method, parallelism=1
        )
        run_cli(
            "index", folder / method, inputs[1], "--explain", "--out", folder / f"{method}-out", parallelism=1
        )
    return folder


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("partitions", [1, 7])
def test_spark_equals_in_process(
    tmp_path, monkeypatch, example, expected, spark, spark_cli, method, partitions
):
    rows = (example / "train.jsonl").read_text().splitlines()
    random.Random(partitions).shuffle(rows)
    files = [tmp_path / f"{number}.jsonl" for number in range(partitions)]
    for number, file in enumerate(files):
        file.write_text("\n".join(rows[number::partitions]))
    # Files this small would otherwise share a task.
    each_alone = [split for file in files for split in open_corpus([file], need="subjects").splits(1)]
    monkeypatch.setattr("bnspark.corpus.open.Corpus.splits", lambda *_: each_alone)

    model, out = tmp_path / "model", tmp_path / "out"
    spark_cli(
        "train", example / "thesaurus.ttl", *files, "--language", "en", "--method", method, "--out", model
    )
    assert Indexer.load(model).fingerprint == Indexer.load(expected / method).fingerprint
    spark_cli("index", model, *files, "--explain", "--out", out)
    assert len(list(out.glob("*.parquet"))) == partitions
    frames = (
        spark.read.parquet(str(each)).orderBy("document_id") for each in (out, expected / f"{method}-out")
    )
    assert_df_equality(*frames)


def test_a_killed_worker_leaves_the_old_output(tmp_path, example, spark):
    def write(step):
        engine = SparkEngine(spark.sparkContext)
        with Run("index", tmp_path / "out", options=RunOptions(overwrite=True), engine=engine) as run:
            (chunk,) = open_corpus([example / "new.jsonl"]).splits(1)[0].read()
            run.write(engine.distribute([chunk.documents]).map_partitions(step), chunk.documents.schema)

    def die_midway(batches):
        yield from batches
        os.kill(os.getpid(), signal.SIGKILL)

    write(lambda batches: (batch[:2] for batch in batches))
    with pytest.raises(BnsparkError, match="worker was killed"):
        write(die_midway)
    assert len(pq.read_table(tmp_path / "out")) == 2
    write(list)
    assert len(pq.read_table(tmp_path / "out")) == 6
    assert sorted(os.listdir(tmp_path)) == ["out", "out.summary.json"]


def test_spark_submit_with_separate_executors(tmp_path, example, expected):
    submit = (
        SPARK_HOME / "bin" / "spark-submit",
        "--master",
        "local-cluster[2,1,1024]",
        ROOT / "jobs" / "index.py",
    )
    home = tmp_path / "spark"  # its workers make their folders here
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(SPARK_HOME / name)
    (home / "RELEASE").touch()
    arguments = expected / "paper", example / "train.jsonl", "--explain", "--out", "out"
    said = run(
        *submit,
        *arguments,
        cwd=tmp_path,
        SPARK_HOME=home,
        PYSPARK_PYTHON=sys.executable,
        SPARK_LOCAL_IP="127.0.0.1",
        JAVA_TOOL_OPTIONS=QUICK_START,
    )
    assert pq.read_table(tmp_path / "out").equals(pq.read_table(expected / "paper-out"))
    assert "INFO" not in said and "wrote out" in said


def test_a_command_starts_spark_quietly_and_leaves_no_litter(tmp_path, example, expected):
    said = bnspark("index", expected / "paper", example / "new.jsonl", "--out", "out.csv", cwd=tmp_path)
    assert [line for line in said.splitlines() if "  " not in line and "record" not in line][1:] == []
    assert sorted(os.listdir(tmp_path)) == ["out.csv", "out.csv.summary.json"]
    assert json.loads((tmp_path / "out.csv.summary.json").read_text())["counts"]["written"] == 6


@pytest.mark.parametrize(
    ("banner", "found"),
    [(None, "no Java"), ('java version "1.8.0_402"', "Java 8"), ('openjdk version "11.0.2" 2019', "Java 11")],
)
def test_missing_or_old_java_gets_one_line(tmp_path, example, expected, banner, found):
    if banner:
        (tmp_path / "java").write_text(f"#!/bin/sh\necho '{banner}' >&2")
        (tmp_path / "java").chmod(0o755)
    command = "index", expected / "paper", example / "new.jsonl", "--out", "out"
    (line,) = bnspark(*command, cwd=tmp_path, status=1, PATH=tmp_path, JAVA_HOME="").splitlines()
    assert f"has {found}: install it" in line
    assert set(os.listdir(tmp_path)) <= {"java"}


def test_a_mistake_is_reported_before_anything_about_java(tmp_path, example, expected):
    command = "index", expected / "paper", example / "new.jsonl", "--text-column", "abstract", "--out", "out"
    assert "abstract" in bnspark(*command, cwd=tmp_path, status=1, PATH=tmp_path, JAVA_HOME="")


def test_every_script_in_jobs_runs_its_command(tmp_path):
    for script in (ROOT / "jobs").glob("*.py"):
        usage = run(sys.executable, script, "--help", cwd=tmp_path)
        command = script.stem.removesuffix("_corpus").replace("_", " ")
        assert usage.startswith(f"Usage: bnspark {command} ") and "--master" in usage
