import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from nights import TEXTS, Catalogue, delta_rows, read_jsonl, uris

from bnspark.archive.digests import row_hashes
from bnspark.archive.log import Archive

LENIENT = ("--max-rejected", "50%")


@pytest.fixture
def catalogue(tmp_path, run_cli):
    catalogue = Catalogue(tmp_path, run_cli)
    catalogue.night()
    return catalogue


def tally(counts):
    return [counts[name] for name in ("new", "changed", "removed", "unchanged", "rejected", "scored")]


def test_only_new_and_changed_records_are_scored_and_written(catalogue):
    assert tally(catalogue.summary()["counts"]) == [40, 0, 0, 0, 0, 40]
    first = catalogue.stored("data/*")
    catalogue.records |= {"r001": TEXTS[0], "r002": TEXTS[1], "new": TEXTS[2]}
    del catalogue.records["r003"]
    assert tally(catalogue.night()) == [1, 2, 1, 37, 0, 3]
    (added,) = catalogue.stored("data/*").keys() - first
    assert pq.read_table(added)["document_id"].to_pylist() == ["new", "r001", "r002", "r003"]
    assert catalogue.export() == catalogue.fresh()


def test_a_night_with_no_change_writes_no_data_and_has_no_changes(catalogue):
    before = catalogue.stored("data/*")
    assert tally(catalogue.night(ids=reversed(catalogue.records))) == [0, 0, 0, 40, 0, 0]
    assert catalogue.stored("data/*") == before
    assert catalogue.export("--changes") == {}


def test_a_records_language_is_part_of_its_content(catalogue):
    def night(language):
        lines = [
            json.dumps({"id": id, "text": text, "lang": language if id == "r000" else "en"})
            for id, text in catalogue.records.items()
        ]
        return catalogue.night("--language-column", "lang", ids=[], extra=lines)

    night("en")
    assert catalogue.export()["r000"]["results"]
    assert night("de")["changed"] == 1
    assert catalogue.export()["r000"]["results"] == []


def test_hashes_see_every_byte_and_ignore_the_batch():
    texts = ["a" * size for size in range(80)]
    texts += [f"{text[:at]}b{text[at + 1 :]}" for text in texts for at in range(len(text))]
    hashes = row_hashes(pa.array(texts))
    assert len(set(hashes)) == len(texts)
    for kind in (pa.string(), pa.large_string()):
        assert (row_hashes(pa.array([None, *texts], kind)[70:]) == hashes[69:]).all()
        assert (row_hashes(pa.array([*texts, None], kind)[69:])[:-1] == hashes[69:]).all()
    assert len(set(row_hashes(pa.array(["ab", "a", ""]), pa.array([None, "b", "ab"])))) == 3


def test_hashes_are_those_of_stored_archives():
    assert row_hashes(pa.array(["r1", "é" * 50]), seed=7).tolist() == [
        189554868738711436,
        -3459486168907890165,
    ]


@pytest.mark.parametrize(
    "options",
    [
        ("--limit", 2),
        ("--threshold", 0.5),
        ("--explain",),
        ("--exclude", "https://example.org/subjects/climate"),
    ],
)
def test_a_new_setting_scores_everything_and_refuses_partial(catalogue, options):
    assert "Give the whole corpus" in catalogue.refused("--partial", *options, ids=["r000"])
    assert catalogue.night(*options)["scored"] == 40
    assert catalogue.export() == catalogue.fresh(*options)
    assert catalogue.night(*options)["scored"] == 0


def test_a_new_model_or_release_scores_everything(catalogue, monkeypatch):
    catalogue.model = catalogue.save_model(20)
    assert "in: model." in catalogue.refused("--partial", ids=["r000"])
    assert catalogue.night()["scored"] == 40
    assert catalogue.export() == catalogue.fresh()
    monkeypatch.setattr("bnspark.batch.reindex.__version__", "99")
    assert catalogue.night()["scored"] == 40


