"""The process from which Spark forks a command's Python workers in local mode."""

import gc
import sys
from importlib import import_module

from bnspark.imports import without_pandas

if __name__ == "__main__":
    # Spark puts a zip of PySpark first, which has no bytecode, so each worker would compile it anew.
    sys.path[:] = [path for path in sys.path if not path.endswith(("pyspark.zip", "-src.zip", ".jar"))]
    with without_pandas():
        gc.disable()
        if sys.platform == "linux":  # imported once for all workers; macOS cannot fork safely after it
            for module in (
                "pyspark.worker",
                "bnspark.spark.engine",
                "bnspark.batch.run",
                "numba.cpython.builtins",
            ):
                import_module(module)
        gc.freeze()  # Spark collects garbage after every task
        gc.enable()
        import_module("pyspark.daemon").manager()
