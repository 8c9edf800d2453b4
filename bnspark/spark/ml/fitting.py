"""What the two estimators, and the two fitted stages, have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from pyspark import SparkContext
from pyspark.ml import Estimator, Model
from pyspark.sql import DataFrame

from bnspark.spark.engine import SparkEngine
from bnspark.spark.ml.params import Stage

T = TypeVar("T")
M = TypeVar("M", bound="Fitted[Any]")


class Fitted(Stage, Model, Generic[T]):
    """Holds an in-process model. Copies of the stage share that, and its broadcast."""

    def __init__(self, model: T, **params: Any) -> None:
        super().__init__(**params)
        self._model = model
        self._broadcasts: dict[SparkContext, Callable[[], Any]] = {}

    def _broadcast(self, frame: DataFrame, value: Any) -> Callable[[], Any]:
        """`value` must follow from the model alone: it is sent only the first time."""
        context = frame.sparkSession.sparkContext
        if context not in self._broadcasts:
            self._broadcasts[context] = SparkEngine(context).share(value)
        return self._broadcasts[context]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        with self._naming_params():
            return self._apply(dataset)

    @abstractmethod
    def _apply(self, frame: DataFrame) -> DataFrame: ...


class Trainer(Stage, Estimator[M]):
    _fitted: ClassVar[type["Fitted[Any]"]]
    _latest: dict[str, M] | None = None  # within fitMultiple: the last model, under its training's Params

    @abstractmethod
    def _train(self, frame: DataFrame) -> M: ...

    def _training_params(self) -> str:
        own = (
            param for param in self.params if not hasattr(self._fitted, param.name) or param.name == "textCol"
        )
        return repr([self.getOrDefault(param) if self.isDefined(param) else None for param in own])

    def _fit(self, dataset: DataFrame) -> M:
        latest, key = {} if self._latest is None else self._latest, self._training_params()
        if (trained := latest.get(key)) is None:
            latest.clear()
            with self._naming_params():
                # As in Spark's own stages, the shared uid lets the estimator's Params address the model.
                trained = latest[key] = self._train(dataset)._resetUid(self.uid)
        return self._copyValues(trained.copy())

    def fitMultiple(self, dataset: DataFrame, paramMaps: Sequence[Any]) -> Iterator[tuple[int, M]]:
        """Maps that differ only in how the model is applied, such as in a threshold, share one training."""
        estimator = self.copy()
        estimator._latest = {}
        order = sorted(
            range(len(paramMaps)), key=lambda index: self.copy(paramMaps[index])._training_params()
        )
        # Unlike a generator, a map may be advanced by several threads, as CrossValidator does.
        return map(lambda index: (index, estimator.fit(dataset, paramMaps[index])), order)  # noqa: C417
