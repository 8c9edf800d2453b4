"""The multinet as an Estimator and a Model."""

from dataclasses import replace
from typing import Any, Self

import pyarrow as pa
from pyspark.sql import DataFrame

from bnspark.multinet.model import Multinet
from bnspark.multinet.options import MEASURES, METHODS, STRUCTURES, ClassifyOptions, MultinetOptions
from bnspark.multinet.training import train_multinet
from bnspark.spark.ml.fitting import Fitted, Trainer
from bnspark.spark.ml.frames import LABELS, STRINGS, append_results, find_column, new_columns, read_documents
from bnspark.spark.ml.params import (
    FLAG,
    INTEGER,
    NUMBER,
    STRING,
    HasAnalyzer,
    HasText,
    Option,
    optional,
    or_word,
)
from bnspark.store.model import StoredModel
from bnspark.text.analyzer import Analyzer

_RESULTS = {
    "label": "predictionCol",
    "probability": "probabilityCol",
    "alternatives": "alternativesCol",
    "explanation": "explanationCol",
}


class _ClassifyParams(HasText):
    predictionCol = Option("the new column of likeliest categories", STRING, "prediction")
    probabilityCol = Option("the new column of their probabilities", STRING, "probability")
    alternativesCol = Option("the new column of the next likeliest categories", STRING, "alternatives")
    explanationCol = Option("with explain, the new column of explanations", STRING, "explanation")
    alternatives = Option("how many categories follow the likeliest", INTEGER, ClassifyOptions.alternatives)
    explain = Option("whether to list the terms that decided", FLAG, ClassifyOptions.explain)


class MultinetModel(_ClassifyParams, Fitted[Multinet]):
    """Adds each row's likeliest category. `load` opens a saved stage, or a model folder."""

    _kind = "multinet"

    def __init__(self, multinet: Multinet, **params: Any) -> None:
        if not isinstance(multinet, Multinet):
            raise TypeError("MultinetModel takes a Multinet. To open a folder, use its load(path).")
        super().__init__(multinet, **params)

    @property
    def multinet(self) -> Multinet:
        return self._model

    def _stored(self) -> StoredModel:
        return self.multinet.stored

    @classmethod
    def _from_stored(cls, stored: StoredModel) -> Self:
        return cls(Multinet.from_stored(stored))

    def _apply(self, frame: DataFrame) -> DataFrame:
        places = {"texts": find_column(frame, self, "textCol", STRINGS)}
        options = self._options(ClassifyOptions)
        classifier = self.multinet.classifier(options)
        given = {result: param for result, param in _RESULTS.items() if result in classifier.schema.names}
        names, shared = new_columns(frame, self, given), self._broadcast(frame, classifier)

        def classify(documents: pa.RecordBatch) -> pa.RecordBatch:
            return replace(shared(), options=options).classify(documents)[0]

        return append_results(frame, places, names, classifier.schema, classify)


class MultinetClassifier(_ClassifyParams, HasAnalyzer, Trainer[MultinetModel]):
    """Learns categories, as `bnspark multinet train` does. `explainParams()` lists the options."""

    _fitted = MultinetModel

    labelCol = Option("the column of categories", STRING, "label")
    method = Option(f"the model to build: {', '.join(METHODS)}", STRING, MultinetOptions.method)
    structure = Option(f"how trees are learned: {', '.join(STRUCTURES)}; None is the method's way", STRING)
    dependence = Option(f"how edges are rated: {', '.join(MEASURES)}; None is the structure's way", STRING)
    dictionarySize = Option(
        "how many terms to keep, or all", optional(or_word("all", INTEGER)), MultinetOptions.dictionary_size
    )
    smoothing = Option("pseudo-documents with, and without, each term", NUMBER, MultinetOptions.smoothing)
    shrinkage = Option(
        "pseudo-documents that pull a table towards its term's frequency", NUMBER, MultinetOptions.shrinkage
    )
    calibrate = Option("whether to calibrate the probabilities", FLAG, MultinetOptions.calibrate)

    def _train(self, frame: DataFrame) -> MultinetModel:
        options = self._options(MultinetOptions)
        self._options(ClassifyOptions)  # refused now, rather than after the training
        analyzer = Analyzer.for_language(self._value("language"), self._value("html"))
        documents = read_documents(
            frame,
            texts=find_column(frame, self, "textCol", STRINGS),
            labels=find_column(frame, self, "labelCol", LABELS),
        )
        return MultinetModel(train_multinet(analyzer, documents, options))
