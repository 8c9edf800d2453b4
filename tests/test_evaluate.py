"""`evaluate` and `multinet evaluate`, their files and their reports."""

import csv
import gzip
import json
import math

import numpy as np
import pytest
from selectolax.lexbor import LexborHTMLParser

from bnspark.engine import LocalEngine
from bnspark.evaluation.indexing import _continued
from bnspark.indexer.model import Indexer
from bnspark.indexer.ranking import Ranking
from bnspark.multinet.model import Multinet
from bnspark.text.copies import count_copies, sample_keys

SCRIPT = '<script>alert("x")</script><img src=x onerror=alert(1)> {{ 7 * 7 }} $\\frac$'


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def measures(result):
    pairs = (line.split("\t") for line in result.stdout.splitlines() if "\t" in line)
    return {name.rstrip().removesuffix(":"): float(value) for name, value in pairs}


@pytest.fixture(scope="module")
def corpus(example):
    return example / "train.jsonl"


@pytest.fixture(scope="module")
def model(example, corpus, tmp_path_factory):
    rows, path = rows_of(corpus)[::2], tmp_path_factory.mktemp("evaluate") / "model"
    texts, subjects = [row["text"] for row in rows], [row["subjects"] for row in rows]
    Indexer.train(example / "thesaurus.ttl", texts, subjects, language="en", method="paper").save(path)
    return path


@pytest.fixture(scope="module")
def indexed(run_cli, model, corpus):
    run_cli("index", model, corpus, "--out", model.parent / "all.jsonl", "--limit", 100)
    return rows_of(model.parent / "all.jsonl")


@pytest.fixture(scope="module")
def expected(run_cli, model, corpus):
    return measures(run_cli("evaluate", model, corpus))


@pytest.fixture
def score(run_cli, model, corpus, tmp_path):
    def run(rows, *more, corpus=corpus, status=0):
        path = write_rows(tmp_path / "given.jsonl", rows) if isinstance(rows, list) else rows
        return run_cli("evaluate", model, corpus, "--suggestions", path, *more, status=status)

    return run


def test_annifs_files(run_cli, model, corpus, indexed, tmp_path):
    result = run_cli(
        "evaluate", model, corpus, "--metrics-file", tmp_path / "m.json", "--results-file", tmp_path / "r.tsv"
    )
    pairs = [
        (set(row["subjects"]), {result["uri"] for result in given["results"][:5]})
        for row, given in zip(rows_of(corpus), indexed, strict=True)
    ]
    f1 = np.mean([2 * len(true & five) / (len(true) + len(five)) for true, five in pairs])
    saved = json.loads((tmp_path / "m.json").read_text())
    assert 0.2 < f1 < 1 and saved["F1@5"] == pytest.approx(f1)
    assert {"F1_score_doc_avg", "Precision_weighted_subj_avg", "NDCG@10"} < set(saved)
    assert f"F1@5:{' ' * 25}\t{f1:.4f}\n" in result.stdout
    header, *rows = (line.split("\t") for line in (tmp_path / "r.tsv").read_text().splitlines())
    assert " ".join(header) == (
        "URI Label Support True_positives False_positives False_negatives Precision Recall F1_score"
    )
    assert len(rows) == len(Indexer.load(model).thesaurus)
    assert sum(int(row[4]) for row in rows) == saved["False_positives"]


def test_the_default_method_is_judged_by_what_index_writes(run_cli, example, corpus, tmp_path):
    Indexer.compile(example / "thesaurus.ttl", language="en").save(tmp_path / "model")
    options = ("--limit", 2, "--threshold", 0.1)
    run_cli("index", tmp_path / "model", corpus, "--out", tmp_path / "out", *options)
    own = measures(run_cli("evaluate", tmp_path / "model", corpus, *options))
    written = measures(run_cli("evaluate", tmp_path / "model", corpus, "--suggestions", tmp_path / "out"))
    annifs = list(own)[: list(own).index("Documents evaluated")]
    assert [own[name] for name in annifs] == [written[name] for name in annifs]
    assert own["Recall@20"] > written["Recall@20"]


