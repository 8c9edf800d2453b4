"""What a release stored must open, whole, in every later one. Never write these files again: add new ones."""

import json
import shutil
from pathlib import Path

import pytest
from nights import by_id, read_jsonl, uris

from bnspark import Indexer, Multinet

DATA = Path(__file__).parent / "data"
CORPUS = DATA / "corpus.jsonl"


def assert_same(found, expected):
    assert [uris(results) for results in found] == [uris(results) for results in expected]
    scores = ([result["score"] for results in rows for result in results] for rows in (found, expected))
    assert next(scores) == pytest.approx(next(scores), abs=1e-4)


def results_in(path):
    return [row["results"] for _, row in sorted(by_id(read_jsonl(path)).items())]


@pytest.mark.parametrize("method", ["default", "paper"])
def test_an_indexer_of_the_first_format_still_gives_its_results(method):
    found = Indexer.load(DATA / f"indexer-1-{method}").suggest(
        [row["text"] for row in read_jsonl(CORPUS)], limit=3
    )
    assert_same(found, results_in(DATA / f"indexer-1-{method}.jsonl"))


@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_multinet_of_the_first_format_still_gives_its_results(method):
    found = Multinet.load(DATA / f"multinet-1-{method}").classify([row["text"] for row in read_jsonl(CORPUS)])
    assert [(row["label"], row["probability"]) for row in found] == [
        (row["label"], pytest.approx(row["probability"], abs=1e-4))
        for row in read_jsonl(DATA / f"multinet-1-{method}.jsonl")
    ]


def test_tokens_of_the_first_format_are_indexed_as_their_text_was(run_cli, tmp_path):
    out = tmp_path / "out.jsonl"
    run_cli("index", DATA / "indexer-1-default", DATA / "tokens-1", "--limit", 3, "--out", out)
    assert_same(results_in(out), results_in(DATA / "indexer-1-default.jsonl"))


def test_an_archive_of_the_first_format_is_exported_and_carried_on(run_cli, tmp_path):
    archive, out = shutil.copytree(DATA / "archive-1", tmp_path / "archive"), tmp_path / "out.jsonl"
    run_cli("export", archive, "--out", out)
    assert_same(results_in(out), results_in(DATA / "indexer-1-default.jsonl"))
    run_cli("export", archive, "--changes", "--out", out, "--overwrite")
    assert {row["document_id"]: row["record"] for row in read_jsonl(out)} == {"new-6": "new"}
    run_cli("reindex", DATA / "indexer-1-default", CORPUS, "--archive", archive, "--limit", 3)
    counts = json.loads(Path(f"{archive}.summary.json").read_text())["counts"]
    assert (counts["unchanged"], counts["new"], counts["changed"], counts["removed"]) == (6, 0, 0, 0)
