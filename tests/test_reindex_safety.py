"""Kills, full disks, rival runs and other stores: the last run stays whole, and the next succeeds."""

import multiprocessing
import os
import pkgutil
import resource
import shutil
import signal
import sys
from contextlib import nullcontext
from pathlib import Path

import boto3
import pytest
from click.testing import CliRunner
from deltalake import DeltaTable
from moto.server import ThreadedMotoServer
from nights import CURRENT, TEXTS, Catalogue, delta_rows, uris

from bnspark.archive.log import Archive
from bnspark.cli.main import cli
from bnspark.engine import LocalEngine
from bnspark.spark import session

# A forked child cannot use its parent's deltalake, so children come from a server that has only imported it.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["pytest", "moto.server", "bnspark.batch.reindex", "numba.cpython.builtins"])


@pytest.fixture(scope="module")
def ninth_night(tmp_path_factory, run_cli):
    """The next run writes data, deletes expired files and shortens the log."""
    catalogue = Catalogue(tmp_path_factory.mktemp("nine"), run_cli)
    for night in range(9):
        catalogue.night("--keep-runs", 2, *(("--limit", 1) if night < 8 else ()))
    return catalogue.archive


@pytest.fixture
def changed(tmp_path, run_cli, ninth_night):
    """A catalogue that has changed since its last run, with the subjects before and after."""
    catalogue = Catalogue(tmp_path, run_cli)
    shutil.copytree(ninth_night, catalogue.archive)
    old = catalogue.export()
    catalogue.records |= {"r001": TEXTS[0], "new": TEXTS[1]}
    del catalogue.records["r002"]
    return catalogue, old, catalogue.fresh()


def no_strays(catalogue):
    archive = Archive(catalogue.archive)
    used = {catalogue.archive / file.path for run in archive.runs for file in archive.files(run.run)}
    return catalogue.stored("data/*").keys() == used


def run_until(arguments, function, action):
    """In a child: run a command, and act as soon as the function has first returned."""
    owner, _, name = function.rpartition(".")
    owner = pkgutil.resolve_name(owner)
    original = getattr(owner, name)

    def interrupted(*given, **named):
        result = original(*given, **named)
        action()
        return result

    setattr(owner, name, interrupted)
    session.spark_engine = lambda *_: nullcontext(LocalEngine(2))
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    Path(f"{arguments[2]}.said").write_text(result.output)
    sys.exit(result.exit_code)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def killed(catalogue, function):
    child = PROCESSES.Process(target=run_until, args=(catalogue.command(), function, die))
    child.start()
    child.join()
    return child.exitcode == -signal.SIGKILL


@pytest.mark.parametrize(
    ("function", "committed"),
    [
        ("bnspark.batch.reindex.route", False),
        ("pyarrow.parquet.ParquetWriter.write_batch", False),  # half a file
        ("bnspark.batch.reindex._update", False),
        ("deltalake.DeltaTable.create_write_transaction", True),
        ("bnspark.archive.retention._delete", True),
        ("deltalake.DeltaTable.create_checkpoint", True),
        ("bnspark.batch.run.summary_json", True),
    ],
)
def test_a_driver_killed_at_any_stage(changed, function, committed):
    catalogue, old, new = changed
    assert killed(catalogue, function)
    assert catalogue.export() == (new if committed else old)
    assert delta_rows(catalogue.archive).keys() == (new if committed else old).keys()
    assert catalogue.night()["changed"] == (0 if committed else 1)
    assert catalogue.export() == new
    assert no_strays(catalogue)


@pytest.mark.parametrize("function", ["deltalake.DeltaTable.create", "bnspark.batch.reindex._update"])
def test_a_killed_first_run(tmp_path, run_cli, function):
    catalogue = Catalogue(tmp_path, run_cli)
    catalogue.write()
    assert killed(catalogue, function)
    assert "not an archive with a run" in run_cli("runs", catalogue.archive, status=1).output
    assert catalogue.night()["run"] == 1
    assert catalogue.export() == catalogue.fresh()
    assert no_strays(catalogue)


@pytest.mark.parametrize("function", ["bnspark.batch.reindex._check_start", "bnspark.batch.reindex._update"])
def test_a_full_disk_under_the_data_or_the_log(changed, monkeypatch, function):
    catalogue, old, new = changed
    limits, original = resource.getrlimit(resource.RLIMIT_FSIZE), pkgutil.resolve_name(function)

    def then_full(*given):
        result = original(*given)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))  # writes past it fail
        return result

    with monkeypatch.context() as patch:
        patch.setattr(function, then_full)
        try:
            said = catalogue.refused()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in said
    assert catalogue.export() == old
    catalogue.night()
    assert catalogue.export() == new


