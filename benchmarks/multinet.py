"""Multinets beside scikit-learn and deeprob-kit: accuracy, speed of classifying, and very large trees."""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array, save_npz

from benchmarks.common import (
    BNSPARK,
    Folders,
    fastest,
    folders_of,
    folders_parser,
    peer_python,
    print_table,
    timed,
)
from benchmarks.papers_common import figure
from bnspark.arrays import numbers
from bnspark.corpus.open import open_corpus
from bnspark.engine import Dataset, LocalEngine
from bnspark.evaluation.categories import evaluate_multinet
from bnspark.multinet.etc import call_constant
from bnspark.multinet.model import Multinet
from bnspark.multinet.options import MEASURES, MultinetOptions
from bnspark.multinet.training import train_multinet
from bnspark.text.analyzer import Analyzer

SETS = ("20ng", "webkb4", "r8")
_SMOOTHINGS, _SHRINKAGES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0), (10.0, 30.0, 100.0)
_COPIES = 30  # of 20ng's test split, in the larger of the two timed commands


def _analyzer(name: str) -> Analyzer:
    return Analyzer.for_language("en", html=name == "webkb4")


@cache
def _documents(folders: Folders, name: str, split: str) -> pa.RecordBatch:
    """With their tokens."""
    corpus = open_corpus([folders.data(name, f"{split}.*")], need="label")
    batch = pa.concat_batches([chunk.documents for part in corpus.splits(1) for chunk in part.read()])
    tokens = _analyzer(name).tokens(batch)
    return batch.set_column(1, "text", tokens.text).append_column("tokens", tokens.to_column())


def _dataset(documents: pa.RecordBatch) -> Dataset[pa.RecordBatch]:
    return LocalEngine().distribute([documents])


@cache
def _trained(folders: Folders, name: str, options: MultinetOptions) -> Multinet:
    return train_multinet(_analyzer(name), _dataset(_documents(folders, name, "train")), options)


def _tuned(folders: Folders, name: str, structure: str) -> Multinet:
    """The paper's method, with the smoothing that does best on a quarter of the training split."""
    documents, options = (
        _documents(folders, name, "train"),
        MultinetOptions("paper", structure, calibrate=False).resolved(),
    )
    held_out = _analyzer(name).tokens(documents).content_keys() % 4 == 0
    model = train_multinet(_analyzer(name), _dataset(documents.filter(~held_out)), options)
    trial = documents.filter(held_out)
    features = model.likelihood().features(model.analyzer.tokens(trial))[1:]
    truth = np.searchsorted(model.labels, trial["label"].to_pylist())

    def right(candidate: MultinetOptions) -> int:
        weights = replace(model, options=candidate).classifier().scorer.weights
        return int((weights.scores(*features).argmax(axis=1) == truth).sum())

    grid = (replace(options, smoothing=a, shrinkage=b) for a, b in product(_SMOOTHINGS, _SHRINKAGES))
    return _trained(folders, name, replace(max(grid, key=right), calibrate=True))


def _timer(folders: Folders, python: object, *arguments: object) -> dict[str, float]:
    script = Path(__file__).with_name("multinet_timers.py")
    return json.loads(timed([python, "-P", script, *arguments], folders.work).output)


@cache
def _svm(folders: Folders, name: str) -> dict[str, float]:
    python = peer_python(folders.work, "scikit-learn", ["scikit-learn"])
    return _timer(folders, python, "svm", folders.shared / "data" / name, _analyzer(name).html)


def accuracy_rows(folders: Folders) -> Iterator[list[str]]:
    def row(title: str, models: Iterator[Multinet]) -> list[str]:
        tests = (_dataset(_documents(folders, name, "test")) for name in SETS)
        found = [evaluate_multinet(model, test).measures() for model, test in zip(models, tests, strict=True)]
        names = ("Accuracy", "Expected calibration error")
        return [
            title,
            *(figure(each[names[0]]) for each in found),
            ", ".join(figure(each[names[1]]) for each in found),
        ]

    yield [
        "scikit-learn: linear SVM on sublinear tf-idf",
        *(figure(_svm(folders, n)["accuracy"]) for n in SETS),
        "",
    ]
    for method, structure in product(("default", "paper"), ("chow-liu", "etc", "random", "naive")):
        options = MultinetOptions(method, structure)
        title = f"`--method {method} --structure {structure}`"
        yield row(title, (_trained(folders, name, options) for name in SETS))
    for structure in ("etc", "naive"):
        title = f"`--method paper --structure {structure}`, smoothing tuned"
        yield row(title, (_tuned(folders, name, structure) for name in SETS))


