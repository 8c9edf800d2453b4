"""The engine on Spark: RDDs whose elements are whole batches, which the JVM sees only as bytes."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import pyarrow as pa
from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import RDD, AccumulatorParam, SparkContext, StorageLevel
from pyspark.errors import PySparkException

import bnspark
from bnspark.engine import Dataset, Engine, Ledger
from bnspark.errors import BnsparkError
from bnspark.spark.packing import Parcel, pack, seal_error, unpack, unseal_error
from bnspark.spark.progress import show_progress

T = TypeVar("T")
U = TypeVar("U")

Steps = Callable[[int, Iterator[Any]], Iterable[Any]]

_CLUSTERS = "docs/clusters.md says how to ship the environment."
# What Spark's report holds when the fault lies in the surroundings, and what to tell the user.
_CAUSES = {
    "No space left on device": "The disk that Spark works on is full. Free it, or set SPARK_LOCAL_DIRS.",
    "OutOfMemoryError": "Spark ran out of memory. Raise spark.driver.memory or spark.executor.memory.",
    "MemoryError": "A Python worker ran out of memory. Use fewer cores, or give each more memory.",
    "exited unexpectedly": "A Python worker was killed, most likely for want of memory.",
    "No module named": f"The executors' Python lacks bnspark or a library that it needs. {_CLUSTERS}",
    "Cannot run program": f"The executors cannot start the Python that PYSPARK_PYTHON names. {_CLUSTERS}",
    "PYTHON_VERSION_MISMATCH": f"The executors run another version of Python than the driver. {_CLUSTERS}",
}


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Turn Spark's failures into one message. A bug in a task keeps its traceback."""
    try:
        yield
    except (Py4JError, PySparkException, ConnectionError) as error:
        if not isinstance(error, Py4JJavaError | PySparkException):
            raise BnsparkError("Spark's Java process ended unexpectedly. Run the command again.") from error
        report = str(error)
        if sealed := unseal_error(report):
            if isinstance(sealed, OSError) and re.search("No such file|Permission denied", str(sealed)):
                sealed = OSError(f"{sealed}. Every executor must be able to reach the driver's files.")
            raise sealed from None
        for sign, message in _CAUSES.items():
            if sign in report:
                raise BnsparkError(f"{message} --verbose shows Spark's log.") from error
        if "Traceback (most recent call last)" in report:
            raise
        reason = re.search(r"(?:Exception|Error): (.*)|$", report)
        raise BnsparkError(f"Spark failed: {reason and reason[1]} (--verbose shows its log).") from error


def _unpacked(_: int, items: Iterator[bytes]) -> Iterator[Any]:
    return map(unpack, items)


