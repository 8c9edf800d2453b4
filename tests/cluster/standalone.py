"""A standalone Spark cluster and an S3 server, all on loopback. Needs Linux with user namespaces."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

import pytest
from commands import ROOT, SPARK_HOME, run

ARCHIVE = ROOT / "build" / "bnspark-environment.tar.gz"
EVERY_JAVA = {"SPARK_LOCAL_IP": "127.0.0.1", "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
PRIVATE_MOUNTS = "unshare", "--map-root-user", "--mount", "sh", "-ec"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError, ValueError):
            if found := condition():
                return found
        time.sleep(0.05)
    raise TimeoutError


@contextmanager
def background(command, log, **options):
    """A process, which is killed at the end with its group."""
    with open(log, "w") as file:
        words = list(map(str, command))
        process = subprocess.Popen(words, stdout=file, stderr=file, start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def descendants(pid):
    children = [
        int(child)
        for file in Path(f"/proc/{pid}/task").glob("*/children")
        for child in file.read_text().split()
    ]
    return children + [later for child in children for later in descendants(child)]


@contextmanager
def s3_server(log):
    """Gives the variables that point S3 clients at it, and at nothing else. It has one bucket, `library`."""
    import boto3

    port = free_port()
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ALLOW_HTTP": "true",
    }
    server = sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port
    with background(server, log), pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        wait_for(lambda: urlopen(variables["AWS_ENDPOINT_URL"]).status)
        boto3.client("s3").create_bucket(Bucket="library")
        yield variables


@dataclass
class Cluster:
    folder: Path
    url: str
    workers: list[subprocess.Popen]

    def command(self, script, *arguments, settings=()):
        """The documented command line, scaled down to two cores."""
        small = "spark.cores.max=2", "spark.executor.cores=1", "spark.executor.memory=600m"
        options = [word for setting in (*small, *settings) for word in ("--conf", setting)]
        submit = self.folder / "spark" / "bin" / "spark-submit", "--properties-file", "conf/standalone.conf"
        return *submit, "--master", self.url, *options, script, *arguments

    @property
    def variables(self):
        activated = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        return {"PATH": activated, "SPARK_HOME": str(self.folder / "spark"), **EVERY_JAVA}

    def submit(self, *arguments, settings=(), status=0):
        return run(*self.command(*arguments, settings=settings), cwd=ROOT, status=status, **self.variables)


@contextmanager
def standalone(folder, s3_variables):
    """Two workers of one core. For them the checkout is empty, and `installed` and home are read-only."""
    assert ARCHIVE.exists(), "Run `make environment` first."
    for name in ("bin", "jars", "python"):
        shutil.copytree(SPARK_HOME / name, folder / "spark" / name)
    (folder / "spark" / "RELEASE").touch()
    (installed := folder / "installed").mkdir()
    (folder / "home").mkdir()
    subprocess.run(["tar", "-C", installed, "-xf", ARCHIVE], check=True)
    spark_class, port, page = folder / "spark" / "bin" / "spark-class", free_port(), free_port()
    system = f"{Path(shutil.which('java')).parent}:/usr/bin:/bin:{Path(sys.executable).resolve().parent}"
    variables = s3_variables | {"PATH": system, "HOME": str(folder / "home"), **EVERY_JAVA}
    variables |= {
        "SPARK_HOME": str(folder / "spark"),
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
    }
    # These choose BLAS's routines, and so the last digit of a score.
    variables |= {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
    mounts = [["mount", "-t", "tmpfs", "-o", "ro", "none", hidden] for hidden in (ROOT, folder / "home")]
    mounts.append(["mount", "--bind", "-o", "ro", installed, installed])
    url, deploy = f"spark://127.0.0.1:{port}", "org.apache.spark.deploy"
    with ExitStack() as stack:
        master = spark_class, f"{deploy}.master.Master", "-h", "127.0.0.1", "-p", port, "--webui-port", page
        stack.enter_context(background(master, folder / "master.log", env=variables, cwd=folder))
        workers = []
        for name in ("worker-1", "worker-2"):
            (own := folder / name).mkdir()
            worker = ["exec", spark_class, f"{deploy}.worker.Worker", "-h", "127.0.0.1", "-c", 1, "-m", "1g"]
            worker += ["--webui-port", free_port(), "-d", own / "work", url]
            script = "\n".join(shlex.join(map(str, step)) for step in (*mounts, worker))
            its_own = variables | {"TMPDIR": str(own), "SPARK_LOCAL_DIRS": str(own)}
            workers.append(
                stack.enter_context(background([*PRIVATE_MOUNTS, script], own / "log", env=its_own, cwd=own))
            )
        wait_for(lambda: json.load(urlopen(f"http://127.0.0.1:{page}/json/"))["aliveworkers"] == 2)
        yield Cluster(folder, url, workers)
