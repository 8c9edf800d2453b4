"""What a job needs from a parallel engine, and an engine that runs in this process.

Jobs are written once against these classes. `bnspark.spark.engine` implements them on Spark. Items are
whole batches (Arrow tables, NumPy arrays), never single records.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T")
U = TypeVar("U")


class Dataset(ABC, Generic[T]):
    """Partitions of items, computed when collected. A task may run twice, so it must be repeatable."""

    engine: "Engine"
    partitions: int

    @abstractmethod
    def map_numbered(self, task: Callable[[int, Iterator[T]], Iterable[U]]) -> "Dataset[U]":
        """Run the task on each partition's number and items."""

    @abstractmethod
    def shuffle(self: "Dataset[tuple[int, U]]", partitions: int) -> "Dataset[U]":
        """Send each (partition, item) pair's item to that partition. Items arrive in any order."""

    @abstractmethod
    def union(self, other: "Dataset[T]") -> "Dataset[T]":
        """This dataset's partitions, then the other's."""

    @abstractmethod
    def cache(self) -> "Dataset[T]":
        """Keep the items once they are computed, for later passes."""

    @abstractmethod
    def release(self) -> None:
        """Free what `cache` kept."""

    @abstractmethod
    def collect(self, activity: str = "Working") -> list[T]:
        """Every item, in partition order. The activity is shown as progress."""

    def map_partitions(self, task: Callable[[Iterator[T]], Iterable[U]]) -> "Dataset[U]":
        return self.map_numbered(lambda _, items: task(items))

    def map(self, function: Callable[[T], U]) -> "Dataset[U]":
        return self.map_numbered(lambda _, items: map(function, items))


class Ledger(Protocol):
    """Small facts that tasks report to the driver. A retried task replaces its entry: none counts twice."""

    def put(self, key: Hashable, value: Any) -> None: ...

    def entries(self) -> dict[Any, Any]: ...


class Engine(ABC):
    parallelism: int

    @abstractmethod
    def distribute(self, items: Sequence[T]) -> Dataset[T]:
        """One partition, and so one task, for each item. Tasks start in this order."""

    @abstractmethod
    def share(self, value: T) -> Callable[[], T]:
        """Broadcast a value. Tasks call the result to get it, unpacked once per worker."""

    @abstractmethod
    def ledger(self) -> Ledger: ...


@dataclass
class _LocalLedger:
    facts: dict[Any, Any] = field(default_factory=dict)

    def put(self, key: Hashable, value: Any) -> None:
        self.facts[key] = value

    def entries(self) -> dict[Any, Any]:
        return self.facts


class _LocalDataset(Dataset[T]):
    def __init__(self, engine: Engine, partitions: int, compute: Callable[[int], Iterable[T]]) -> None:
        self.engine, self.partitions, self._compute = engine, partitions, compute

    def map_numbered(self, task: Callable[[int, Iterator[T]], Iterable[U]]) -> Dataset[U]:
        return _LocalDataset(self.engine, self.partitions, lambda i: task(i, iter(self._compute(i))))

    def shuffle(self: Dataset[tuple[int, U]], partitions: int) -> Dataset[U]:
        arrived: list[list[U]] = [[] for _ in range(partitions)]
        for partition, item in self.collect():
            arrived[partition].append(item)
        return _LocalDataset(self.engine, partitions, arrived.__getitem__)

    def union(self, other: Dataset[T]) -> Dataset[T]:
        assert isinstance(other, _LocalDataset)
        first = self.partitions
        return _LocalDataset(
            self.engine,
            first + other.partitions,
            lambda i: self._compute(i) if i < first else other._compute(i - first),
        )

    def cache(self) -> Dataset[T]:
        kept = [list(self._compute(i)) for i in range(self.partitions)]
        return _LocalDataset(self.engine, self.partitions, kept.__getitem__)

    def release(self) -> None:
        """The garbage collector does it."""

    def collect(self, activity: str = "Working") -> list[T]:
        return [item for i in range(self.partitions) for item in self._compute(i)]


class LocalEngine(Engine):
    """Runs every task in turn in this process, with no Java."""

    def __init__(self, parallelism: int = 1) -> None:
        self.parallelism = parallelism

    def distribute(self, items: Sequence[T]) -> Dataset[T]:
        return _LocalDataset(self, len(items), lambda i: [items[i]])

    def share(self, value: T) -> Callable[[], T]:
        return lambda: value

    def ledger(self) -> Ledger:
        return _LocalLedger()
