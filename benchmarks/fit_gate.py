"""Fit the gate of untrained models on the training parts of the four sets, and write it into the package.

It first prints how well a gate transfers to a set that it was not fitted on.
"""

import json
from importlib.resources import files
from pathlib import Path

import numpy as np

from benchmarks.common import Folders, folders_of, folders_parser, print_table
from benchmarks.corpora import LANGUAGES, shuffled_training, subjects_of, thesaurus_of
from bnspark.engine import LocalEngine
from bnspark.indexer import evidence
from bnspark.indexer.gate import Gate
from bnspark.indexer.gate_fitting import Judged, fit_gate
from bnspark.indexer.gated import judge, with_background
from bnspark.indexer.gated_scorer import Gatherer
from bnspark.indexer.labels import distinct_labels
from bnspark.indexer.sources import compile_sources
from bnspark.text.analyzer import Analyzer

DOCUMENTS = 4000
# A free gate learns to tell the four sets apart, and then fails on a fifth. So each column may push one way
# only, and those that mostly name the set are left out.
AGAINST = [
    evidence.PART,
    evidence.UNQUALIFIED,
    evidence.INFLECTED,
    evidence.BACKGROUND,
    evidence.NARROWER_COUNT,
]
UNUSED = [evidence.LENGTH, evidence.LABEL_COUNT, *range(evidence.DOCUMENTS, evidence.WIDTH)]


def judged_set(folders: Folders, name: str) -> tuple[Judged, Judged]:
    """A set's candidates, without background text and with it."""
    thesaurus, analyzer = thesaurus_of(folders, name), Analyzer.for_language(LANGUAGES[name])
    documents = shuffled_training(folders, name)[:DOCUMENTS]
    subjects = subjects_of(documents, thesaurus, analyzer)
    plain = compile_sources(thesaurus, distinct_labels(thesaurus, analyzer), analyzer)
    informed, _ = with_background(plain, analyzer, LocalEngine().distribute([documents]))
    tokens = analyzer.tokens(documents)
    return judge(Gatherer(plain), tokens, subjects), judge(Gatherer(informed), tokens, subjects)


def fitted(parts: list[Judged]) -> Gate:
    # A small set is repeated, but not so often that its accidents count as much as a large one's facts.
    judged = Judged.join(
        [part for part in parts for _ in range(round((DOCUMENTS / len(part.subjects)) ** 0.8))]
    )
    signs = np.zeros(evidence.WIDTH)
    signs[evidence.COUNT :], signs[AGAINST] = 1, -1
    judged.evidence[:, UNUSED] = 0
    start = np.full(len(judged.right), -3.0)
    gate = fit_gate(judged.evidence, judged.right, start, units=16, penalty=20, epochs=12, signs=signs)
    gate.hidden[evidence.ONE, 0] -= 3
    gate.hidden[UNUSED] = 0
    return gate


def _gain(gate: Gate, judged: Judged) -> str:
    return f"{judged.gains(gate.log_odds(judged.offsets, judged.evidence)).mean():.3f}"


def main() -> None:
    folders = folders_of(folders_parser(__doc__).parse_args())
    sets = {name: judged_set(folders, name) for name in LANGUAGES}
    everything = [part for parts in sets.values() for part in parts]
    gate = fitted(everything)
    rows = []
    for name, (plain, informed) in sets.items():
        without = fitted([part for other, parts in sets.items() if other != name for part in parts])
        rows.append((name, _gain(gate, plain), _gain(without, plain), _gain(without, informed)))
    header = ("set", "fitted on all", "fitted on the others", "the same, with background")
    print_table("Untrained nDCG@10 on training documents", header, rows)

    plain = Judged.join([parts[0] for parts in sets.values()])
    threshold = plain.best_threshold(gate.log_odds(plain.offsets, plain.evidence))
    hidden, output = (
        np.round(array.astype(float), 3).tolist()
        for array in (gate.hidden[: evidence.DOCUMENTS], gate.output)
    )
    text = json.dumps({"threshold": threshold, "output": output, "hidden": hidden}).replace("], ", "],\n")
    Path(str(files("bnspark.indexer") / "untrained_gate.json")).write_text(text + "\n")


if __name__ == "__main__":
    main()
