import csv
import json
from xml.etree import ElementTree

import pyarrow.parquet as pq
import pytest
from multinet_helpers import corpus, write_jsonl

from bnspark import Multinet


@pytest.fixture(scope="module")
def folder(tmp_path_factory, run_cli):
    """With train.jsonl, new.jsonl and the model."""
    folder = tmp_path_factory.mktemp("multinet")
    texts, labels = corpus([60, 40, 20])
    write_jsonl(folder / "train.jsonl", text=[*texts, "w1 w2"], label=[*labels, None])
    write_jsonl(folder / "new.jsonl", text=[*corpus([5, 5, 5], seed=1)[0], "", "never seen"])
    run_cli("multinet", "train", folder / "train.jsonl", "--language", "en", "--out", folder / "model")
    return folder


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_training_gives_the_in_process_model_and_accounts_for_it(folder):
    expected = Multinet.train(*corpus([60, 40, 20]), language="en")
    assert Multinet.load(folder / "model").fingerprint == expected.fingerprint
    counts = json.loads((folder / "model.summary.json").read_text())["counts"]
    assert (counts["read"], counts["without_label"], counts["categories"]) == (121, 1, 3)
    assert [tree["dep_calls"] for tree in counts["trees"]] == expected.categories["dep_calls"].to_pylist()


@pytest.mark.parametrize(
    "given, expected",
    [
        (["--method", "paper"], ("etc", "dep-star", 200_000)),
        (["--method", "paper", "--structure", "chow-liu"], ("chow-liu", "mutual-information", 200_000)),
        (["--dependence", "dep-plus", "--dictionary-size", "all"], ("chow-liu", "dep-plus", None)),
        (["--structure", "random", "--dictionary-size", "10"], ("random", "mutual-information", 10)),
    ],
)
def test_options_reach_the_model(given, expected, folder, tmp_path, run_cli):
    run_cli("multinet", "train", folder / "train.jsonl", "--language", "en", "--out", tmp_path / "m", *given)
    options = Multinet.load(tmp_path / "m").options
    assert (options.structure, options.dependence, options.dictionary_size) == expected


def test_classifications_in_each_format(folder, tmp_path, run_cli):
    for name in ("out", "out.jsonl", "out.csv"):
        run_cli(
            "multinet",
            "classify",
            folder / "model",
            folder / "new.jsonl",
            "--explain",
            "--out",
            tmp_path / name,
        )
    texts = [row["text"] for row in lines_of(folder / "new.jsonl")]
    results = Multinet.load(folder / "model").classify(texts, explain=True)
    expected = [{"document_id": str(i), **row} for i, row in enumerate(results)]
    assert pq.read_table(tmp_path / "out").to_pylist() == lines_of(tmp_path / "out.jsonl") == expected
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["label"] for row in rows[::2]] == [row["label"] or "" for row in expected]
    assert [row["document_id"] for row in expected if row["label"] is None] == ["15"]
    counts = json.loads((tmp_path / "out.summary.json").read_text())["counts"]
    assert (counts["without_known_terms"], counts["without_words"]) == (2, 1)


def test_stored_tokens_give_the_same_model(folder, tmp_path, run_cli):
    run_cli("tokenize", folder / "train.jsonl", "--language", "en", "--out", tmp_path / "tokens")
    run_cli("multinet", "train", tmp_path / "tokens", "--language", "en", "--out", tmp_path / "model")
    assert Multinet.load(tmp_path / "model").fingerprint == Multinet.load(folder / "model").fingerprint


def test_spark_equals_in_process(folder, tmp_path, run_cli, spark_cli):
    spark_cli("multinet", "train", folder / "train.jsonl", "--language", "en", "--out", tmp_path / "model")
    assert Multinet.load(tmp_path / "model").fingerprint == Multinet.load(folder / "model").fingerprint
    for command in (
        ["multinet", "classify", folder / "model", folder / "new.jsonl", "--explain"],
        ["dependencies", folder / "train.jsonl", "--language", "en", "--per-category"],
    ):
        spark_cli(*command, "--out", tmp_path / "spark", "--overwrite")
        run_cli(*command, "--out", tmp_path / "local", "--overwrite", parallelism=7)
        assert pq.read_table(tmp_path / "spark").equals(pq.read_table(tmp_path / "local"))


def test_show_draws_the_strongest_edges_and_writes_them_all(tmp_path, run_cli):
    label = "<b>$x^$ & co"
    texts = ["red wine", "red wine", "red wine cork", "tea", "the tea", "beer"]
    Multinet.train(texts, [label] * 5 + ["pub"], language="en").save(model := tmp_path / "model")
    files = ["--picture", tmp_path / "tree.svg", "--out", tmp_path / "edges"]
    assert run_cli("multinet", "show", model, label, "--top", 2, *files).stdout.splitlines()[3:] == [
        "red (3)",
        "├─ tea (2; 0 together, fewer than by chance)",
        "└─ wine (3; 3 together)",
    ]
    drawn = {element.text for element in ElementTree.parse(tmp_path / "tree.svg").findall(".//{*}text")}
    assert {f"{label}: the strongest 2 of 4 edges", "red", "tea", "wine"} <= drawn
    assert "cork" not in drawn
    assert pq.read_table(tmp_path / "edges")["term"].to_pylist() == ["tea", "wine", "the", "cork"]
    assert "--overwrite" in run_cli("multinet", "show", model, label, *files[:2], status=1).stderr
    around = run_cli("multinet", "show", model, label, "--top", 1, "--around", "Corks").stdout
    assert around.splitlines()[3:] == ["red (3)", "└─ cork (1; 1 together)"]
    assert "0 of 0 edges" in run_cli("multinet", "show", model, "pub", *files, "--overwrite").stdout
    assert label in run_cli("multinet", "show", model).stdout


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["train", "new.jsonl", "--language", "en", "--out", "m"], 1, "label"),
        (
            ["train", "train.jsonl", "--language", "en", "--out", "m", "--dictionary-size", "few"],
            2,
            "nor all",
        ),
        (["train", "train.jsonl", "--language", "en", "--out", "model"], 1, "--overwrite"),
        (["classify", "model", "new.jsonl", "--out", "m", "--alternatives", "-1"], 2, "negative"),
        (["classify", "model", "new.jsonl", "--out", "m.xml"], 2, "subjects"),
        (["show", "model", "c01"], 2, "c001"),
        (["show", "model", "c001", "--picture", "m.gif"], 2, ".svg"),
        (["show", "model", "c001", "--around", "unseen", "--out", "m"], 2, "unseen"),
    ],
)
def test_mistakes_get_a_message_and_leave_nothing(arguments, status, message, folder, run_cli, monkeypatch):
    monkeypatch.chdir(folder)
    assert message in run_cli("multinet", *arguments, status=status).stderr
    assert not list(folder.glob("m.*")) and not (folder / "m").exists()
