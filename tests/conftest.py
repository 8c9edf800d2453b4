"""One Spark session for the whole suite, and the command line run in this process."""

import os
from contextlib import nullcontext
from pathlib import Path

import pytest
from click.testing import CliRunner

import bnspark
from bnspark.cli.main import cli
from bnspark.engine import LocalEngine


@pytest.fixture(scope="session")
def example():
    """The folder of thesaurus.ttl, train.jsonl and new.jsonl."""
    return Path(bnspark.__file__).parent / "example"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    from bnspark.spark.session import Launch

    with pytest.MonkeyPatch.context() as patch:
        # Workers import the functions that test modules hand them.
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        context = Launch("tests", "local[2]", verbose=False, for_command=False).context()
    settings = {
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    yield SparkSession(context, options=settings)
    context.stop()


@pytest.fixture(scope="session")
def spark_engine(spark):
    from bnspark.spark.engine import SparkEngine

    return SparkEngine(spark.sparkContext)


def invoke(engine, arguments, status, input):
    with pytest.MonkeyPatch.context() as patch:
        if engine:
            patch.setattr("bnspark.spark.session.spark_engine", lambda *_: nullcontext(engine))
        words = [str(argument) for argument in arguments]
        result = CliRunner().invoke(cli, words, input, catch_exceptions=False, prog_name="bnspark")
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(scope="session")
def run_cli():
    """run_cli("index", model, ..., status=0) runs a command with no Java, and gives click's Result."""

    def run(*arguments, status=0, input=None, parallelism=2):
        return invoke(LocalEngine(parallelism), arguments, status, input)

    return run


@pytest.fixture(scope="session")
def spark_cli(spark):
    """Like run_cli, on the shared Spark session."""
    return lambda *arguments, status=0, input=None: invoke(None, arguments, status, input)