def test_partial_nights_add_change_and_delete(catalogue):
    catalogue.records |= {"r001": TEXTS[0], "new": TEXTS[1]}
    del catalogue.records["r002"]
    options = "--partial", "--deleted", catalogue.file("deleted.txt", "r002", "", "never")
    counts = catalogue.night(*options, ids=["r000", "r001", "new"])
    assert tally(counts)[:4] == [1, 1, 1, 1]
    assert counts["unknown_deleted_examples"] == ["never"]
    assert tally(catalogue.night(*options, ids=["r001", "new"]))[:4] == [0, 0, 0, 2]  # a retried night
    catalogue.file("deleted.txt", "Withdrawn", "title;ID", "Gone, long ago;r003")
    del catalogue.records["r003"]
    assert catalogue.night(*options, ids=[])["removed"] == 1
    catalogue.cli("reindex", catalogue.model, "--archive", catalogue.archive, *options)
    assert catalogue.export() == catalogue.fresh()


def test_partial_mistakes_are_refused(catalogue, tmp_path):
    deleted = catalogue.file("deleted.txt", "r001")
    assert "belongs to --partial" in catalogue.refused("--deleted", deleted, status=2)
    assert "'r001'" in catalogue.refused("--partial", "--deleted", deleted, ids=["r001"])
    for lines, message in [
        (['{"id": "r1"}'], "not a list of ids"),
        (["r1", "r2\tr3"], "line 2"),
        (["9.78E+12"], "rounded"),
    ]:
        assert message in catalogue.refused("--partial", "--deleted", catalogue.file("d.txt", *lines), ids=[])
    catalogue.archive = tmp_path / "mistyped"
    assert "has no run yet" in catalogue.refused("--partial")


def test_an_empty_or_half_copied_corpus_removes_nothing(catalogue):
    ids = list(catalogue.records)
    assert "empty" in catalogue.refused(ids=[])
    assert "remove 5 of the archive's 40 records" in catalogue.refused(ids=ids[5:])
    assert catalogue.summary()["status"] == "failed"
    assert "--max-removed 13%" in catalogue.refused(
        "--partial", "--deleted", catalogue.file("d", *ids[:5]), ids=[]
    )
    assert catalogue.night(ids=ids[4:])["removed"] == 4
    assert catalogue.night("--max-removed", "50%", ids=ids[22:])["removed"] == 18


def test_a_rejected_record_keeps_its_subjects_and_is_scored_when_it_returns(catalogue):
    before, others = catalogue.export(), list(catalogue.records)[1:]
    broken = ['{"id": "r000", "text": {"a": 1}}']
    assert "--max-rejected" in catalogue.refused(ids=others, extra=broken)
    options = "--limit", 1, "--explain"
    assert tally(catalogue.night(*LENIENT, *options, ids=others, extra=broken)) == [0, 39, 0, 0, 1, 39]
    assert uris(catalogue.export()["r000"]["results"]) == uris(before["r000"]["results"])
    assert read_jsonl(f"{catalogue.archive}.rejected.jsonl")[0]["id"] == "r000"
    assert tally(catalogue.night(*options)) == [0, 1, 0, 39, 0, 1]
    assert catalogue.export() == catalogue.fresh(*options)


def test_a_rejected_record_without_an_id_stops_all_removal(catalogue):
    catalogue.records["r000"] = TEXTS[0]
    counts = catalogue.night(*LENIENT, ids=list(catalogue.records)[:20], extra=['{"i'])
    assert (counts["changed"], counts["removed"], counts["removals_held_back"]) == (1, 0, 20)
    assert "Nothing was removed" in catalogue.summary()["notes"][0]
    assert catalogue.export() == catalogue.fresh()
    assert len(catalogue.stored("data/*")) == 2


def test_duplicate_ids_are_named(catalogue):
    catalogue.records["new"] = TEXTS[0]
    message = catalogue.refused(extra=[json.dumps({"id": id, "text": TEXTS[1]}) for id in ("r007", "new")])
    assert "'new', 'r007'" in message
    assert catalogue.summary()["counts"]["duplicate_ids_examples"] == ["new", "r007"]
    assert "'r001'" in catalogue.refused("--partial", ids=["r001", "r001"])


def test_a_corpus_without_ids_is_refused(catalogue):
    assert "--id-column" in catalogue.refused(ids=[], extra=['{"text": "floods"}'])


