"""The `index` command, and with it what every run does: options, accounts and the summary."""

import gzip
import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from bnspark import Indexer
from bnspark.store.secrets import without_secrets

GOOD = json.dumps({"id": "a", "text": "wind turbines"})


@pytest.fixture(scope="module")
def model(tmp_path_factory, example, run_cli):
    folder = tmp_path_factory.mktemp("index") / "model"
    inputs = example / "thesaurus.ttl", example / "train.jsonl"
    run_cli("train", *inputs, "--language", "en", "--method", "paper", "--out", folder)
    return folder


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch, example):
    monkeypatch.chdir(tmp_path)
    shutil.copy(example / "new.jsonl", tmp_path)


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def summary(out):
    return json.loads(Path(f"{out}.summary.json").read_text())


def test_cutting_batches_to_save_memory_changes_nothing(model, run_cli, monkeypatch):
    run_cli("index", model, "new.jsonl", "--explain", "--out", "whole.csv")
    monkeypatch.setattr("bnspark.indexer.suggester._AT_ONCE", 120)
    monkeypatch.setattr("bnspark.output.parts._TEXT_ROWS", 3)
    run_cli("index", model, "new.jsonl", "--explain", "--out", "cut.csv")
    assert Path("cut.csv").read_text() == Path("whole.csv").read_text()


def test_the_summary_says_when_ids_are_made_up(model, run_cli):
    Path("in.csv").write_text("Record number,text\n17,wind turbines\n")
    assert "--id-column" in run_cli("index", model, "in.csv", "--out", "made").stderr
    named = run_cli("index", model, "in.csv", "--id-column", "record number", "--out", "named")
    assert "--id-column" not in named.stderr


def test_index_equals_the_python_api(model, run_cli):
    result = run_cli("index", model, "new.jsonl", "--out", "out", "--limit", 3, "--explain")
    documents, rows = lines("new.jsonl"), pq.read_table("out").to_pydict()
    assert rows["document_id"] == [document["id"] for document in documents]
    texts = [document["text"] for document in documents]
    assert rows["results"] == Indexer.load(model).suggest(texts, limit=3, explain=True)
    facts = summary("out")
    assert [facts["counts"][name] for name in ("read", "rejected", "written")] == [6, 0, 6]
    assert (facts["status"], facts["settings"]["limit"]) == ("succeeded", 3)
    assert "wrote out" in result.stderr and not result.stdout


def test_the_summary_counts_records_that_the_model_is_not_made_for(model, run_cli):
    rows = [
        "id,text,lang",
        "1,wind turbines,en",
        "2,Windkraft,de",
        "3,tuulivoimalat ovat suuria,",
        "4,flu,en",
    ]
    Path("mixed.csv").write_text("\n".join(rows))
    result = run_cli("index", model, "mixed.csv", "--language-column", "lang", "--out", "out.jsonl")
    counts = summary("out.jsonl")["counts"]
    assert (counts["other_language_share"], counts["unfamiliar_share"]) == (0.25, 0.25)
    assert result.stderr.count("(25.0%)") == 2


def test_a_broken_record_is_saved_and_counted(model, run_cli):
    Path("in.jsonl").write_text("\n".join([GOOD] * 150 + ['{"id": "cut'] + [GOOD] * 49))
    result = run_cli("index", model, "in.jsonl", "--out", "out.jsonl")
    (rejected,) = lines("out.jsonl.rejected.jsonl")
    assert (rejected["line"], rejected["record"], len(lines("out.jsonl"))) == (151, '{"id": "cut', 199)
    assert [summary("out.jsonl")["counts"][name] for name in ("read", "rejected", "written")] == [200, 1, 199]
    assert "in.jsonl, line 151" in result.stderr
    run_cli("index", model, "new.jsonl", "--out", "out.jsonl", "--overwrite")
    assert not Path("out.jsonl.rejected.jsonl").exists()


