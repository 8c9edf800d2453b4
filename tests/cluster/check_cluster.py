"""Real clusters, stores, kills and full disks. Too slow for `make test`: run `make test-cluster`."""

import json
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from commands import ROOT, bnspark, run
from pyarrow import fs
from standalone import PRIVATE_MOUNTS, background, descendants, s3_server, standalone, wait_for

from bnspark import Indexer
from bnspark.store.destination import Destination
from bnspark.store.files import resolve

# In an order in which each finds its input. A result is what must equal that of the same command in process.
JOBS = {
    "train": "{thesaurus} {train} --language en --out {to}/model",
    "index": "{to}/model {new} --explain --out {to}/index.jsonl",
    "reindex": "{to}/model {train} --archive {to}/archive",
    "export": "{to}/archive --out {to}/export.csv",
    "tokenize_corpus": "{train} --language en --out {to}/tokenize_corpus",
    "counts": "{to}/tokenize_corpus --language en --out {to}/counts",
    "dependencies": "{train} --language en --out {to}/dependencies",
    "evaluate": "{to}/model {new} --metrics-file {to}/evaluate.json",
    "crossvalidate": "{thesaurus} {train} --language en --folds 2 --metrics-file {to}/crossvalidate.json",
    "multinet_train": "{train} --language en --out {to}/multinet",
    "multinet_classify": "{to}/multinet {new} --out {to}/multinet_classify.jsonl",
    "multinet_evaluate": "{to}/multinet {new} --metrics-file {to}/multinet_evaluate.json",
    "multinet_crossvalidate": "{train} --language en --repeats 2 --metrics-file {to}/repeats.json",
}
PROBE = """
import json
from pyspark import SparkContext

def look(_):
    import os, bnspark
    home = os.path.dirname(bnspark.__file__)
    writable = [os.access(folder, os.W_OK) for folder in (home, os.path.expanduser("~"))]
    return os.listdir({checkout!r}), home, *writable

with SparkContext() as context, open({answer!r}, "w") as answer:
    json.dump(context.parallelize(range(2), 2).map(look).collect(), answer)
"""


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3") / "log") as variables:
        yield variables


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3):
    with standalone(folder := tmp_path_factory.mktemp("cluster"), s3) as started:
        yield started
    shutil.rmtree(folder)  # each application has unpacked the environment twice


@pytest.fixture(scope="module")
def data(tmp_path_factory, example, run_cli):
    """The example where executors can see it, a model, and a corpus large enough to be interrupted."""
    folder = shutil.copytree(example, tmp_path_factory.mktemp("data") / "a folder")
    run_cli(
        "train",
        folder / "thesaurus.ttl",
        folder / "train.jsonl",
        "--language",
        "en",
        "--out",
        folder / "model",
    )
    rows = [json.loads(line) for line in (folder / "train.jsonl").read_text().splitlines()]
    with open(folder / "large.jsonl", "w") as file:
        for number in range(300_000):
            print(json.dumps(rows[number % len(rows)] | {"id": str(number)}), file=file)
    return folder


def installed(cluster):
    """Settings for an environment that is on every node already, where it cannot be written."""
    return "spark.archives=", f"spark.pyspark.python={cluster.folder}/installed/python"


def arguments(job, source, to):
    names = {"thesaurus": "thesaurus.ttl", "train": "train.jsonl", "new": "new.jsonl"}
    places = {key: f"{source}/{name}" for key, name in names.items()}
    return [word.format(**places, to=to) for word in JOBS[job].split()]


def result(job, source, to):
    """What a job wrote, without what depends on time, place or the number of tasks."""
    store, path = resolve(arguments(job, source, to)[-1])
    if job == "reindex":
        return json.load(store.open_input_stream(f"{path}.summary.json"))["counts"]["new"]
    if job.endswith("train"):
        return json.load(store.open_input_stream(f"{path}/manifest.json"))["fingerprint"]
    if path.endswith(".json"):
        return json.loads(
            store.open_input_stream(path).read(),
            object_hook=untimed,
            parse_float=lambda x: round(float(x), 6),
        )
    if path.endswith((".jsonl", ".csv")):
        return sorted(store.open_input_stream(path).read().splitlines())
    table = pq.read_table(f"{path}/terms" if job == "counts" else path, filesystem=store)
    return sorted(map(repr, table.to_pylist()))


def untimed(facts):
    return {name: value for name, value in facts.items() if "second" not in name.lower()}


def in_process(run_cli, job, source, to):
    run_cli(*job.removesuffix("_corpus").split("_"), *arguments(job, source, to))
    return result(job, source, to)


def test_every_script_is_checked():
    assert set(JOBS) == {script.stem for script in (ROOT / "jobs").glob("*.py")}


