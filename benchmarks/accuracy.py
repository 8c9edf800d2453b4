"""Subject indexing on the test sets, through the command line, scored by tools/score.py."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import BNSPARK, Folders, print_table, timed
from benchmarks.corpora import LANGUAGES
from benchmarks.peers import annif_suggestions, pecos_suggestions

MODELS = {
    "`train`": ("train",),
    "`compile`": ("compile",),
    "`compile --background`": ("compile", "--background"),
    "`train --method paper`": ("train", "--method", "paper"),
    "`compile --method paper`": ("compile", "--method", "paper"),
}


def scored(folders: Folders, name: str, suggestions: Path) -> str:
    command = [
        sys.executable,
        folders.shared / "tools" / "score.py",
        folders.data(name, "test.*"),
        suggestions,
    ]
    figures = json.loads(timed(command, folders.work).output)
    return f"{figures['F1@5']:.3f} / {figures['nDCG@10']:.3f}"


def built(folders: Folders, name: str, command: str, *options: str) -> Path:
    model = folders.work / "-".join([name, command, *(option.strip("-") for option in options)])
    corpus = [folders.data(name, "train.*")] if command == "train" or "--background" in options else []
    arguments = [folders.data(name, "thesaurus.*"), *options, *corpus, "--language", LANGUAGES[name]]
    timed([*BNSPARK, command, *arguments, "--out", model, "--overwrite"], folders.work)
    return model


def _own_rows(folders: Folders) -> Iterator[list[str]]:
    for title, arguments in MODELS.items():
        cells = []
        for name in LANGUAGES:
            model, out = built(folders, name, *arguments), folders.work / "suggestions.jsonl"
            timed(
                [*BNSPARK, "index", model, folders.data(name, "test.*"), "--out", out, "--overwrite"],
                folders.work,
            )
            cells.append(scored(folders, name, out))
        yield [f"bnspark {title}", *cells]


def _calibration(folders: Folders, name: str) -> str:
    metrics = folders.work / "metrics.json"
    arguments = [folders.work / f"{name}-train", folders.data(name, "test.*"), "--metrics-file", metrics]
    timed([*BNSPARK, "evaluate", *arguments, "--overwrite"], folders.work)
    return f"{json.loads(metrics.read_text())['Expected_calibration_error']:.3f}"


def run(folders: Folders) -> None:
    print_table("F1@5 / nDCG@10", ["", *LANGUAGES], _own_rows(folders))
    print_table(
        "Expected calibration error", list(LANGUAGES), [[_calibration(folders, name) for name in LANGUAGES]]
    )


def run_peers(folders: Folders) -> None:
    peers = {
        "PECOS XR-Linear": pecos_suggestions,
        "Annif ensemble": lambda *given: annif_suggestions(*given)[0],
    }
    rows = (
        [title, *(scored(folders, name, peer(folders, name)) for name in LANGUAGES)]
        for title, peer in peers.items()
    )
    print_table("The peers' F1@5 / nDCG@10", ["", *LANGUAGES], rows)
