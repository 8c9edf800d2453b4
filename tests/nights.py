"""A catalogue that changes from night to night, and its archive."""

import json
import random
from functools import cache
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

import bnspark
from bnspark.indexer.model import Indexer

EXAMPLE = Path(bnspark.__file__).parent / "example"
TRAINING = [json.loads(line) for line in (EXAMPLE / "train.jsonl").read_text().splitlines()]
TEXTS = [row["text"] for row in TRAINING]
MANUAL = (Path(__file__).parents[1] / "docs/nightly.md").read_text()
CURRENT = MANUAL.split("```sql")[1].split("```")[0]


@cache
def indexer(documents):
    texts, subjects = TEXTS[:documents], [row["subjects"] for row in TRAINING[:documents]]
    return Indexer.train(EXAMPLE / "thesaurus.ttl", texts, subjects, language="en", method="paper")


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def by_id(rows):
    found = {row["document_id"]: row for row in rows}
    assert len(found) == len(rows)
    return found


def uris(subjects):
    return [subject["uri"] for subject in subjects]


def delta_rows(location, storage_options=None):
    """What a Delta reader that knows nothing of bnspark sees."""
    table = DeltaTable(str(location), storage_options=storage_options)
    return by_id(pa.table(QueryBuilder().register("archive", table).execute(CURRENT).read_all()).to_pylist())


class Catalogue:
    def __init__(self, folder, cli, records=40, seed=0, archive=None):
        self.folder, self.cli, self.random = folder, cli, random.Random(seed)
        self.archive, self.corpus = archive or folder / "archive", folder / "corpus.jsonl"
        self.records = {f"r{number:03}": self.text() for number in range(records)}
        self.model = self.save_model(60)

    def save_model(self, documents):
        indexer(documents).save(path := self.folder / f"model-{documents}", overwrite=True)
        return path

    def text(self):
        return ". ".join(self.random.sample(TEXTS, 2))

    def write(self, ids=None, extra=()):
        """The corpus file, with these records and then these raw lines."""
        lines = [
            json.dumps({"id": id, "text": self.records[id]}) for id in (self.records if ids is None else ids)
        ]
        self.corpus.write_text("".join(f"{line}\n" for line in [*lines, *extra]))
        return self.corpus

    def file(self, name, *lines):
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))
        return self.folder / name

    def command(self, *options):
        return ["reindex", self.model, self.corpus, "--archive", self.archive, *options]

    def night(self, *options, ids=None, extra=()):
        """Gives the summary's counts."""
        self.write(ids, extra)
        self.cli(*self.command(*options))
        return self.summary()["counts"]

    def refused(self, *options, ids=None, extra=(), status=1):
        """Gives the message, and checks that the archive is as it was."""
        before = self.stored()
        self.write(ids, extra)
        output = self.cli(*self.command(*options), status=status).output
        assert self.stored() == before
        return output

    def summary(self):
        return json.loads(Path(f"{self.archive}.summary.json").read_text())

    def stored(self, pattern="**/*"):
        return {path: path.stat().st_size for path in self.archive.glob(pattern) if path.is_file()}

    def export(self, *options):
        self.cli("export", self.archive, "--out", out := self.folder / "out.jsonl", "--overwrite", *options)
        return by_id(read_jsonl(out))

    def fresh(self, *options):
        out = self.folder / "fresh.jsonl"
        self.cli("index", self.model, self.write(), "--out", out, "--overwrite", *options)
        return by_id(read_jsonl(out))