def test_documents_that_were_trained_on_are_pointed_out(run_cli, example, model, corpus, tmp_path):
    assert "About 50% of these documents were also trained on" in run_cli("evaluate", model, corpus).stderr
    assert "trained on" not in run_cli("evaluate", model, example / "new.jsonl").stderr
    run_cli("multinet", "train", corpus, "--language", "en", "--out", sorter := tmp_path / "sorter")
    assert "About 100% of" in run_cli("multinet", "evaluate", sorter, corpus).stderr
    assert "trained on" not in run_cli("multinet", "evaluate", sorter, example / "new.jsonl").stderr


def test_a_sample_of_keys_estimates_the_share_of_copies():
    keys = np.random.default_rng(0).integers(2**64, size=150_000, dtype=np.uint64)
    sample = sample_keys(LocalEngine().distribute(np.split(keys[:100_000], 4)))
    sampled, copies = count_copies(keys[75_000:], sample)
    assert len(sample) == 4096
    assert copies / sampled == pytest.approx(1 / 3, abs=0.03)


def test_only_a_full_list_goes_on_with_the_deeper_one():
    def ranking(*lists):
        return Ranking.of(np.array(lists, np.int32), np.array(lists) / 10)

    joined = _continued(ranking([1, 2], [5, -1], [3, 4]), ranking([2, 7, 1], [5, 6, -1], [8, 9, 3]), 2)
    assert joined.offsets.tolist() == [0, 3, 4, 8]
    assert joined.concepts.tolist() == [1, 2, 7, 5, 3, 4, 8, 9]
    assert joined.scores.tolist() == pytest.approx((joined.concepts / 10).tolist())


@pytest.mark.parametrize("name", ["out", "out.jsonl", "out.jsonl.gz", "out.csv"])
def test_our_own_output_scores_as_its_model_does(run_cli, score, model, corpus, expected, tmp_path, name):
    run_cli("index", model, corpus, "--out", tmp_path / name, "--limit", 100, "--explain")
    assert measures(score(tmp_path / name)) == expected


def test_annifs_output_for_a_corpus_without_ids(score, corpus, indexed, expected, tmp_path):
    rows = rows_of(corpus)
    tsv = tmp_path / "corpus.tsv"
    tsv.write_text("".join(f"{row['text']}\t<{'> <'.join(row['subjects'])}>\n" for row in rows))
    lines = [
        {"text": row["text"], "results": given["results"]} for row, given in zip(rows, indexed, strict=True)
    ]
    path = tmp_path / "corpus.annif.jsonl.gz"
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, reversed(lines))).encode()))
    assert measures(score(path, corpus=tsv)) == expected


def test_annifs_output_for_a_folder(score, corpus, indexed, expected, tmp_path):
    for row, given in zip(rows_of(corpus), indexed, strict=True):
        (tmp_path / f"{row['id']}.txt").write_text(row["text"])
        (tmp_path / f"{row['id']}.key").write_text("".join(f"<{uri}>\n" for uri in row["subjects"]))
        lines = (
            f"<{result['uri']}>\t{result['label']}\t{'61.2' + chr(9) if rank % 2 else ''}{result['score']}\n"
            for rank, result in enumerate(given["results"])
        )
        (tmp_path / f"{row['id']}.annif").write_text("".join(lines))
    assert measures(score(tmp_path, corpus=tmp_path)) == expected


def test_a_thesaurus_will_do_for_suggestions(run_cli, example, model, corpus, indexed, expected):
    arguments = ("evaluate", example / "thesaurus.ttl", corpus, "--suggestions", model.parent / "all.jsonl")
    assert measures(run_cli(*arguments, "--language", "en", parallelism=5)) == expected
    assert "give its --language" in run_cli(*arguments, status=2).stderr


