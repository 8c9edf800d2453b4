"""Results appear whole or not at all, and nothing else is ever deleted."""

import errno
import json
import os
import resource
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bnspark.batch.options import RunOptions
from bnspark.batch.run import Run
from bnspark.errors import BnsparkError
from bnspark.store import destination, model
from bnspark.store.model import StoredModel, read_model, write_model

KINDS = ["out", "out.jsonl", "model"]


def numbers(run, value, size=1):
    batch = pa.record_batch({"value": [value] * size, "noise": np.random.default_rng(0).random(size)})
    return run.engine.distribute([batch, batch]), batch.schema


def stored(value, size=1):
    return StoredModel(
        "indexer", {}, {"a": np.array([value]), "b": np.random.default_rng(value).random(size)}
    )


def publish(out, value, overwrite=True, inputs=(), size=1):
    writes = "model" if out.name == "model" else "table"
    with Run("test", out, inputs, RunOptions(overwrite=overwrite), writes=writes) as run:
        run.write_model(stored(value, size)) if writes == "model" else run.write(*numbers(run, value, size))


def published(out):
    """The one value that a whole result holds."""
    if out.name == "model":
        return read_model(out, "indexer").parts["a"][0]
    rows = map(json.loads, out.read_text().splitlines()) if out.suffix else pq.read_table(out).to_pylist()
    first, second = (row["value"] for row in rows)
    assert first == second
    return first


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def at_each_change(folder, action, observe):
    """Run the action, and call `observe` after each line of ours that has changed anything in the folder."""
    seen, package = contents(folder), str(Path(destination.__file__).parents[1])

    def trace(frame, event, argument):
        nonlocal seen
        if not frame.f_code.co_filename.startswith(package):
            return None
        if seen != (now := contents(folder)):
            seen = now
            observe()
        return trace

    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(None)


def states_during(tmp_path, action):
    """Copies of the folder `live` as a kill at any moment would leave it."""
    live, states = tmp_path / "live", []
    at_each_change(live, action, lambda: states.append(shutil.copytree(live, tmp_path / str(len(states)))))
    assert len(states) > 5
    return states


def assert_clean(out):
    assert sorted(os.listdir(out.parent)) == [out.name, f"{out.name}.summary.json"]
    assert out.name != "model" or len(os.listdir(out)) == 2


@pytest.mark.parametrize("name", KINDS)
def test_a_kill_at_any_moment_leaves_the_old_result_or_the_new(tmp_path, name):
    publish(tmp_path / "live" / name, 1)
    states = states_during(tmp_path, lambda: publish(tmp_path / "live" / name, 2))
    values = [published(state / name) for state in states]
    assert values == sorted(values) and set(values) == {1, 2}
    for state in states:
        publish(state / name, 3)
        assert published(state / name) == 3
        assert_clean(state / name)


@pytest.mark.parametrize("name", KINDS)
def test_a_first_run_that_is_killed_leaves_nothing_in_the_way(tmp_path, name):
    (tmp_path / "live").mkdir()
    for state in states_during(tmp_path, lambda: publish(tmp_path / "live" / name, 1, overwrite=False)):
        if not (state / name).exists():
            publish(state / name, 1, overwrite=False)
            assert_clean(state / name)
        assert published(state / name) == 1


def test_without_an_atomic_swap_the_next_run_puts_the_old_result_back(tmp_path, monkeypatch):
    monkeypatch.setattr(destination, "_exchange", lambda *_: False)
    publish(tmp_path / "live" / "out", 1)
    states = states_during(tmp_path, lambda: publish(tmp_path / "live" / "out", 2))
    (between,) = (state / "out" for state in states if not (state / "out").exists())
    with pytest.raises(ZeroDivisionError), Run("test", between, options=RunOptions(overwrite=True)) as run:
        rows, schema = numbers(run, 3)
        run.write(rows.map(lambda _: 1 / 0), schema)
    assert published(between) == 1


