import io
import time

import numpy as np
import pyarrow as pa
import pytest

from bnspark.engine import LocalEngine
from bnspark.errors import BnsparkError, UsageError
from bnspark.spark import progress
from bnspark.spark.packing import pack, unpack


def every_operation(engine):
    factor, ledger = engine.share((np.array([10]), lambda x: x)), engine.ledger()

    def scale(number, items):
        for item in items:
            ledger.put(number, item)
            yield int(item * factor()[1](factor()[0][0])) + number

    kept = engine.distribute([1, 2, 3]).map_numbered(scale).cache()
    numbered = engine.distribute([5, 6]).map_numbered(lambda number, items: [sum(items) * 100 + number])
    both = kept.union(numbered).union(engine.distribute([]))
    shuffled = both.map(lambda item: (np.int64(item % 2), item)).shuffle(3)
    groups = shuffled.map_numbered(lambda number, items: [(number, sorted(items))])
    results = both.collect(), both.partitions, groups.union(kept).collect(), ledger.entries()
    kept.release()
    return results


def test_spark_and_the_local_engine_agree(spark_engine):
    groups = [(0, [10, 32, 500]), (1, [21, 601]), (2, []), 10, 21, 32]
    expected = [10, 21, 32, 500, 601], 5, groups, {0: 1, 1: 2, 2: 3}
    assert every_operation(LocalEngine()) == every_operation(spark_engine) == expected


def test_a_task_that_runs_twice_counts_once(spark_engine):
    ledger = spark_engine.ledger()
    items = spark_engine.distribute([4, 5]).map(lambda item: ledger.put(item, item * 2))
    items.collect(), items.collect()
    assert ledger.entries() == {4: 8, 5: 10}


@pytest.mark.parametrize("error", [UsageError("ä.csv, line 3:\nmend it"), OSError(28, "No space left")])
def test_an_error_in_a_task_arrives_as_its_message(spark_engine, error):
    def fail(_):
        raise error

    with pytest.raises((BnsparkError, OSError)) as caught:
        spark_engine.distribute([1]).map(fail).shuffle(1).collect()
    assert (type(caught.value), str(caught.value)) == (type(error), str(error))


def test_slices_are_packed_without_the_rest_of_their_buffers():
    table = pa.table({"text": [f"row {i}" for i in range(50_000)]}, metadata={"kept": "yes"})
    item = {"table": table[5:8], "batch": table.to_batches()[0][5:8], "column": table["text"][5:8]}
    item |= {"array": table["text"].chunk(0)[5:8], "empty": table.to_batches()[0][:0]}
    assert len(pack(item)) < 4000
    assert unpack(pack(item)) == item
    assert unpack(pack(item))["table"].schema.metadata == {b"kept": b"yes"}


def test_an_executor_with_another_release_is_refused(spark_engine, monkeypatch):
    monkeypatch.setattr("bnspark.__version__", "99.0")
    with pytest.raises(BnsparkError, match=r"driver has bnspark 99\.0"):
        spark_engine.distribute([1]).map(str).collect()


@pytest.mark.parametrize("terminal", [False, True])
def test_a_long_job_shows_its_progress(spark_engine, monkeypatch, tmp_path, terminal):
    class Screen(io.StringIO):
        def isatty(self):
            return terminal

        def write(self, text):
            if "1 of 2" in text or "1/2" in text:
                (tmp_path / "seen").touch()
            return super().write(text)

    def wait_to_be_seen(number):
        for _ in range(600 * number):
            if (tmp_path / "seen").exists():
                break
            time.sleep(0.1)

    monkeypatch.setattr("sys.stderr", screen := Screen())
    monkeypatch.setenv("TERM", "xterm")
    for name in ("LOG_SECONDS", "QUIET_SECONDS"):
        monkeypatch.setattr(progress, name, 0.1)
    spark_engine.distribute([0, 1]).map(wait_to_be_seen).collect("Sifting")
    assert (tmp_path / "seen").exists() and "Sifting" in screen.getvalue()
