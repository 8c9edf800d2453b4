"""The subject indexer as an Estimator and a Model."""

from typing import Any, Self

import pyarrow as pa
from pyspark.sql import DataFrame

from bnspark.errors import UsageError
from bnspark.indexer.model import Indexer
from bnspark.indexer.options import METHODS, SuggestOptions, TrainOptions
from bnspark.indexer.training import compile_indexer, train_indexer
from bnspark.spark.ml.fitting import Fitted, Trainer
from bnspark.spark.ml.frames import (
    STRINGS,
    SUBJECTS,
    append_results,
    find_column,
    new_columns,
    read_documents,
)
from bnspark.spark.ml.params import (
    FLAG,
    INTEGER,
    NUMBER,
    STRING,
    HasAnalyzer,
    HasSelection,
    HasText,
    HasThesaurus,
    Option,
    or_word,
)
from bnspark.store.model import StoredModel
from bnspark.text.analyzer import Analyzer


class _SuggestParams(HasText, HasSelection):
    languageCol = Option("a column of language codes; other languages get no suggestions", STRING)
    resultsCol = Option("the new column of suggestions, best first", STRING, "results")
    confidenceCol = Option("the new column that says how sure the suggestions are", STRING, "confidence")
    limit = Option("the most suggestions for a document", INTEGER, SuggestOptions.limit)
    threshold = Option("the lowest score to keep, or auto", or_word("auto", NUMBER), SuggestOptions.threshold)
    explain = Option("whether each suggestion has its explanation", FLAG, SuggestOptions.explain)
    displayLanguage = Option("the language of the suggestions' labels; None is the model's", STRING)


class SubjectIndexerModel(_SuggestParams, Fitted[Indexer]):
    """Adds each row's suggested subjects. `load` opens a saved stage, or a model folder."""

    _kind = "indexer"

    def __init__(self, indexer: Indexer, **params: Any) -> None:
        if not isinstance(indexer, Indexer):
            raise TypeError("SubjectIndexerModel takes an Indexer. To open a folder, use its load(path).")
        super().__init__(indexer, **params)

    @property
    def indexer(self) -> Indexer:
        return self._model

    def _stored(self) -> StoredModel:
        return self.indexer.stored

    @classmethod
    def _from_stored(cls, stored: StoredModel) -> Self:
        return cls(Indexer(stored))

    def _apply(self, frame: DataFrame) -> DataFrame:
        places = {"texts": find_column(frame, self, "textCol", STRINGS)}
        if self._value("languageCol"):
            places["languages"] = find_column(frame, self, "languageCol", STRINGS)
        names = new_columns(frame, self, {"results": "resultsCol", "confidence": "confidenceCol"})
        options = self._options(SuggestOptions)
        schema, shared = self.indexer.suggester(options).schema, self._broadcast(frame, self.indexer)

        def suggest(documents: pa.RecordBatch) -> pa.RecordBatch:
            return shared().suggester(options).suggest(documents)[0]

        return append_results(frame, places, names, schema, suggest)


class SubjectIndexer(_SuggestParams, HasThesaurus, HasAnalyzer, Trainer[SubjectIndexerModel]):
    """Learns to assign subjects, as `bnspark train` does. `explainParams()` lists the options."""

    _fitted = SubjectIndexerModel

    subjectsCol = Option(
        "the column of subjects, as URIs or labels; None builds from the thesaurus alone",
        lambda name: name and STRING(name),
        "subjects",
    )
    background = Option("without subjectsCol, whether to discount labels common in the texts", FLAG, False)
    method = Option(f"the model to build: {', '.join(METHODS)}", STRING, TrainOptions.method)
    conceptsPerTerm = Option("how many of each term's strongest arcs to keep", INTEGER)
    labelWeight = Option("the paper's w(D,C), of a label in its concept", NUMBER)
    equivalenceWeight = Option("the paper's w(E,C), of the labels together", NUMBER)
    hierarchyWeight = Option("the paper's w(H,C), of the narrower concepts", NUMBER)
    trainingWeight = Option("the paper's w(T,C), of the training documents", NUMBER)

    def _train(self, frame: DataFrame) -> SubjectIndexerModel:
        options = self._options(TrainOptions)
        self._options(SuggestOptions)  # refused now, rather than after the training
        analyzer = Analyzer.for_language(self._value("language"), self._value("html"))
        labelled, background = self._value("subjectsCol"), self._value("background")
        if labelled and background:
            raise UsageError("background is for an indexer without subjects: set subjectsCol to None.")
        places = {"texts": find_column(frame, self, "textCol", STRINGS)} if labelled or background else {}
        if labelled:
            places["subjects"] = find_column(frame, self, "subjectsCol", SUBJECTS)
        thesaurus = self._read_thesaurus(analyzer.language)
        documents = read_documents(frame, **places) if places else None
        if labelled and documents:
            return SubjectIndexerModel._from_stored(train_indexer(thesaurus, analyzer, documents, options))
        return SubjectIndexerModel._from_stored(compile_indexer(thesaurus, analyzer, options, documents))