def test_decisions_take_effect_without_the_text_and_can_be_withdrawn(catalogue):
    fresh = catalogue.fresh()
    first, *rest = fresh["r005"]["results"]
    decisions = catalogue.file("decisions.csv", "document_id,uri", f"r005,{first['uri']}", "r005,nothing")
    options = "--decisions", decisions
    counts = catalogue.night("--partial", *options, ids=[])
    assert (counts["decided"], counts["scored"], counts["unknown_subjects_examples"]) == (1, 0, [3])
    assert catalogue.export() == fresh | {"r005": fresh["r005"] | {"results": rest}}
    change = {"document_id": "r005", "record": "changed", "added": [], "removed": [first], "run": 2}
    assert catalogue.export("--changes") == {"r005": change}

    catalogue.records["r005"] += " Again."
    catalogue.night(*options)
    assert first["uri"] not in uris(catalogue.export()["r005"]["results"])
    assert "Give --decisions again" in catalogue.refused()
    catalogue.file(
        "decisions.csv",
        "ID;URI;Decision",
        *(f"r005;{first['uri']};{word}" for word in ("Rejected", "accepted", "")),
    )
    catalogue.night("--partial", *options, ids=[])
    assert uris(catalogue.export("--changes")["r005"]["added"]) == [first["uri"]]
    assert catalogue.export() == catalogue.fresh()


def test_an_exported_csv_can_be_marked_up_as_decisions(catalogue, tmp_path):
    catalogue.records["-1"] = catalogue.text()
    catalogue.night()
    catalogue.cli("export", catalogue.archive, "--out", sheet := tmp_path / "sheet.csv")
    assert "none named decision" in catalogue.refused("--decisions", sheet)
    header, first, *rest = sheet.read_text().splitlines()
    assert "line 2" in catalogue.refused(
        "--decisions", catalogue.file(sheet, f"{header},decision", f"{first},maybe")
    )
    catalogue.night("--decisions", catalogue.file(sheet, f"{header},decision", f"{first},rejected", *rest))
    assert {id: len(row["removed"]) for id, row in catalogue.export("--changes").items()} == {"-1": 1}


def test_since_shows_what_a_retried_night_would_hide(catalogue, tmp_path):
    before = catalogue.export()
    catalogue.records |= {"r001": TEXTS[0], "empty": ""}
    del catalogue.records["r002"]
    catalogue.night()
    catalogue.night()
    assert catalogue.export("--changes") == {}
    changes = catalogue.export("--since", 1)
    assert {id: row["record"] for id, row in changes.items()} == {
        "r001": "changed",
        "r002": "removed",
        "empty": "new",
    }
    assert changes["r002"]["removed"] == before["r002"]["results"]
    assert catalogue.export("--run", 1) == before
    assert catalogue.cli("export", catalogue.archive, "--since", 1, "--out", tmp_path / "c").stdout == "3\n"
    assert pq.read_metadata(tmp_path / "c/part-000000.parquet").metadata[b"bnspark.run"] == b"3"
    assert json.loads((tmp_path / "c.summary.json").read_text())["counts"] == {
        "written": 3,
        "run": 3,
        "since": 1,
    }
    catalogue.cli("export", catalogue.archive, "--since", 1, "--out", tmp_path / "c.csv")
    assert (
        (tmp_path / "c.csv")
        .read_text()
        .startswith("document_id,record,change,uri,label,notation,score,run\n")
    )
    assert (
        "no run 4"
        in catalogue.cli("export", catalogue.archive, "--since", 4, "--out", tmp_path / "d", status=1).output
    )


@pytest.mark.parametrize("name", ["out.csv", "out.xml", "out"])
def test_exports_are_the_files_that_index_writes(catalogue, tmp_path, name):
    catalogue.cli("export", catalogue.archive, "--out", ours := tmp_path / name)
    catalogue.cli("index", catalogue.model, catalogue.corpus, "--out", theirs := tmp_path / f"index-{name}")
    assert (
        pq.read_table(ours) == pq.read_table(theirs)
        if ours.is_dir()
        else ours.read_text() == theirs.read_text()
    )


