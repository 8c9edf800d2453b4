"""The indexer, as programs use it: compile or train, save, load, suggest. None of it needs Java."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import pyarrow as pa

from bnspark.arrays import whole
from bnspark.corpus.records import document_batches
from bnspark.engine import LocalEngine
from bnspark.indexer.options import SuggestOptions, TrainOptions
from bnspark.indexer.scorer import Scorer
from bnspark.indexer.suggester import Suggester
from bnspark.indexer.tables import unflatten
from bnspark.output.columns import python_rows
from bnspark.store.model import StoredModel, read_model, write_model
from bnspark.text.analyzer import Analyzer
from bnspark.thesaurus.model import Thesaurus

Location = str | os.PathLike[str]


class Indexer:
    def __init__(self, stored: StoredModel) -> None:
        self.stored = stored
        self.method: str = stored.settings["method"]
        self.best_threshold: float | None = stored.settings["best_threshold"]
        self.report: dict[str, Any] = stored.settings["report"]  # what training saw and measured
        self.analyzer = Analyzer.from_settings(stored.settings["analyzer"])
        self.thesaurus = Thesaurus.from_parts(stored.parts)
        self.suggester = lru_cache(maxsize=8)(self._suggester)

    def __reduce__(self) -> tuple[Any, ...]:
        return Indexer, (self.stored,)

    def __repr__(self) -> str:
        return f"<Indexer {self.method}: {len(self.thesaurus):,} concepts, language {self.analyzer.language}>"

    @classmethod
    def compile(
        cls,
        thesaurus: Location | Sequence[Location] | Thesaurus,
        *,
        language: str,
        html: bool = False,
        background: Sequence[str] | None = None,
        **options: Any,
    ) -> "Indexer":
        """Build from a thesaurus alone. `background` is unlabelled text; `options` are `TrainOptions`."""
        from bnspark.indexer.training import compile_indexer

        settings, analyzer = TrainOptions(**options), Analyzer.for_language(language, html)
        documents = None if background is None else LocalEngine().distribute(document_batches(background))
        return cls(compile_indexer(_read(thesaurus, analyzer), analyzer, settings, documents))

    @classmethod
    def train(
        cls,
        thesaurus: Location | Sequence[Location] | Thesaurus,
        texts: Sequence[str],
        subjects: Sequence[Iterable[str]],
        *,
        language: str,
        html: bool = False,
        **options: Any,
    ) -> "Indexer":
        """Also learn from texts, each with its subjects' URIs or labels. `options` are `TrainOptions`."""
        from bnspark.indexer.training import train_indexer

        settings, analyzer = TrainOptions(**options), Analyzer.for_language(language, html)
        documents = LocalEngine().distribute(document_batches(texts, subjects=subjects))
        return cls(train_indexer(_read(thesaurus, analyzer), analyzer, documents, settings))

    @classmethod
    def load(cls, location: Location) -> "Indexer":
        return cls(read_model(location, "indexer"))

    def save(self, location: Location, overwrite: bool = False) -> None:
        write_model(self.stored, location, overwrite)

    @property
    def fingerprint(self) -> str:
        return self.stored.fingerprint

    @property
    def label_texts(self) -> pa.Array:
        return whole(self.stored.parts["labels"]["text"])

    @cached_property
    def scorer(self) -> Scorer:
        if self.method == "default":
            from bnspark.indexer.gated_scorer import GatedModel, GatedScorer

            return GatedScorer(unflatten(GatedModel, self.stored.parts, "model"))
        from bnspark.indexer.term_scorer import TermModel, TermScorer

        return TermScorer(unflatten(TermModel, self.stored.parts, "model"), self.method)

    def _suggester(self, options: SuggestOptions) -> Suggester:
        return Suggester(self, options)

    def suggest_table(self, texts: Sequence[str | None] | pa.Array, **options: Any) -> pa.Table:
        """The rows that `bnspark index` writes, with ids from "0". `options` are `SuggestOptions`."""
        suggester = self.suggester(SuggestOptions(**options))
        batches = suggester.slices(document_batches(texts))
        return pa.Table.from_batches([suggester.suggest(batch)[0] for batch in batches])

    def suggest(self, texts: Sequence[str | None] | pa.Array, **options: Any) -> list[list[dict[str, Any]]]:
        """For each text, its suggestions, best first: uri, label, notation and score."""
        return [
            row["results"] for row in python_rows(self.suggest_table(texts, **options).select(["results"]))
        ]


def _read(source: Location | Sequence[Location] | Thesaurus, analyzer: Analyzer) -> Thesaurus:
    from bnspark.thesaurus.read import read_thesaurus

    if isinstance(source, Thesaurus):
        return source
    paths = [source] if isinstance(source, str | os.PathLike) else source
    return read_thesaurus([os.fspath(path) for path in paths], analyzer.language)
