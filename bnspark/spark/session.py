"""Start Spark for a command. Every setting made here gives way to the user's own."""

import atexit
import logging
import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.find_spark_home import _find_spark_home
from pyspark.java_gateway import launch_gateway

from bnspark.errors import BnsparkError, UsageError
from bnspark.spark.java import QUICK_START, ClassArchive, find_java

if TYPE_CHECKING:
    from bnspark.engine import Engine

_EVERYWHERE = {
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.maxResultSize": "0",  # only models are collected, and the driver must hold those anyway
    **{f"spark.executorEnv.{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")},
}
_LOCAL = {
    "spark.ui.enabled": "false",
    "spark.broadcast.compress": "false",
    "spark.locality.wait": "0",
}
_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
_PATIENCE = 5  # seconds
_IN_ONE_PROCESS = re.compile(r"local(\[(\*|[1-9]\d*)(\s*,\s*\d+)?\])?")
_ELSEWHERE = re.compile(r"local-cluster\[.+\]|yarn|(spark|k8s)://.+")
# With any of these the user has taken Java's options or class path in hand.
_USERS_LAUNCH = (
    *("PYSPARK_SUBMIT_ARGS", "SPARK_SUBMIT_OPTS", "SPARK_CONF_DIR", "HADOOP_CONF_DIR", "YARN_CONF_DIR"),
    *("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"),
)


class Launch:
    """Java and a Spark context, starting in the background. Java ends when this process does."""

    def __init__(self, name: str, master: str | None, verbose: bool, for_command: bool = True) -> None:
        self._name, self._master, self._verbose, self._for_command = name, master, verbose, for_command
        self._gateway: Any = None
        self._archive: ClassArchive | None = None
        self.used = self._abandoned = False
        self._context: Future[SparkContext | None] = Future()
        threading.Thread(target=self._run, daemon=True).start()
        atexit.register(self._finish)

    def context(self) -> SparkContext:
        self.used = True
        context = self._context.result()
        assert context is not None
        return context

    def _run(self) -> None:
        try:
            self._launch_java()
            self._context.set_result(None if self._abandoned else self._new_context())
        except BaseException as error:
            self._context.set_exception(error)

    def _launch_java(self) -> None:
        if SparkContext._gateway or submitted():
            self._gateway = SparkContext._gateway or launch_gateway()
            return
        java, home = find_java(), _find_spark_home()
        if not os.path.isdir(f"{home}/jars"):
            raise BnsparkError(f"SPARK_HOME is {home}, which holds no Spark. Correct it, or unset it.")
        # A ceiling, not a reservation. It has to take a model in and hand it out.
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2
        variables = {"SPARK_DRIVER_MEMORY": f"{max(memory >> 20, 1024)}m"}
        untouched = not (any(map(os.environ.get, _USERS_LAUNCH)) or os.path.isdir(f"{home}/conf"))
        if untouched and _IN_ONE_PROCESS.fullmatch(self._master or "local"):
            self._archive = ClassArchive(java, home)
            variables |= {
                "SPARK_SUBMIT_OPTS": f"{QUICK_START} -Xms128m {self._archive.option(self._for_command)}",
                "SPARK_LAUNCHER_OPTS": QUICK_START,
                "SPARK_LOCAL_IP": "127.0.0.1",  # which also spares a look-up of this machine's name
            }
        settings = SparkConf().setAll([("spark.master", self._master)] if self._master else [])
        with tempfile.TemporaryFile() as log:
            options = _PopenOptions(variables, stdout=log, stderr=2 if self._verbose else log)
            try:
                self._gateway = launch_gateway(settings, options)
            except PySparkException as error:
                if self._archive:
                    self._archive.discard()
                log.seek(0)
                said = re.findall(r"(?m)^(?!\s|WARNING|$).*", log.read().decode(errors="replace"))
                raise BnsparkError(f"Spark could not start. {' '.join(said[-3:])}") from error

    def _new_context(self) -> SparkContext:
        jvm = self._gateway.jvm
        settings = SparkConf(_jvm=jvm)
        if self._master:
            settings.setMaster(self._master)
        master = settings.get("spark.master") or "local[*]"
        defaults = {"spark.master": master, **_EVERYWHERE}
        if master.startswith("local"):
            defaults |= _LOCAL
            if not (os.environ.get("SPARK_LOCAL_IP") or any(map(settings.contains, _LOOPBACK))):
                defaults |= _LOOPBACK
        if self._archive and self._for_command:
            defaults["spark.python.daemon.module"] = "bnspark.spark.daemon"
        if self._verbose:
            defaults["spark.log.level"] = "INFO"
        else:
            _silence(jvm)
        if not submitted() or str(settings.get("spark.app.name")).endswith(".py"):  # spark-submit's default
            settings.setAppName(self._name)
        for key, value in defaults.items():
            settings.setIfMissing(key, value)
        try:
            context = SparkContext(conf=settings, gateway=self._gateway)
        except Py4JJavaError as error:
            reason = str(error.java_exception.getMessage()).partition("\n")[0]
            raise BnsparkError(
                f"Spark could not start on {master}: {reason} (--verbose shows its log)"
            ) from error
        # Py4J and the accumulators' server print tracebacks when Java goes away. The job itself reports it.
        if self._for_command and not self._verbose:
            logging.getLogger().addHandler(logging.NullHandler())
        context._accumulatorServer.handle_error = lambda *_: None  # type: ignore[method-assign]
        if _IN_ONE_PROCESS.fullmatch(master) or (
            master.startswith("local") and "PYSPARK_PYTHON" not in os.environ
        ):
            context.pythonExec = sys.executable  # Spark's default is whichever python3 is on PATH
        return context

    def _finish(self) -> None:
        self._abandoned = True
        wait([self._context], _PATIENCE)  # a start that is cut short leaves files behind
        java = self._gateway and self._gateway.proc
        if java and self._archive and self._archive.pending:
            if not self.used:
                java.kill()  # it has too few classes to be worth keeping
            java.stdin.close()
            if java.wait() == 0:
                self._archive.keep()
        elif java and self._verbose:
            java.stdin.close()
            java.wait()  # so that its log ends before the prompt returns


