"""After any nights the archive is what a fresh index gives, and its changes lead from run to run."""

import pytest
from nights import Catalogue, delta_rows, uris

from bnspark.archive.log import Archive

SETTINGS = [(), ("--limit", 3), ("--threshold", 0.3), ("--explain", "--limit", 2)]


def expected_changes(old, new):
    changes = {}
    for id in old.keys() | new.keys():
        before, after = (uris(rows[id]["results"]) if id in rows else [] for rows in (old, new))
        added, removed = (
            [uri for uri in after if uri not in before],
            [uri for uri in before if uri not in after],
        )
        record = "new" if id not in old else "removed" if id not in new else "changed"
        if added or removed or record != "changed":
            changes[id] = record, added, removed
    return changes


def edit(catalogue, past):
    """Gives the ids that were written, and those that were deleted. Old ids and old texts come back."""
    random, records = catalogue.random, catalogue.records
    past += records.items()
    deleted = set(random.sample(sorted(records), min(len(records) - 1, random.choice([0, 0, 1, 2, 20]))))
    written = dict(random.sample(past, random.choice([0, 2])))
    written |= {
        f"r{random.randrange(300):03}": catalogue.text() for _ in range(random.choice([0, 1, 3, 3, 60]))
    }
    for id in deleted:
        del records[id]
    records |= written
    return list(written), sorted(deleted - written.keys())


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_nights_equals_a_fresh_index(tmp_path, run_cli, monkeypatch, seed):
    # Small limits, so that a small archive takes the paths of one with a billion records.
    monkeypatch.setattr("bnspark.batch.reindex.bucket_capacity", lambda *_: 20)
    monkeypatch.setattr("bnspark.archive.routing._FAN_OUT", 2)
    monkeypatch.setattr("bnspark.archive.buckets._ROW_GROUP", 7)
    monkeypatch.setattr("bnspark.archive.update._MAX_FILES", 3)
    monkeypatch.setattr("bnspark.archive.sifting.MAX_SHARED_HASHES", 1000 * (seed % 2))
    monkeypatch.setattr("bnspark.corpus.splits.MIN_SPLIT_BYTES", 500)
    catalogue = Catalogue(tmp_path, run_cli, records=18, seed=seed)
    random, states, past, rejected, settings, whole = catalogue.random, [{}], [], set(), (), True
    for run in range(1, 15):
        if run > 2 and random.random() < 0.1:
            run_cli("restore", catalogue.archive, earlier := random.randrange(1, run))
            expected, whole = states[earlier], True
        else:
            written, deleted = edit(catalogue, past) if run > 1 else ([], [])
            if random.random() < 0.15:
                settings, whole = random.choice(SETTINGS), True
                catalogue.model = catalogue.save_model(random.choice([20, 60]))
            expected = catalogue.fresh(*settings)
            pairs = [(id, uri) for id, row in expected.items() for uri in uris(row["results"])]
            rejected = {pair for pair in sorted(rejected) if random.random() < 0.8}
            rejected |= set(random.sample(pairs, random.choice([0, 3])))
            for id, row in expected.items():
                row["results"] = [
                    subject for subject in row["results"] if (id, subject["uri"]) not in rejected
                ]
            decisions = catalogue.file("decisions.csv", "id,uri", *map(",".join, sorted(rejected)))
            options = *settings, "--decisions", decisions, "--max-removed", "100%"
            if whole or random.random() < 0.5:
                counts = catalogue.night(*options)
            else:
                counts = catalogue.night(
                    *options, "--partial", "--deleted", catalogue.file("d", *deleted), ids=written
                )
            assert counts["new"] == len(expected.keys() - states[-1].keys())
            assert counts["removed"] == len(states[-1].keys() - expected.keys())
            assert counts["records"] == len(expected)
            assert whole or counts["scored"] <= len(written)
            whole = False
        assert catalogue.export() == expected
        since = random.choice([run - 1, random.randrange(run)])
        changes = catalogue.export("--changes") if since == run - 1 else catalogue.export("--since", since)
        found = {id: (row["record"], uris(row["added"]), uris(row["removed"])) for id, row in changes.items()}
        assert found == expected_changes(states[since], expected)
        states.append(expected)
    assert expected_changes(delta_rows(catalogue.archive), expected) == {}
    assert len({run.buckets for run in Archive(catalogue.archive).runs}) > 1
