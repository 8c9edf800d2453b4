"""Start Spark for a command. Every setting made here gives way to the user's own."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway

from bnspark.errors import BnsparkError
from bnspark.spark.engine import SparkEngine
from bnspark.spark.java import check_java

_EVERYWHERE = {
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.maxResultSize": "0",  # only models are collected, and the driver must hold those anyway
    **{f"spark.executorEnv.{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")},
}
_LOCAL = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.broadcast.compress": "false",
}


def start_context(name: str, master: str | None = None, verbose: bool = False) -> SparkContext:
    if "PYSPARK_GATEWAY_PORT" not in os.environ:  # spark-submit has started Java already
        check_java()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{max(memory >> 21, 1024)}m")
    with tempfile.TemporaryFile() as log:
        try:
            launch = SparkConf().setAll([("spark.master", master)] if master else [])
            gateway = launch_gateway(launch, None if verbose else {"stdout": log, "stderr": log})
            settings = SparkConf(_jvm=gateway.jvm).setAppName(name)
            if master:
                settings.setMaster(master)
            local = settings.get("spark.master", "local").startswith("local")
            for key, value in (_EVERYWHERE | (_LOCAL if local else {})).items():
                settings.setIfMissing(key, value)
            settings.setIfMissing("spark.log.level", "INFO" if verbose else "OFF")
            context = SparkContext(conf=settings, gateway=gateway)
        except (Py4JError, PySparkException) as error:
            raise BnsparkError(f"Spark could not start: {error}") from error
    if local:
        context.pythonExec = sys.executable
    return context


@contextmanager
def spark_engine(name: str, master: str | None = None, verbose: bool = False) -> Iterator[SparkEngine]:
    """An engine on the active context, which is left running, or else on a new one."""
    if active := SparkContext._active_spark_context:
        yield SparkEngine(active)
        return
    with start_context(name, master, verbose) as context:
        yield SparkEngine(context)