_launches: list[Launch] = []


def _launch(name: str, master: str | None, verbose: bool) -> Launch:
    """A process has one Java, so a start that is under way, or that went unused, serves the next command."""
    if not _launches or _launches[-1].used:
        _launches.append(Launch(name, master, verbose))
    return _launches[-1]


def submitted() -> bool:
    """Whether spark-submit started this process, and Java before it."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def _silence(jvm: Any) -> None:
    """Turn Spark's log off, unless the user has a log4j file. spark.log.level still turns it on again."""
    system, log4j = jvm.java.lang.System, jvm.org.apache.logging.log4j
    named = any(system.getProperty(f"{library}.configurationFile") for library in ("log4j", "log4j2"))
    if named or jvm.java.lang.ClassLoader.getSystemClassLoader().getResource("log4j2.properties"):
        return
    with suppress(Py4JError, TypeError):  # if Spark changes this, its log is noisy and no worse
        # Spark loads its default settings on first use, and would undo a level that was set before.
        jvm.org.apache.spark.SparkConf().initializeForcefully(False, True)
        log4j.core.config.Configurator.setRootLevel(log4j.Level.OFF)


class _PopenOptions(dict[str, Any]):
    """Adds variables to Java's environment, under the user's own. Spark ranks them below its settings files.

    PySpark fills in the environment itself, and changing this process's from a thread is not safe.
    """

    def __init__(self, variables: dict[str, str], **options: Any) -> None:
        super().__init__(options)
        self._variables = variables

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, self._variables | value if name == "env" else value)


def spark_engine(
    name: str, master: str | None, verbose: bool, early: bool
) -> AbstractContextManager["Engine"]:
    """An engine on the active context, or on a new one. If `early`, a local one starts now."""
    if master and not (_IN_ONE_PROCESS.fullmatch(master) or _ELSEWHERE.fullmatch(master)):
        raise UsageError(f"--master {master} is none of local[N], spark://HOST:PORT, yarn and k8s://URL.")
    active = SparkContext._active_spark_context
    if early and not active and not submitted() and _IN_ONE_PROCESS.fullmatch(master or "local"):
        _launch(name, master, verbose)

    @contextmanager
    def engine() -> Iterator["Engine"]:
        from bnspark.spark.engine import SparkEngine

        context = active or _launch(name, master, verbose).context()
        try:
            yield SparkEngine(context)
        except KeyboardInterrupt:
            with suppress(Py4JError, OSError):
                context.cancelAllJobs()
            raise
        finally:
            if submitted() and not active:  # otherwise Java stops it at exit, and nobody has to wait
                context.stop()

    return engine()