class _SparkDataset(Dataset[T]):
    """A source of packed items, and the steps still to run on them, all in one pass."""

    engine: "SparkEngine"

    def __init__(self, engine: "SparkEngine", partitions: int, source: RDD, steps: Steps = _unpacked) -> None:
        self.engine, self.partitions, self._source, self._steps = engine, partitions, source, steps

    def _finished(self, finish: Callable[[Any], Any] = pack) -> RDD:
        steps, drivers = self._steps, bnspark.__version__
        if steps is _unpacked and finish is pack:
            return self._source

        def task(number: int, items: Any) -> Iterator[Any]:
            threads = pa.cpu_count()
            pa.set_cpu_count(1)  # Spark gives each core a task
            try:
                if bnspark.__version__ != drivers:  # it might well run, and give other results
                    raise BnsparkError(
                        f"The driver has bnspark {drivers}, an executor {bnspark.__version__}. {_CLUSTERS}"
                    )
                yield from map(finish, steps(number, items))
            except (BnsparkError, OSError) as error:
                raise seal_error(error) from error
            finally:
                pa.set_cpu_count(threads)  # the worker may go on to run a caller's own functions
            for _ in items:  # Spark reuses a worker only if it has read all of its input
                pass

        return self._source.mapPartitionsWithIndex(task)

    def map_numbered(self, task: Callable[[int, Iterator[T]], Iterable[U]]) -> Dataset[U]:
        steps = self._steps
        return _SparkDataset(
            self.engine, self.partitions, self._source, lambda i, items: task(i, iter(steps(i, items)))
        )

    def shuffle(self: "_SparkDataset[tuple[int, U]]", partitions: int) -> Dataset[U]:
        pairs = self._finished(lambda pair: (int(pair[0]), pack(pair[1])))
        return _SparkDataset(self.engine, partitions, pairs.partitionBy(partitions, int).values())

    def union(self, other: Dataset[T]) -> Dataset[T]:
        assert isinstance(other, _SparkDataset)
        first, mine, theirs = self.partitions, self._steps, other._steps
        return _SparkDataset(
            self.engine,
            first + other.partitions,
            self._source.union(other._source),
            lambda i, items: mine(i, items) if i < first else theirs(i - first, items),
        )

    def cache(self) -> Dataset[T]:
        # On disk the system's page cache holds what fits, and the JVM's heap need not grow with the corpus.
        return _SparkDataset(self.engine, self.partitions, self._finished().persist(StorageLevel.DISK_ONLY))

    def release(self) -> None:
        self._source.unpersist()

    def collect(self, activity: str = "Working") -> list[T]:
        with _plain_errors(), show_progress(self.engine.context, activity):
            packed = self._finished().collect()
        packed.reverse()
        return [unpack(packed.pop()) for _ in range(len(packed))]  # each is freed as it is unpacked


class _Replace(AccumulatorParam[dict[Hashable, bytes]]):
    def zero(self, value: dict[Hashable, bytes]) -> dict[Hashable, bytes]:
        return {}

    def addInPlace(
        self, value1: dict[Hashable, bytes], value2: dict[Hashable, bytes]
    ) -> dict[Hashable, bytes]:
        value1.update(value2)
        return value1


class _SparkLedger:
    def __init__(self, context: SparkContext) -> None:
        self._facts = context.accumulator({}, _Replace())

    def put(self, key: Hashable, value: Any) -> None:
        self._facts.add({key: pack(value)})

    def entries(self) -> dict[Any, Any]:
        return {key: unpack(value) for key, value in self._facts.value.items()}


class _Shared(Generic[T]):
    def __init__(self, context: SparkContext, value: T) -> None:
        self._broadcast: Any = context.broadcast(Parcel(value))

    def __call__(self) -> T:
        return self._broadcast.value


class SparkEngine(Engine):
    def __init__(self, context: SparkContext, parallelism: int | None = None) -> None:
        self.context = context
        self.parallelism = parallelism or _expected_cores(context)

    def distribute(self, items: Sequence[T]) -> Dataset[T]:
        with _plain_errors():
            packed = [pack(item) for item in items]
            source = self.context.parallelize(packed, len(packed)) if packed else self.context.emptyRDD()
        return _SparkDataset(self, len(packed), source)

    def adopt(self, packed: RDD) -> Dataset[Any]:
        """A dataset from an RDD whose elements `pack` has made."""
        return _SparkDataset(self, packed.getNumPartitions(), packed)

    def share(self, value: T) -> Callable[[], T]:
        with _plain_errors():
            return _Shared(self.context, value)

    def ledger(self) -> Ledger:
        return _SparkLedger(self.context)


def _expected_cores(context: SparkContext) -> int:
    """Spark counts only the executors that have joined so far, so also count those that were asked for."""
    settings = context.getConf()
    if str(context.master).startswith("local") or settings.contains("spark.default.parallelism"):
        return context.defaultParallelism

    def number(name: str) -> int:
        return int(settings.get(f"spark.{name}") or 0)

    executors = max(number("executor.instances"), number("dynamicAllocation.maxExecutors"))
    return max(context.defaultParallelism, number("cores.max"), executors * (number("executor.cores") or 1))