def call_rows(folders: Folders) -> Iterator[list[str]]:
    for measure in MEASURES:
        cells = []
        for name in SETS:
            options = MultinetOptions("paper", "etc", measure, calibrate=False)
            trees = _trained(folders, name, options).categories.to_pylist()
            constants = [call_constant(tree["dep_calls"], tree["variables"]) for tree in trees]
            cells.append(f"{np.mean(constants):.1f} ({max(constants):.1f})")
        yield [measure, *cells]


def classifying_rows(folders: Folders) -> Iterator[list[str]]:
    model, peer = folders.work / "multinet-20ng", _svm(folders, "20ng")["rate"]
    _trained(folders, "20ng", MultinetOptions("default", "chow-liu")).save(model, overwrite=True)
    yield ["scikit-learn, in process", f"{peer:,.0f}", ""]
    rate = _timer(folders, sys.executable, "classify", folders.shared / "data" / "20ng", model)["rate"]
    yield ["bnspark, in process", f"{rate:,.0f}", f"{rate / peer:.1f}x"]
    test, seconds = _documents(folders, "20ng", "test").select(["id", "text"]), []
    for copies in (1, _COPIES):
        corpus, out = folders.work / "messages.parquet", folders.work / "classified"
        pq.write_table(pa.Table.from_batches([test] * copies), corpus, row_group_size=len(test))
        command = [*BNSPARK, "multinet", "classify", model, corpus, "--out", out, "--overwrite"]
        seconds.append(fastest([*command, "--master", "local[1]"], folders.work, 2).seconds)
    rate = (_COPIES - 1) * len(test) / (seconds[1] - seconds[0])
    yield [
        "`multinet classify` on `local[1]`, Parquet to Parquet, marginal",
        f"{rate:,.0f}",
        f"{rate / peer:.1f}x",
    ]


def _most_frequent(documents: pa.RecordBatch, size: int, pairs: bool) -> csr_array:
    """Documents by the most frequent words, or words and pairs of adjacent words."""
    tokens = _analyzer("20ng").tokens(documents)
    rows, terms = tokens.content_words()
    if pairs:
        adjacent = np.flatnonzero(rows[1:] == rows[:-1])
        keys = (terms[adjacent] + np.int64(1)) * len(tokens.terms) + terms[adjacent + 1]
        rows, terms = (
            np.append(rows, rows[adjacent]),
            np.unique(np.append(terms, keys), return_inverse=True)[1],
        )
    present = csr_array((np.ones(len(rows), bool), (rows, terms.astype(np.int32))))
    return present[:, np.argsort(-np.bincount(present.indices), kind="stable")[:size]]


def tree_rows(folders: Folders) -> Iterator[list[str]]:
    messages = pa.concat_batches([_documents(folders, "20ng", split) for split in ("train", "test")])
    crypt = messages.filter(numbers(messages["label"]) == "sci.crypt")
    file, peer = folders.work / "terms.npz", None
    for title, documents, size, pairs in (
        ("5,000 words of sci.crypt", crypt, 5000, False),
        ("100,000 words of 20ng", messages, 100_000, False),
        ("100,000 words and pairs of 20ng", messages, 100_000, True),
    ):
        save_npz(file, _most_frequent(documents, size, pairs), compressed=False)
        if not peer:
            # BinaryCLT needs none of the package's neural networks, and so not torch.
            libraries = ["numpy", "scipy", "networkx", "matplotlib"]
            python = peer_python(folders.work, "deeprob-kit", ["--no-deps", "deeprob-kit==1.1.0"], libraries)
            peer = _timer(folders, python, "deeprob", file)
            yield [title, "deeprob-kit", "", f"{peer['seconds']:.3f}", "", f"{peer['peak_mb']:,.0f}", ""]
        for structure, measure in (("chow-liu", "mutual-information"), ("etc", "dep-star")):
            found = _timer(folders, sys.executable, "tree", file, structure, measure)
            cells = [
                f"{found['variables']:,}",
                f"{found['seconds']:.3f}",
                f"{peer['seconds'] / found['seconds']:.1f}x",
            ]
            yield [
                title,
                structure,
                *cells,
                f"{found['peak_mb']:,.0f}",
                f"{found['p']:.1f}" * (structure == "etc"),
            ]


def run(folders: Folders) -> None:
    print_table("Multinets: accuracy", ["", *SETS, "Calibration error"], accuracy_rows(folders))
    print_table("ETC's p: the mean over categories, and the greatest", ["", *SETS], call_rows(folders))
    header = ["", "Documents a second", "Against the peer"]
    print_table("Classifying 20ng messages with one core", header, classifying_rows(folders))
    header = ["Terms", "Algorithm", "Variables", "Seconds", "Against the peer's 5,000", "Peak MB", "p"]
    print_table("One tree, in process and warm", header, tree_rows(folders))


if __name__ == "__main__":
    run(folders_of(folders_parser(__doc__).parse_args()))
