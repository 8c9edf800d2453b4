"""Folds, and the two `crossvalidate` commands."""

import json

import numpy as np
import pytest
from selectolax.lexbor import LexborHTMLParser

from bnspark.corpus.records import document_batch
from bnspark.engine import LocalEngine
from bnspark.evaluation import crossvalidation
from bnspark.evaluation.folds import parted, tokenized
from bnspark.indexer.model import Indexer
from bnspark.indexer.options import TrainOptions
from bnspark.text.analyzer import Analyzer


def column(documents, name="id"):
    return [value for batch in documents.collect() for value in batch[name].to_pylist()]


@pytest.fixture
def validate(run_cli, example, tmp_path):
    def run(*options, corpus=example / "train.jsonl", cli=run_cli, multinet=False):
        command = ("multinet", "crossvalidate") if multinet else ("crossvalidate", example / "thesaurus.ttl")
        cli(
            *command,
            corpus,
            "--language",
            "en",
            "--metrics-file",
            tmp_path / "m.json",
            "--overwrite",
            *options,
        )
        return json.loads((tmp_path / "m.json").read_text())["trials"]

    return run


def test_folds_part_the_corpus_by_content_and_seed():
    texts = [f"Word{number} things" for number in range(500)]
    copies = [text.upper().replace("THINGS", " thing.") for text in texts]
    batches = LocalEngine().distribute([document_batch(texts), document_batch(copies[::-1], ids=texts[::-1])])
    with tokenized(batches, Analyzer.for_language("en")) as documents:
        folds = [parted(documents, "fold 0", number / 3, (number + 1) / 3) for number in range(3)]
        assert sorted(id for _, test in folds for id in column(test)) == sorted(column(documents))
        for training, test in folds:
            assert 250 < len(column(test)) == 1000 - len(column(training)) < 420
            numbered = {texts[int(id)] for id in column(test) if id.isdigit()}
            assert numbered == {id for id in column(test) if not id.isdigit()}
        assert column(parted(documents, "fold 1", 0, 1 / 3)[1]) != column(folds[0][1])
        small, large = (set(column(crossvalidation._share(folds[0][0], share, 0))) for share in (0.2, 0.6))
        assert 80 < len(small) < 200 and small < large


def test_methods_weights_and_fractions_side_by_side(validate, tmp_path):
    trials = validate(
        *("--method", "paper,vsm", "--method", "or-gate", "--hierarchy-weight", "0,0.9"),
        *("--fraction", "0,50%,1", "--folds", 3, "--report", tmp_path / "r.html"),
    )
    assert [tuple(trial["settings"].values()) for trial in trials] == [
        *(("paper", weight, fraction) for weight in (0, 0.9) for fraction in (0, 0.5, 1)),
        *(("vsm", 0), ("or-gate", 0.5), ("or-gate", 1)),
    ]
    none, half, whole = (trial["mean"]["Documents_trained_on"] for trial in trials[:3])
    assert 0 == none < half < whole == 40
    scores = [fold["NDCG"] for fold in trials[2]["folds"]]
    assert trials[2]["standard_error"]["NDCG"] == pytest.approx(np.std(scores, ddof=1) / np.sqrt(3))
    assert trials[0]["mean"] != trials[3]["mean"]
    page = LexborHTMLParser((tmp_path / "r.html").read_text())
    assert len(page.css(".setting")) == 9 and len(page.css("img")) == 8


@pytest.mark.parametrize("trained", [False, True])
def test_reweighting_gives_the_model_that_training_would(example, trained):
    def build(**weights):
        texts = (["Smog in towns"], [["air pollution"]]) if trained else ()
        build = Indexer.train if trained else Indexer.compile
        return build(example / "thesaurus.ttl", *texts, language="en", method="paper", **weights).stored

    weights = {"label_weight": 0.3, "hierarchy_weight": 0.7}
    reweighted = crossvalidation._reweighted(build(), TrainOptions("paper", **weights))
    assert reweighted.files == build(**weights).files != build().files


@pytest.fixture
def unlearnable(tmp_path):
    """Each text is a word of its own, three times over, so only a model that saw it can know its subject."""
    rows = [
        {
            "text": f"zq{number}",
            "subjects": [["climate change", "pollution"][number % 2]],
            "label": "ab"[number % 2],
        }
        for number in range(200)
    ]
    (tmp_path / "own.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows * 3))
    return tmp_path / "own.jsonl"


def test_no_indexer_sees_a_test_document_or_its_copy(validate, unlearnable):
    (trial,) = validate("--method", "or-gate", corpus=unlearnable)
    assert trial["mean"]["True_positives"] == 0 and trial["mean"]["Documents_trained_on"] == 480


def test_no_dictionary_sees_a_test_document_or_its_copy(validate, unlearnable):
    (trial,) = validate("--method", "paper", "--dictionary-size", "all", corpus=unlearnable, multinet=True)
    assert [fold["Terms"] + fold["Documents_evaluated"] // 3 for fold in trial["folds"]] == [200] * 3
    assert trial["mean"]["Accuracy"] < 0.6


@pytest.mark.parametrize("multinet", [False, True])
def test_documents_are_tokenized_once(validate, monkeypatch, multinet):
    seen, analyze = [], Analyzer.analyze
    monkeypatch.setattr(
        Analyzer, "analyze", lambda self, texts: seen.extend(map(str, texts)) or analyze(self, texts)
    )
    validate("--method", "paper", multinet=multinet)
    assert sum("Melting glaciers" in text for text in seen) == 1


def test_structures_and_sizes_side_by_side(validate, tmp_path):
    options = ("--method", "paper", "--structure", "etc,naive", "--dictionary-size", "5,all", "--repeats", 2)
    trials = validate(*options, "--report", tmp_path / "r.html", multinet=True)
    settings = [(trial["settings"]["structure"], trial["settings"]["dictionary_size"]) for trial in trials]
    assert settings == [("etc", 5), ("etc", None), ("naive", 5), ("naive", None)]
    assert trials[0]["mean"]["Terms"] == 5 < trials[1]["mean"]["Terms"]
    assert trials[1]["mean"]["DEP_calls"] > trials[3]["mean"]["DEP_calls"] == 0
    assert len(LexborHTMLParser((tmp_path / "r.html").read_text()).css("img")) == 4
    assert validate(*options, multinet=True) == trials != validate(*options, "--seed", 1, multinet=True)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--folds", 1), 2, "--folds must be at least 2"),
        (("--fraction", 50), 2, "0.05"),
        (("--method", "paper,forest"), 2, "'forest' is not one of"),
        (("--label-weight", 0.5), 2, "belongs to --method paper"),
        (("--method", "svm", "--fraction", 0), 2, "needs a --fraction above 0"),
        (("--method", "vsm", "--threshold", "auto"), 2, "needs the default method"),
        (("--method", "vsm", "--folds", 200), 1, "use fewer --folds"),
    ],
)
def test_mistakes_are_named(run_cli, example, options, status, message):
    files = (example / "thesaurus.ttl", example / "train.jsonl")
    assert message in run_cli("crossvalidate", *files, "--language", "en", *options, status=status).stderr


def test_spark_gives_the_same_figures(validate, spark_cli):
    options = ("--method", "vsm", "--folds", 2)
    assert validate(*options, cli=spark_cli) == validate(*options)