def test_a_spreadsheets_table(score, corpus, tmp_path):
    true = rows_of(corpus)[0]["subjects"][0]
    own = write_rows(tmp_path / "own.jsonl", [{"id": "-e\u0301", "text": "a", "subjects": [true]}])
    table = tmp_path / "given.csv"
    table.write_text(f"Scores\n\nDocument ID;URI;Score\r\n'-é;urn:other;0,25\r\n'-é;{true};0,5\r\n", "utf-16")
    found = measures(score(table, corpus=own))
    assert (found["Precision@1"], found["Precision@3"]) == (1, 0.5)
    table.write_text(f"document_id,uri,score\n-é,{true},high\n")
    assert "the score 'high' is not a number" in score(table, corpus=own, status=1).stderr


def test_what_does_not_match_is_counted_and_said(score, corpus):
    true = rows_of(corpus)[0]["subjects"][0]
    results = [{"uri": "urn:x", "score": 0.1}, {"uri": true, "score": 2.5}, {"uri": true, "score": 0.3}]
    rows = [{"document_id": "old-01", "results": results}, {"document_id": 12, "results": []}]
    result = score([*rows, rows[0]])
    found = measures(result)
    assert (found["True positives"], found["False positives"], found["Documents evaluated"]) == (1, 1, 60)
    assert found["Precision@1"] == pytest.approx(1 / 60, abs=1e-4)
    for said in ("score zero: 59.", "corpus lacks: 1.", "count as wrong: 1.", "outside 0 to 1"):
        assert said in result.stderr


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"document_id": "new-01", "results": []}], "No document of the corpus is in"),
        ([{"results": []}], "neither a document_id nor the text"),
        ([{"id": "old-01", "text": "a", "subjects": []}], "line 1: these are not suggestions"),
        ([{"document_id": "old-01", "results": []}, {"document_id": "old-02"}], "line 2: these are not"),
        ([{"document_id": "old-01", "results": []}, []], "line 2: it is not a JSON object"),
        ([{"document_id": "old-01", "results": [{"uri": "a", "score": "x"}]}], "'x' is not a number"),
        ([{"document_id": "old-01", "results": [{"uri": "a", "score": False}]}], "these are not"),
        (
            [{"document_id": "old-01", "results": r} for r in ([], [{"uri": "a", "score": 1}])],
            "differing lists",
        ),
        ([{"document_id": "old-01", "results": [{"uri": "a"}]}], "without a score, for 'old-01'"),
        ([], "there are no suggestions here"),
    ],
)
def test_broken_suggestions_get_no_score(score, rows, message):
    result = score(rows, status=1)
    assert message in result.stderr and not result.stdout


def test_nothing_is_overwritten_unasked(run_cli, model, corpus, tmp_path):
    own, report = write_rows(tmp_path / "own.jsonl", rows_of(corpus)), tmp_path / "m.json"
    report.write_text("mine")
    assert "exists already" in run_cli("evaluate", model, own, "--metrics-file", report, status=1).stderr
    result = run_cli("evaluate", model, own, "--metrics-file", own, "--overwrite", status=1)
    assert "would destroy the input" in result.stderr
    run_cli("evaluate", model, own, "--metrics-file", report, "--report", report, "--overwrite", status=2)
    own.write_text(own.read_text() + "{broken\n" * 5)
    result = run_cli("evaluate", model, own, "--metrics-file", report, "--overwrite", status=1)
    assert "--max-rejected" in result.stderr and report.read_text() == "mine"


def inert_page(path):
    page = LexborHTMLParser(path.read_text())
    assert not page.css("script, link, a, iframe, [onerror]")
    assert all(picture.attributes["src"].startswith("data:image/svg+xml") for picture in page.css("img"))
    return page