@pytest.mark.parametrize("shipped", [True, False])
def test_executors_have_the_environment_and_nothing_else(cluster, tmp_path, shipped):
    (tmp_path / "probe.py").write_text(PROBE.format(checkout=str(ROOT), answer=str(tmp_path / "answer")))
    cluster.submit(tmp_path / "probe.py", settings=() if shipped else installed(cluster))
    for checkout, package, package_writable, home_writable in json.loads((tmp_path / "answer").read_text()):
        assert (checkout, package_writable, home_writable) == ([], shipped, False)
        assert package.startswith(f"{cluster.folder}/{'worker' if shipped else 'installed'}")


@pytest.mark.parametrize("job", JOBS)
def test_each_script_with_file_uris(cluster, data, run_cli, job):
    places = data.as_uri(), (data / "cluster").as_uri()
    settings = () if job in ("train", "index") else installed(cluster)  # unpacking is most of a job's time
    said = cluster.submit(f"jobs/{job}.py", *arguments(job, *places), settings=settings)
    assert "INFO" not in said
    assert result(job, *places) == in_process(run_cli, job, data, data / "local")


@pytest.mark.parametrize("job", ["train", "index", "reindex", "export", "tokenize_corpus", "counts"])
def test_s3_with_a_read_only_environment(cluster, data, run_cli, job):
    store, folder = resolve("s3://library/in")
    for name in ("thesaurus.ttl", "train.jsonl", "new.jsonl"):
        fs.copy_files(str(data / name), f"{folder}/{name}", destination_filesystem=store)
    places = "s3://library/in", "s3a://library/out"
    cluster.submit(f"jobs/{job}.py", *arguments(job, *places), settings=installed(cluster))
    assert result(job, *places) == in_process(run_cli, job, data, data / "local-s3")
    assert not [file for file in store.get_file_info(fs.FileSelector("library/out")) if "drafts" in file.path]


def test_kernels_compile_once_on_each_node(cluster, data, tmp_path):
    def compiled():
        """Run an application of many tasks, and count how often each kernel was saved."""
        logs = set(cluster.folder.glob("worker-*/work/app-*/*/stderr"))
        settings = (
            f"spark.executorEnv.NUMBA_CACHE_DIR={tmp_path}/kernels",
            "spark.executorEnv.NUMBA_DEBUG_CACHE=1",
        )
        settings += (
            "spark.executorEnv.PYTHONUNBUFFERED=1",
            "spark.default.parallelism=16",
            "spark.speculation=false",
        )
        out = "--out", tmp_path / "out", "--overwrite"
        cluster.submit("jobs/index.py", data / "model", data / "large.jsonl", *out, settings=settings)
        assert len(list((tmp_path / "out").glob("*.parquet"))) >= 8
        new = set(cluster.folder.glob("worker-*/work/app-*/*/stderr")) - logs
        return [[line for line in log.read_text().splitlines() if "data saved" in line] for log in new]

    first = compiled()
    assert any(first) and all(len(saved) == len(set(saved)) for saved in first)
    assert not any(compiled())  # though Spark has unpacked the environment at another path


@pytest.mark.parametrize("job", ["index", "train"])
def test_a_killed_executor_changes_nothing(cluster, data, tmp_path, run_cli, job):
    given = (
        [data / "model"]
        if job == "index"
        else [data / "thesaurus.ttl", "--language", "en", "--method", "paper"]
    )
    given += [data / "large.jsonl", "--overwrite", "--out"]
    run_cli(job, *given, tmp_path / "expected")
    shutil.copytree(tmp_path / "expected", tmp_path / "out")
    settings = *installed(cluster), "spark.default.parallelism=8"
    command = cluster.command(f"jobs/{job}.py", *given, tmp_path / "out", settings=settings)
    logs = set(cluster.folder.glob("worker-1/work/app-*/*/stderr"))

    def its_logs():
        return set(cluster.folder.glob("worker-1/work/app-*/*/stderr")) - logs

    with background(command, tmp_path / "log", cwd=ROOT, env=os.environ | cluster.variables) as driver:
        wait_for(lambda: any(log.read_text().count("Running task") > 1 for log in its_logs()))
        for pid in descendants(cluster.workers[0].pid):
            os.kill(pid, signal.SIGKILL)
        assert driver.wait() == 0, (tmp_path / "log").read_text()
    assert len(its_logs()) == 2  # its replacement
    assert content(tmp_path / "out") == content(tmp_path / "expected")
    assert json.loads((tmp_path / "out.summary.json").read_text())["counts"]["read"] == 300_000


def test_executors_without_bnspark_get_one_message(cluster, data, tmp_path):
    bare = "spark.archives=", f"spark.pyspark.python={Path(sys.executable).resolve()}"
    said = cluster.submit(
        "jobs/index.py",
        data / "model",
        data / "new.jsonl",
        "--out",
        tmp_path / "out",
        settings=bare,
        status=1,
    )
    assert "ship the environment" in said and "Traceback" not in said


def content(out):
    is_model = (out / "manifest.json").exists()
    return Indexer.load(out).fingerprint if is_model else pq.read_table(out)


