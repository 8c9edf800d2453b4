"""Evaluators for CrossValidator, with the measures of `bnspark evaluate` and `bnspark multinet evaluate`."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.evaluation import Evaluator
from pyspark.sql import DataFrame
from pyspark.sql import types as sql

from bnspark.arrays import list_parts, numbers
from bnspark.corpus.values import as_names, as_subjects
from bnspark.counting import sum_by_key
from bnspark.errors import UsageError
from bnspark.evaluation.categories import CategoryEvaluation, confusion_counts
from bnspark.evaluation.indexing import Judge, Ranked, evaluate_rankings
from bnspark.evaluation.options import BETA, check_beta
from bnspark.evaluation.results import key_of
from bnspark.indexer.options import SuggestOptions
from bnspark.indexer.ranking import Ranking
from bnspark.spark.engine import SparkEngine
from bnspark.spark.ml.frames import LABELS, NUMBERS, SUBJECTS, Kind, find_column, read_batches
from bnspark.spark.ml.params import NUMBER, STRING, HasSelection, HasThesaurus, Option, Stage
from bnspark.text.analyzer import Analyzer

_SMALLER_IS_BETTER = ("Expected_calibration_error", "False_positives", "False_negatives")
_EVERY_RANK = 2**31 - 1


def _are_results(kind: sql.DataType) -> bool:
    item = kind.elementType if isinstance(kind, sql.ArrayType) else None
    return isinstance(item, sql.StructType) and {"uri", "score"} <= set(item.names)


_RESULTS = Kind("arrays of structs with a uri and a score", _are_results)


class _Measuring(Stage, Evaluator):
    def measures(self, dataset: DataFrame) -> dict[str, float]:
        """Every measure, from one pass over the rows."""
        with self._naming_params():
            return self._measures(dataset)

    @abstractmethod
    def _measures(self, frame: DataFrame) -> dict[str, float]: ...

    def _evaluate(self, dataset: DataFrame) -> float:
        measures, wanted = self.measures(dataset), self._value("metricName")
        for name, value in measures.items():
            if key_of(name) == key_of(wanted):
                return float(value)
        raise UsageError(f"There is no metricName {wanted!r}. Choose one of: {', '.join(measures)}.")

    def isLargerBetter(self) -> bool:
        return key_of(self._value("metricName")) not in _SMALLER_IS_BETTER


class SubjectEvaluator(HasThesaurus, HasSelection, _Measuring):
    """Scores each row's suggestions, as they stand, against its own subjects."""

    subjectsCol = Option("the column of true subjects, as URIs or labels", STRING, "subjects")
    resultsCol = Option("the column of suggestions, best first", STRING, "results")
    metricName = Option("the measure, as `bnspark evaluate` names it", STRING, "F1@5")

    def _measures(self, frame: DataFrame) -> dict[str, float]:
        places = (
            find_column(frame, self, "subjectsCol", SUBJECTS),
            find_column(frame, self, "resultsCol", _RESULTS),
        )
        language = Analyzer.for_language(self._value("language")).language
        thesaurus = self._read_thesaurus(language)
        judge = Judge(thesaurus, language, replace(self._options(SuggestOptions), limit=_EVERY_RANK))
        shared = SparkEngine(frame.sparkSession.sparkContext).share(thesaurus.concepts["uri"])
        ranked = read_batches(frame, places, lambda rows: [_ranked(rows, shared())])
        return evaluate_rankings(ranked, judge, threshold=0).measures()


def _ranked(rows: pa.RecordBatch, uris: pa.ChunkedArray) -> Ranked:
    offsets, results = list_parts(rows.column(1))
    concepts = pc.index_in(pc.struct_field(results, "uri"), uris).fill_null(len(uris))
    scores = _chances(pc.struct_field(results, "score")).astype(np.float32)
    documents = pa.record_batch({"subjects": as_subjects(rows.column(0))})
    return documents, Ranking(offsets, numbers(concepts, np.int32), scores)


def _chances(column: pa.Array) -> np.ndarray:
    return np.nan_to_num(numbers(column.cast(pa.float64())), nan=1).clip(0, 1)


class CategoryEvaluator(_Measuring):
    """Scores each row's predicted category against its own. A row that lacks either is left out."""

    labelCol = Option("the column of true categories", STRING, "label")
    predictionCol = Option("the column of predicted categories", STRING, "prediction")
    probabilityCol = Option("the column of their probabilities", STRING, "probability")
    metricName = Option("the measure, as `bnspark multinet evaluate` names it", STRING, "Accuracy")
    beta = Option("how much more recall counts than precision, in the F score", NUMBER, BETA)

    def _measures(self, frame: DataFrame) -> dict[str, float]:
        check_beta(self._value("beta"))
        kinds = {"labelCol": LABELS, "predictionCol": LABELS, "probabilityCol": NUMBERS}
        places = [find_column(frame, self, param, kind) for param, kind in kinds.items()]
        counts = sum_by_key(read_batches(frame, places, _confusions), ("label", "predicted", "bin"))
        return CategoryEvaluation.of(counts.collect("Evaluating"), self._value("beta")).measures()


def _confusions(rows: pa.RecordBatch) -> Iterator[pa.Table]:
    labels, predicted, chances = rows.filter(as_names(rows.column(1)).is_valid()).columns
    yield confusion_counts(as_names(labels), as_names(predicted), _chances(chances))
