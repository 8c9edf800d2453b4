"""The subject indexing peers, as commands."""

import json
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.common import Folders, peer_python, timed
from benchmarks.corpora import LANGUAGES, documents_of, parquet_file


def pecos(folders: Folders, *arguments: object) -> list[object]:
    installs = ["--no-deps", "libpecos"], ["numpy<2", "scipy<1.14", "scikit-learn", "pyarrow<21"]
    return [
        peer_python(folders.work, "pecos", *installs),
        folders.shared / "tools" / "pecos_peer.py",
        *arguments,
    ]


def pecos_model(folders: Folders, name: str, corpus: Path) -> Path:
    """Trained once, and kept."""
    model = folders.work / f"pecos-{name}"
    if not (model / "uris.json").exists():
        timed(pecos(folders, "train", corpus, model), folders.work)
    return model


def pecos_suggestions(folders: Folders, name: str) -> Path:
    train, test = (
        parquet_file(folders, f"{name}-{part}", lambda part=part: documents_of(folders, name, f"{part}.*"))
        for part in ("train", "test")
    )
    out = folders.work / f"pecos-{name}.jsonl"
    timed(
        pecos(folders, "index", test, pecos_model(folders, name, train), out.with_suffix(".parquet")),
        folders.work,
    )
    out.write_text(
        "".join(json.dumps(row) + "\n" for row in pq.read_table(out.with_suffix(".parquet")).to_pylist())
    )
    return out


def annif_suggestions(folders: Folders, name: str) -> tuple[Path, float]:
    """The ensemble's suggestions for a test set, and its documents per second on one core."""
    python = peer_python(folders.work, "annif", ["annif[omikuji]==1.5.0"])
    script, home = Path(__file__).with_name("annif_peer.py"), folders.work / f"annif-{name}"
    if not (home / "trained").exists():
        files = folders.data(name, "thesaurus.*"), folders.data(name, "train.*")
        timed([python, script, "train", home, LANGUAGES[name], *files], folders.work)
        (home / "trained").touch()
    out = home / "suggestions.jsonl"
    return out, float(
        timed(
            [python, script, "index", home, folders.data(name, "test.*"), out], folders.work
        ).output.split()[-1]
    )