def commands(job, data):
    """A small run, and a large one that replaces its result."""
    given = (
        [data / "model"]
        if job == "index"
        else [data / "thesaurus.ttl", "--language", "en", "--method", "paper"]
    )
    return [
        [job, *given, data / corpus, "--overwrite", "--out", "out"] for corpus in ("new.jsonl", "large.jsonl")
    ]


@pytest.mark.parametrize("job", ["index", "train"])
@pytest.mark.parametrize("victim", ["driver", "java", "interrupt"])
def test_a_killed_command_leaves_the_old_result(data, tmp_path, job, victim):
    (work := tmp_path / "work").mkdir()
    small, large = commands(job, data)
    bnspark(*small, cwd=work)
    before = content(work / "out")
    with background([sys.executable, "-m", "bnspark", *large], tmp_path / "log", cwd=work) as driver:
        family = wait_for(
            lambda: len(found := descendants(driver.pid)) > 2 and "daemon" in cmdline(found[-1]) and found
        )
        if victim == "interrupt":
            os.killpg(driver.pid, signal.SIGINT)
        else:
            os.kill(driver.pid if victim == "driver" else family[0], signal.SIGKILL)
        assert driver.wait() == (-signal.SIGKILL if victim == "driver" else 1)
        wait_for(lambda: not any(map(cmdline, family)))  # Java and the workers follow by themselves
    assert len((tmp_path / "log").read_text().strip().splitlines()) <= 1
    assert content(work / "out") == before
    bnspark(*large, cwd=work)
    assert content(work / "out") != before
    assert sorted(os.listdir(work)) == ["out", "out.summary.json"]


def cmdline(pid):
    file = Path(f"/proc/{pid}/cmdline")
    return file.read_text() if file.exists() else ""


@pytest.mark.parametrize("job", ["index", "train"])
def test_a_full_disk_leaves_the_old_result(data, tmp_path, job):
    small, large = (
        shlex.join(map(str, [sys.executable, "-m", "bnspark", *each])) for each in commands(job, data)
    )
    script = f"""
        mkdir disk; mount -t tmpfs -o size=100m none disk; cd disk
        {small}; cp -r out ../before
        cat /dev/zero > filler || truncate -s -8192 filler
        if {large} 2> ../said; then exit 1; fi
        diff -r out ../before; rm filler
        {large}; ls -A > ../left
    """
    run(*PRIVATE_MOUNTS, script, cwd=tmp_path)
    (said,) = (tmp_path / "said").read_text().splitlines()
    assert "No space left on device" in said
    assert (tmp_path / "left").read_text().split() == ["out", "out.summary.json"]


def test_local_mode_listens_on_loopback_only(data, tmp_path):
    with background(
        [sys.executable, "-m", "bnspark", *commands("index", data)[1]], tmp_path / "log", cwd=tmp_path
    ) as driver:
        family = wait_for(
            lambda: len(found := descendants(driver.pid)) > 2 and "daemon" in cmdline(found[-1]) and found
        )
        ours = wait_for(
            lambda: {
                os.readlink(file)
                for pid in [driver.pid, *family]
                for file in Path(f"/proc/{pid}/fd").iterdir()
            }
        )
        rows = [
            line.split()
            for name in ("tcp", "tcp6")
            for line in Path("/proc/net", name).read_text().splitlines()
        ]
        assert driver.wait() == 0
    listening = [row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in ours]
    assert listening and all(address.endswith("0100007F") for address in listening)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("job", ["index", "train"])
def test_s3_results_are_whole_whenever_their_last_file_is_there(s3, data, run_cli, monkeypatch, job):
    out = f"s3://library/killed/{job}"
    store, path = resolve(out)
    small, other = commands(job, data)
    small[-1] = other[-1] = out
    other[-4] = data / "train.jsonl"

    def found():
        if job == "train":
            return Indexer.load(out).report["trained_on"]
        sealed = store.get_file_info(f"{path}/_SUCCESS").is_file
        return len(pq.read_table(path, filesystem=store)) if sealed else None

    def stop_at(steps):
        def trace(frame, event, argument):
            if frame.f_code is Destination._copy_in.__code__:
                if "store." in Path(frame.f_code.co_filename).read_text().splitlines()[
                    frame.f_lineno - 1
                ] and not next(steps):
                    raise Killed
                return trace
            return None

        return trace

    seen = []
    while 60 not in seen:
        run_cli(*small)
        assert found() == 6
        files = [
            file
            for file in store.get_file_info(fs.FileSelector("library/killed", recursive=True))
            if file.is_file
        ]
        assert not [file for file in files if "drafts" in file.path]
        assert len({file.path.split("/")[3] for file in files if file.path.endswith(".arrow")}) == (
            job == "train"
        )
        with monkeypatch.context() as patch:
            patch.setattr(Destination, "clean_up", lambda _: None)
            sys.settrace(stop_at(iter(range(len(seen), -1000, -1))))
            try:
                run_cli(*other)
            except Killed:
                pass
            finally:
                sys.settrace(None)
        seen.append(found())
    assert set(seen) == ({6, 60} if job == "train" else {6, None, 60})
