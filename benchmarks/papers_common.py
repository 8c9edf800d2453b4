"""What the experiments of both papers share."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager

from benchmarks.common import Folders, print_table
from bnspark.corpus.open import open_corpus
from bnspark.engine import LocalEngine
from bnspark.evaluation.folds import Documents, Trial, tokenized
from bnspark.text.analyzer import Analyzer


def training_split(folders: Folders, name: str, analyzer: Analyzer) -> AbstractContextManager[Documents]:
    """The papers cross-validate, so the test splits stay untouched."""
    corpus = open_corpus([folders.data(name, "train.*")], need="any", analyzer=analyzer)
    batches = [chunk.documents for split in corpus.splits(1) for chunk in split.read()]
    return tokenized(LocalEngine().distribute(batches), analyzer)


def figure(value: float) -> str:
    return f"{value:.3f}".removeprefix("0")


def print_curves(
    title: str, trials: Iterable[Trial], sizes: Sequence[str], cell: Callable[[Trial], str]
) -> None:
    """A row for each setting, and a column for each size."""
    cells: dict[str, dict[str, str]] = {}
    for trial in trials:
        cells.setdefault(trial.name, {})[trial.size_name] = cell(trial)
    rows = ([name, *(row.get(size, "") for size in sizes)] for name, row in cells.items())
    print_table(title, ["", *sizes], rows)
