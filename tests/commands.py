"""Run bnspark in a process of its own, as a user would."""

import os
import subprocess
import sys
from pathlib import Path

import pyspark

ROOT = Path(__file__).parents[1]
SPARK_HOME = Path(pyspark.__file__).parent


def run(*command, cwd, status=0, **variables):
    """The output and errors together. The virtual environment is not activated unless PATH says so."""
    inherited = {
        name: value for name, value in os.environ.items() if "SPARK" not in name and name != "PYTHONPATH"
    }
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=inherited | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def bnspark(*arguments, **options):
    return run(sys.executable, "-m", "bnspark", *arguments, **options)