@pytest.mark.parametrize("name", KINDS)
def test_a_disk_that_fills_leaves_the_old_result(tmp_path, name):
    publish(tmp_path / name, 1)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))  # writes past it fail, as on a full disk
    try:
        with pytest.raises(OSError) as caught:
            publish(tmp_path / name, 2, size=50_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert contents(tmp_path) == before
    publish(tmp_path / name, 2)
    assert published(tmp_path / name) == 2


@pytest.mark.parametrize("name", KINDS)
def test_an_existing_result_needs_overwrite_and_keeps_its_permissions(tmp_path, name):
    publish(tmp_path / name, 1)
    (tmp_path / name).chmod(0o700)
    with pytest.raises(BnsparkError, match="--overwrite"):
        publish(tmp_path / name, 2, overwrite=False)
    assert published(tmp_path / name) == 1
    publish(tmp_path / name, 2)
    assert (tmp_path / name).stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("name", ["out", "model"])
@pytest.mark.parametrize("file", ["thesis.doc", "sub/notes.txt", "part-000000.parquet", "manifest.json"])
def test_overwrite_spares_a_folder_that_bnspark_did_not_write(tmp_path, name, file):
    (tmp_path / name / file).parent.mkdir(parents=True)
    (tmp_path / name / file).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(BnsparkError, match=f"holds {file}"):
        publish(tmp_path / name, 1)
    assert contents(tmp_path) == before


def test_overwrite_spares_added_files_and_results_of_another_kind(tmp_path):
    publish(tmp_path / "out", 1)
    with pytest.raises(BnsparkError, match="no part of a model"):
        write_model(stored(1), tmp_path / "out", overwrite=True)
    (tmp_path / "out" / "README").write_text("mine")
    with pytest.raises(BnsparkError, match="holds README"):
        publish(tmp_path / "out", 2)
    (tmp_path / "plain").write_text("mine")
    with pytest.raises(BnsparkError, match="is a file"):
        publish(tmp_path / "plain", 2)


@pytest.mark.parametrize(
    "given", ["out", "out/part-000001.parquet", "link", "out/../out/", "out.summary.json"]
)
@pytest.mark.parametrize("scheme", ["", "file://"])
def test_overwrite_spares_an_input(tmp_path, given, scheme):
    publish(tmp_path / "out", 1)
    (tmp_path / "link").symlink_to("out")
    with pytest.raises(BnsparkError, match="would destroy the input"):
        publish(tmp_path / "out", 2, inputs=[f"{scheme}{tmp_path}/{given}"])
    assert published(tmp_path / "out") == 1


def test_of_two_runs_at_once_the_later_wins_and_the_other_says_so(tmp_path):
    def overtaken(batch):
        publish(tmp_path / "out", 2)
        return batch

    with pytest.raises(BnsparkError, match="Another run"), Run("test", tmp_path / "out") as run:
        rows, schema = numbers(run, 1)
        run.write(rows.map(overtaken), schema)
    assert published(tmp_path / "out") == 2
    assert_clean(tmp_path / "out")


def test_a_model_that_is_replaced_as_it_is_read_is_read_again(tmp_path, monkeypatch):
    write_model(stored(1), tmp_path / "model")
    check = model._check_manifest

    def replace_once(*arguments):
        monkeypatch.setattr(model, "_check_manifest", check)
        write_model(stored(2), tmp_path / "model", overwrite=True)

    monkeypatch.setattr(model, "_check_manifest", replace_once)
    assert published(tmp_path / "model") == 2


def test_a_damaged_newer_or_other_model_is_named(tmp_path):
    write_model(stored(1), folder := tmp_path / "model")
    with pytest.raises(BnsparkError, match="kind 'indexer'"):
        read_model(folder, "multinet")
    next(folder.glob("*/a.arrow")).write_bytes(b"cut")
    with pytest.raises(BnsparkError, match="damaged"):
        read_model(folder, "indexer")
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(BnsparkError, match="upgrade bnspark"):
        read_model(folder, "indexer")


def test_equal_models_have_one_fingerprint():
    def fingerprint(table):
        return StoredModel("indexer", {}, {"terms": table}).fingerprint

    longer = pa.table({"term": ["a", "b", "c"], "count": pa.array([1, 2, 3], pa.int8())})
    assert fingerprint(longer[:1]) == fingerprint(longer.take([0])) != fingerprint(longer)
