"""An archive on Spark, with an executor that is really killed and a disk that is really full."""

import os
import shlex
import signal
import sys
from pathlib import Path

import psutil
import pytest
from commands import ROOT, SPARK_HOME, run
from nights import EXAMPLE, MANUAL, TEXTS, Catalogue, by_id, read_jsonl
from standalone import PRIVATE_MOUNTS

from bnspark.archive.update import update


@pytest.fixture
def catalogue(tmp_path, run_cli):
    """One that has changed since its first run."""
    catalogue = Catalogue(tmp_path, run_cli)
    catalogue.night()
    catalogue.records |= {"r001": TEXTS[0], "new": TEXTS[1]}
    del catalogue.records["r002"]
    return catalogue


def update_and_lose_the_executor(bucket, items, night):
    """The first attempt writes its file, and then kills the Java process that started it."""
    outcome, mark = update(bucket, items, night), Path(f"{bucket.archive}.killed")
    if not mark.exists():
        mark.touch()
        executor = next(parent for parent in psutil.Process().parents() if parent.name() == "java")
        assert any("ExecutorBackend" in word for word in executor.cmdline())
        executor.kill()
        os.kill(os.getpid(), signal.SIGKILL)
    return outcome


def test_a_killed_executor_costs_only_time(catalogue, tmp_path):
    new = catalogue.fresh()
    home = tmp_path / "spark"  # its workers make their folders here
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(SPARK_HOME / name)
    (home / "RELEASE").touch()
    script = (
        "import bnspark.batch.reindex as job, bnspark.cli.main as cli, check_archive as test;"
        "job.update = test.update_and_lose_the_executor; cli.main()"
    )
    variables = {
        "SPARK_HOME": home,
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": f"{ROOT}/tests:{ROOT}/tests/cluster",
    }
    command = catalogue.command("--master", "local-cluster[1,1,1024]")
    run(sys.executable, "-c", script, *command, cwd=tmp_path, SPARK_LOCAL_IP="127.0.0.1", **variables)
    assert (tmp_path / "archive.killed").exists()
    counts = catalogue.summary()["counts"]
    assert [counts[name] for name in ("read", "scored", "new", "changed", "removed")] == [40, 2, 1, 1, 1]
    assert catalogue.export() == new


def test_a_full_disk_leaves_the_last_run(catalogue, tmp_path):
    new, bnspark = catalogue.fresh(), shlex.join([sys.executable, "-m", "bnspark"])
    reindex = f"{bnspark} reindex {catalogue.model.name} corpus.jsonl --archive disk/archive"
    script = f"""
        mkdir disk; mount -t tmpfs -o size=10m none disk; cp -r archive disk/
        cat /dev/zero > disk/filler || true
        if {reindex} 2> said; then exit 1; fi
        diff -r archive disk/archive; rm disk/filler
        {reindex}; {bnspark} export disk/archive --out after.jsonl
    """
    run(*PRIVATE_MOUNTS, script, cwd=tmp_path)
    (said,) = (tmp_path / "said").read_text().splitlines()
    assert "No space left on device" in said
    assert by_id(read_jsonl(tmp_path / "after.jsonl")) == new


def test_the_manuals_recipe_delivers_a_night_that_failed(tmp_path, run_cli):
    catalogue, path = Catalogue(tmp_path, run_cli), f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run_cli("compile", EXAMPLE / "thesaurus.ttl", "--language", "en", "--out", tmp_path / "model")
    script = catalogue.file(
        "nightly.sh", next(block for block in MANUAL.split("```sh") if "#!" in block).split("```")[0]
    )
    catalogue.file("decisions.csv", "document_id,uri")
    catalogue.corpus = tmp_path / "catalogue/records.jsonl"
    catalogue.corpus.parent.mkdir()
    for status, delivered in [(0, "1"), (7, "1"), (0, "3")]:
        catalogue.write()
        catalogue.file("deliver", f"exit {status}").chmod(0o755)
        run("sh", script, cwd=tmp_path, status=status, PATH=path)
        assert (tmp_path / "delivered").read_text().strip() == delivered
        catalogue.records["new"] = TEXTS[0]
    assert by_id(read_jsonl(tmp_path / "changes.jsonl")).keys() == {"new"}