def test_the_report_explains_and_text_stays_text(run_cli, tmp_path):
    with (tmp_path / "terms.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [
                ("uri", "label_en"),
                ("urn:a", "naïve bees"),
                ("urn:b", SCRIPT),
                ("urn:c", "=9+9"),
                ("urn:d", '"x'),
            ]
        )
    text = f"<p>😀 Über <b>naïve bees</b> &amp; {SCRIPT.replace('<', '&lt;')}</p>"
    own = write_rows(tmp_path / "own.jsonl", [{"id": SCRIPT, "text": text, "subjects": ["urn:a", "urn:c"]}])
    Indexer.compile(tmp_path / "terms.csv", language="en", html=True, method="paper").save(tmp_path / "m")
    run_cli(
        "evaluate", tmp_path / "m", own, "--report", tmp_path / "r.html", "--results-file", tmp_path / "r.tsv"
    )
    page = inert_page(tmp_path / "r.html")
    assert len(page.css("img")) == 3
    assert page.css_first("article h3").text() == SCRIPT
    assert page.css_first(".text").text().split() == f"😀 Über naïve bees & {SCRIPT}".split()
    assert [mark.text() for mark in page.css(".text mark")][:2] == ["naïve", "bees"]
    assert page.css_first("tr.right .subject").text() == "naïve bees"
    assert page.css_first(".missed bdi").text() == "=9+9"
    with (tmp_path / "r.tsv").open(newline="") as file:
        assert [row[1] for row in csv.reader(file, delimiter="\t")][1:] == [
            "naïve bees",
            SCRIPT,
            "'=9+9",
            '"x',
        ]


def test_reports_on_one_corpus_show_the_same_samples(run_cli, score, model, corpus, indexed, tmp_path):
    backwards = write_rows(tmp_path / "backwards.jsonl", rows_of(corpus)[::-1])
    run_cli("evaluate", model, backwards, "--report", tmp_path / "a.html")
    score(indexed, "--report", tmp_path / "b.html")
    ours, theirs = (inert_page(tmp_path / name) for name in ("a.html", "b.html"))
    assert len(ours.css("article")) == 8 and ours.css(".why q") and not theirs.css(".why q")
    for part in ("article h3", ".text", ".subject", ".missed", ".card"):
        assert [node.text() for node in ours.css(part)] == [node.text() for node in theirs.css(part)]


def test_multinet_evaluate(run_cli, tmp_path):
    model = Multinet.train(
        ["apple", "apple", "pear", "pear"],
        [SCRIPT, SCRIPT, "b\x1b[2J", "b\x1b[2J"],
        language="en",
        method="paper",
        structure="naive",
        smoothing=1,
    )
    model.save(tmp_path / "model")
    cases = [("apple", SCRIPT), ("apple", SCRIPT), ("pear", SCRIPT), ("pear", "new"), ("pear", None)]
    own = write_rows(tmp_path / "own.jsonl", [{"text": text, "label": label} for text, label in cases])
    files = ("--metrics-file", tmp_path / "m.json", "--report", tmp_path / "r.html")
    result = run_cli(
        "multinet", "evaluate", tmp_path / "model", own, *files, "--results-file", tmp_path / "r.tsv"
    )
    saved = json.loads((tmp_path / "m.json").read_text())
    assert (saved["Accuracy"], saved["Documents_evaluated"]) == (0.5, 4)
    assert saved["Confusion_matrix"] == {SCRIPT: {SCRIPT: 2, "b\x1b[2J": 1}, "new": {"b\x1b[2J": 1}}
    assert saved["Categories"][0]["F2_score"] == pytest.approx(5 * 1 * (2 / 3) / (4 * 1 + 2 / 3))
    # Under the first category, P(apple) is 3/4 and P(pear) is 1/4.
    assert saved["Log-likelihood"] == pytest.approx(4 * math.log(3 / 4) + 2 * math.log(1 / 4), abs=1e-4)
    assert "left out: 1." in result.stderr and "count as wrong: 1." in result.stderr
    assert "\x1b" not in (tmp_path / "r.tsv").read_text() and "b [2J" in result.stdout
    page = inert_page(tmp_path / "r.html")
    assert [cell.text() for cell in page.css(".matrix tr")[1].css("td")] == ["2", "1", ""]
    assert SCRIPT in [name.text() for name in page.css("td bdi")]


def test_spark_gives_the_same_figures(spark_cli, model, corpus, indexed, expected, tmp_path):
    files = ("--suggestions", model.parent / "all.jsonl", "--report", tmp_path / "r.html")
    assert measures(spark_cli("evaluate", model, corpus, *files)) == expected
    assert len(inert_page(tmp_path / "r.html").css("article")) == 8