def test_past_max_rejected_nothing_is_published(model, run_cli):
    run_cli("index", model, "new.jsonl", "--out", "out.jsonl")
    Path("in.jsonl").write_text("\n".join([GOOD] * 9 + ["{"]))
    command = "index", model, "in.jsonl", "--out", "out.jsonl", "--overwrite"
    assert "1 of 10 records were rejected" in run_cli(*command, status=1).stderr
    assert (len(lines("out.jsonl")), len(lines("out.jsonl.rejected.jsonl"))) == (6, 1)
    assert summary("out.jsonl")["status"] == "failed"
    run_cli(*command, "--max-rejected", "10%")
    assert len(lines("out.jsonl")) == 9


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["missing.jsonl"], 1, "missing.jsonl"),
        (["empty.jsonl"], 1, "empty"),
        (["header.csv"], 1, "corpus"),
        (["cut.jsonl.gz"], 1, "cut.jsonl.gz"),
        (["new.jsonl", "--limit", "0"], 2, "--limit"),
        (["new.jsonl", "--threshold", "high"], 2, "--threshold"),
        (["new.jsonl", "--max-rejected", "5"], 2, "5%"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(model, run_cli, arguments, status, message):
    Path("empty.jsonl").touch()
    Path("header.csv").write_text("id,text\n")
    Path("cut.jsonl.gz").write_bytes(gzip.compress(Path("new.jsonl").read_bytes())[:-20])
    before = set(Path().iterdir())
    assert message in run_cli("index", model, *arguments, "--out", "out", status=status).stderr
    assert set(Path().iterdir()) == before


def test_a_file_that_a_pattern_finds_is_not_overwritten(model, run_cli):
    result = run_cli("index", model, "*.jsonl", "--out", "new.jsonl", "--overwrite", status=1)
    assert "would destroy the input" in result.stderr


def test_file_uris(model, run_cli, tmp_path):
    out = tmp_path / "a folder" / "ö.jsonl"
    run_cli("index", model.as_uri(), f"file:{tmp_path}/new.jsonl", "--out", out.as_uri())
    assert len(lines(out)) == summary(out)["counts"]["written"] == 6


def test_a_password_in_a_uri_is_not_shown():
    assert without_secrets("s3://key:se%2Fcret@bucket/a@b: gone") == "s3://bucket/a@b: gone"


def test_a_config_file_supplies_any_option_and_the_command_line_overrides_it(model, run_cli):
    top = f"\ufeffmax_rejected = 0.5\nlimit = 9\n[train]\nlanguage = 'en'\n[index]\nmodel = '{model}'\n"
    Path("job.toml").write_text(
        top + "corpus = 'new.jsonl'\nout = 'o.csv'\nlimit = 2\nexplain = true\nthreshold = 1"
    )
    run_cli("index", "--config", "job.toml", "--threshold", "0.25")
    settings = summary("o.csv")["settings"]
    assert [settings[name] for name in ("max_rejected", "limit", "explain", "threshold")] == [
        0.5,
        2,
        True,
        0.25,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("limt = 3", "no option 'limt'. Did you mean limit?"),
        ("[indx]\nlimit = 3", "Did you mean index?"),
        ("[index]\nlanguage = 'en'", "no option 'language'"),
        ("limit = 2.5", "not a valid integer"),
        ("limit = [1]", "one value"),
        ("\nlimit: 3", "line 2"),
    ],
)
def test_a_wrong_config_file_is_refused(model, run_cli, text, message):
    Path("job.toml").write_text(text)
    assert (
        message in run_cli("index", model, "new.jsonl", "--out", "o", "--config", "job.toml", status=2).stderr
    )


def test_the_sample_job_file_runs(example, run_cli):
    config = "--config", Path(__file__).parents[1] / "conf" / "job.toml"
    run_cli("train", example / "thesaurus.ttl", example / "train.jsonl", *config)
    run_cli("index", "model", "new.jsonl", *config)
    assert len(lines("subjects.jsonl")) == 6