def test_runs_are_listed_and_restored(catalogue):
    first, model = catalogue.export(), catalogue.model
    catalogue.model = catalogue.save_model(20)
    catalogue.night()
    catalogue.cli("restore", catalogue.archive, 1)
    assert catalogue.export() == first
    assert catalogue.export("--changes")
    assert catalogue.export("--since", 1) == {}
    lines = catalogue.cli("runs", catalogue.archive).stdout.splitlines()
    assert lines[2].split()[2:9] == ["whole", "40", "0", "40", "0", "0", "0"]
    assert "restore of 1" in lines[3]
    listed = [
        json.loads(line) for line in catalogue.cli("runs", catalogue.archive, "--json").stdout.splitlines()
    ]
    assert [(run["run"], run["restored"]) for run in listed] == [(1, None), (2, None), (3, 1)]
    catalogue.model = model
    assert catalogue.night()["unchanged"] == 40


def test_retention_keeps_the_last_runs_and_what_they_restored(catalogue):
    first = catalogue.export()
    mine = catalogue.file("archive/data/notes.parquet", "not ours")
    catalogue.night("--keep-runs", 2, "--limit", 1)
    catalogue.cli("restore", catalogue.archive, 1)
    for command in (
        ["restore", catalogue.archive, 1],
        ["export", catalogue.archive, "--since", 1, "--out", mine.parents[2] / "x"],
    ):
        assert "removed by retention" in catalogue.cli(*command, status=1).output
    catalogue.night()
    assert catalogue.export() == first
    assert len(catalogue.stored("data/run-*")) == 1
    assert mine.exists()


def test_a_hundred_nights_leave_few_files(tmp_path, run_cli):
    catalogue, most = Catalogue(tmp_path, run_cli, records=100), 0
    catalogue.night("--keep-runs", 5)
    for night in range(100):
        catalogue.records[f"r{night:03}"] = catalogue.text()
        catalogue.night()
        most = max(most, len(catalogue.stored("data/*")))
        files = Archive(catalogue.archive).files(night + 2)
        assert len(files) <= 8
        assert sum(file.rows for file in files) <= 125
    assert most <= 8 + 4
    assert len(catalogue.stored("_delta_log/*")) <= 5 + 20
    assert catalogue.export() == catalogue.fresh()
    assert len(catalogue.export("--since", 97)) <= 4


def test_what_is_not_an_archive_is_left_alone(catalogue, tmp_path):
    archive = catalogue.archive
    for out, message in [(archive, "destroy the input"), (archive / "data/out.csv", "inside the archive")]:
        assert message in catalogue.cli("export", archive, "--out", out, "--overwrite", status=1).output
    write_deltalake(tmp_path / "theirs", pa.table({"a": [1]}))
    for folder in (catalogue.model, tmp_path / "theirs"):
        catalogue.archive = folder
        assert "is not a bnspark archive" in catalogue.refused()
    assert "not an archive" in catalogue.cli("runs", tmp_path / "nowhere", status=1).output
    assert not (tmp_path / "nowhere").exists()


def test_a_newer_format_is_refused(catalogue, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("bnspark.archive.log.FORMAT_VERSION", 2)
        catalogue.night()
    assert "upgrade bnspark" in catalogue.refused()
    assert "upgrade bnspark" in catalogue.cli("runs", catalogue.archive, status=1).output


def test_a_damaged_file_is_named_and_an_earlier_run_restored(catalogue):
    first = catalogue.export()
    catalogue.records["r000"] = TEXTS[0]
    catalogue.night()
    (file,) = catalogue.stored("data/run-000002-*")
    file.write_bytes(file.read_bytes()[:100])
    assert f"{file.name} is missing or damaged" in catalogue.refused()
    assert "cannot be restored" in catalogue.cli("restore", catalogue.archive, 2, status=1).output
    catalogue.cli("restore", catalogue.archive, 1)
    assert catalogue.export() == first


def test_another_programs_commit_is_undone(catalogue):
    DeltaTable(catalogue.archive).delete()
    assert catalogue.night()["run"] == 3
    assert catalogue.export("--changes") == {}
    assert delta_rows(catalogue.archive).keys() == catalogue.records.keys()
