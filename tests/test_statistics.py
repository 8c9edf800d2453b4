import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from multinet_helpers import awkward_matrix, dense_dependence, texts_of, write_jsonl
from sklearn.metrics import mutual_info_score

from bnspark.multinet import partners
from bnspark.multinet.options import MEASURES


@pytest.fixture
def run(run_cli, tmp_path):
    def run(command, *options, parallelism=2, **columns):
        corpus, out = write_jsonl(tmp_path / "corpus.jsonl", **columns), tmp_path / "out"
        run_cli(
            command,
            corpus,
            "--language",
            "en",
            "--out",
            out,
            "--overwrite",
            *options,
            parallelism=parallelism,
        )
        return out

    return run


def rows(path):
    return sorted(tuple(row.values()) for row in pq.read_table(path).to_pylist())


def test_counts_worked_by_hand(run):
    texts = ["Cats and cats", "The cat, the dog", "Dogs", "A bird and a cat"]
    out = run("counts", text=texts, subjects=[["pets"], ["pets", "dogs", "pets"], ["dogs"], []])
    assert rows(out / "concepts") == [("dogs", 2), ("pets", 2)]
    # The four assignments are pets, pets, dogs and dogs. Three of them have the term.
    gain = pytest.approx(mutual_info_score([1, 1, 1, 0], [0, 0, 1, 1]))
    assert rows(out / "terms") == [("bird", 1, 1, 0), ("cat", 3, 4, gain), ("dog", 2, 2, gain)]
    assert rows(out / "term_concepts") == [
        ("cat", "dogs", 1, 1, pytest.approx(mutual_info_score([1, 1, 0, 1], [0, 1, 1, 0]))),
        ("cat", "pets", 2, 3, pytest.approx(mutual_info_score([1, 1, 0, 1], [1, 1, 0, 0]))),
        ("dog", "dogs", 2, 2, pytest.approx(np.log(2))),
        ("dog", "pets", 1, 1, 0),
    ]


def test_counts_of_labels_are_the_same_in_any_partitions(run):
    present, labels = awkward_matrix(0, documents=90), list("aaabbc" * 15)
    first, second = (
        [rows(out / name) for name in ("terms", "concepts", "term_concepts")]
        for count in (1, 7)
        for out in [run("counts", text=texts_of(present), label=labels, parallelism=count)]
    )
    assert first == second
    expected = {
        f"w{i}": mutual_info_score(column, labels) for i, column in enumerate(present.T) if column.any()
    }
    assert {term: gain for term, _, _, gain in first[0]} == pytest.approx(expected, abs=1e-12)


def test_counts_without_concepts_or_without_words(run):
    out = run("counts", text=["cats", "cat dog"])
    assert rows(out / "terms") == [("cat", 2, 2, 0), ("dog", 1, 1, 0)]
    assert rows(out / "concepts") == rows(out / "term_concepts") == []
    assert rows(run("counts", text=["the", "..."], label=["a", "b"]) / "terms") == []
    assert rows(run("dependencies", text=["the", "..."])) == []


def check_partners(table, present, measure, top):
    dense = {name.replace("-", "_"): dense_dependence(present, name) for name in MEASURES}
    ranked, found = measure.replace("-", "_"), {term: [] for term in range(present.shape[1])}
    for row in table:
        term, partner = int(row["term"][1:]), int(row["partner"][1:])
        found[term].append(row[ranked])
        assert (row["rank"], row["documents"]) == (len(found[term]), len(present))
        assert [row["term_documents"], row["partner_documents"]] == present[:, [term, partner]].sum(
            0
        ).tolist()
        assert row["together"] == (present[:, term] & present[:, partner]).sum()
        assert [row[name] for name in dense] == pytest.approx(
            [each[term, partner] for each in dense.values()]
        )
    assert len({(row["term"], row["partner"]) for row in table}) == len(table)
    for term, values in found.items():
        best = np.sort(np.delete(dense[ranked][term], term))[::-1][:top]
        assert values == pytest.approx(best[best > 1e-14])


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("top", [1, 5, 100])
def test_partners_are_the_strongest_of_all_pairs(run, measure, top, monkeypatch):
    monkeypatch.setattr(partners, "_ROWS", 7 * top)
    present = awkward_matrix(top)
    out = run("dependencies", "--top", top, "--dependence", measure, text=texts_of(present))
    check_partners(pq.read_table(out).to_pylist(), present, measure, top)


def test_partners_per_category(run):
    present, labels = awkward_matrix(1, documents=50), np.array(["a"] * 30 + ["b"] * 18 + ["c", None])
    table = pq.read_table(
        run("dependencies", "--per-category", text=texts_of(present), label=labels)
    ).to_pylist()
    for label in "abc":
        own = [row for row in table if row["category"] == label]
        check_partners(own, present[labels == label], "mutual-information", 10)


@pytest.mark.parametrize("options", [[], ["--max-postings", 300]])
def test_partners_are_the_same_in_any_partitions_and_order(run, options, tmp_path):
    texts = texts_of(awkward_matrix(2, documents=80))
    first = pq.read_table(run("dependencies", *options, text=texts, parallelism=1))
    assert first.equals(pq.read_table(run("dependencies", *options, text=texts[::-1], parallelism=7)))
    notes = json.loads((tmp_path / "out.summary.json").read_text())["notes"]
    assert (first["documents"][0].as_py() < 80) == ("sample" in str(notes)) == bool(options)


def test_one_very_long_document(run):
    texts = [" ".join(f"w{i}" for i in range(200_000)), "w1 w2", "w3"]
    table = pq.read_table(run("dependencies", "--top", 2, text=texts))
    assert len(table) == 2 * 200_000
    assert set(pq.read_table(run("dependencies", "--min-documents", 2, text=texts))["term"].to_pylist()) == {
        "w1", "w2", "w3"
    }  # fmt: skip