def overtake(catalogue, monkeypatch, function, nights=1):
    """Start a run, and let other runs with other settings finish just before it calls the function."""
    original = pkgutil.resolve_name(function)

    def late(*given):
        monkeypatch.setattr(function, original)
        for _ in range(nights):
            catalogue.cli(*catalogue.command("--limit", 2))
        return original(*given)

    monkeypatch.setattr(function, late)
    catalogue.write()
    assert "Another run changed" in catalogue.cli(*catalogue.command(), status=1).output
    assert catalogue.export() == catalogue.fresh("--limit", 2)


@pytest.mark.parametrize(
    ("function", "nights"),
    [
        ("bnspark.batch.reindex._update", 1),
        ("bnspark.archive.buckets.os.fsync", 1),
        ("bnspark.batch.reindex.publish", 1),
        ("bnspark.batch.reindex._update", 3),  # the files that it stands on are gone
        ("bnspark.batch.reindex.publish", 21),  # and so is the log entry whose name it wants
    ],
)
def test_an_overtaken_run_says_so(changed, monkeypatch, function, nights):
    overtake(changed[0], monkeypatch, function, nights)
    assert no_strays(changed[0])


def test_an_overtaken_first_run_says_so(tmp_path, run_cli, monkeypatch):
    overtake(Catalogue(tmp_path, run_cli), monkeypatch, "bnspark.batch.reindex.drafting")


@pytest.mark.parametrize("function", ["bnspark.batch.reindex._items", "bnspark.batch.reindex._update"])
def test_of_three_processes_at_once_one_wins(tmp_path, run_cli, function):
    catalogue, barrier, children = Catalogue(tmp_path, run_cli), PROCESSES.Barrier(3, timeout=120), {}
    for limit in (1, 2, 3):
        command = catalogue.command("--limit", limit)
        command[2] = shutil.copy(catalogue.write(), tmp_path / f"{limit}.jsonl")
        children[limit] = PROCESSES.Process(target=run_until, args=(command, function, barrier.wait))
        children[limit].start()
    for child in children.values():
        child.join()
    (winner,) = [limit for limit, child in children.items() if child.exitcode == 0]
    for loser in children.keys() - {winner}:
        assert "Another run changed" in (tmp_path / f"{loser}.jsonl.said").read_text()
    assert catalogue.export() == catalogue.fresh("--limit", winner)


def test_a_commit_whose_answer_is_lost_has_succeeded(changed, monkeypatch):
    catalogue, _, new = changed
    original = pkgutil.resolve_name(function := "deltalake.DeltaTable.create_write_transaction")

    def unanswered(*given, **named):
        original(*given, **named)
        raise TimeoutError

    monkeypatch.setattr(function, unanswered)
    catalogue.night()
    assert catalogue.export() == new


def test_nights_on_spark_through_a_file_uri(tmp_path, spark, spark_cli, run_cli, monkeypatch):
    monkeypatch.setattr("bnspark.batch.reindex.bucket_capacity", lambda *_: 20)
    monkeypatch.setattr("bnspark.archive.sifting.MAX_SHARED_HASHES", 0)
    catalogue = Catalogue(tmp_path, spark_cli, archive=(tmp_path / "näin 100%").as_uri())
    catalogue.write()
    spark_cli(*catalogue.command())
    catalogue.records["r001"] = TEXTS[0]
    catalogue.write()
    spark_cli(*catalogue.command("--decisions", catalogue.file("decisions.csv", "id,uri")))
    assert catalogue.export("--changes").keys() == {"r001"}
    catalogue.cli = run_cli
    assert catalogue.export() == catalogue.fresh()
    spark.read.parquet(*DeltaTable(catalogue.archive).file_uris()).createOrReplaceTempView("archive")
    current = {row.document_id: uris(row.results) for row in spark.sql(CURRENT).collect()}
    assert current == {id: uris(row["results"]) for id, row in catalogue.export().items()}


@pytest.fixture
def s3(monkeypatch):
    """The endpoint of a mock S3 server, with a bucket named library."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {"ENDPOINT_URL": endpoint, "REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}
    for name, value in (variables | {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    boto3.client("s3").create_bucket(Bucket="library")
    yield endpoint
    server.stop()


def test_an_archive_on_s3(tmp_path, run_cli, monkeypatch, s3):
    query = f"region=us-east-1&scheme=http&endpoint_override={s3.removeprefix('http://')}"
    catalogue = Catalogue(tmp_path, run_cli, archive=f"s3a://library/nightly/our archive?{query}")
    first = catalogue.fresh()
    run_cli(*catalogue.command("--keep-runs", 2))
    catalogue.records["r001"] = TEXTS[0]
    overtake(catalogue, monkeypatch, "bnspark.batch.reindex.publish")
    run_cli("restore", catalogue.archive, 1)
    assert catalogue.export() == first
    run_cli(*catalogue.command())
    assert catalogue.export("--changes").keys() == {"r001"}
    assert catalogue.export() == catalogue.fresh()
    listed = boto3.client("s3").list_objects(Bucket="library", Prefix="nightly/our archive/data/run")
    assert len(listed["Contents"]) == 2
