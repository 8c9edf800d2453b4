"""Sample documents for a report: their suggestions, the reasons, and the words that those point at."""

from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from bnspark.evaluation.matching import SHOWN_CHARACTERS
from bnspark.indexer.model import Indexer
from bnspark.indexer.options import SuggestOptions

_MARKS = (None, "terms", "matches")  # where a word is both, the label wins


def sample(
    document: pa.RecordBatch, labels: pa.Array, indexer: Indexer | None, options: SuggestOptions
) -> dict[str, Any]:
    """For one of `Evaluation.samples`. Without an indexer there are no reasons to give."""
    (row,) = document.select(["id", "text", "wanted", "suggested", "scores"]).to_pylist()
    text = row["text"]
    reasons: list[Any] = [None] * len(row["suggested"])
    if indexer:
        text = indexer.analyzer.tokens(document).text[0].as_py()
        results = indexer.suggester(replace(options, explain=True)).suggest(document)[0]["results"]
        reasons = [result["explanation"] for result in results[0].as_py()]

    def label(concept: int) -> str:
        return labels[concept].as_py() if concept < len(labels) else "(not in the thesaurus)"

    return {
        "id": row["id"],
        "passages": _passages(text[:SHOWN_CHARACTERS], [reason for reason in reasons if reason]),
        "shortened": len(text) > SHOWN_CHARACTERS,
        "suggestions": [
            {"label": label(concept), "score": score, "right": concept in row["wanted"], "why": reason}
            for concept, score, reason in zip(row["suggested"], row["scores"], reasons, strict=True)
        ],
        "missed": [label(concept) for concept in row["wanted"] if concept not in row["suggested"]],
    }


def _passages(text: str, reasons: list[dict[str, Any]]) -> list[tuple[str | None, str]]:
    """The text in runs, each with what marks it. Marks may overlap, and runs never do."""
    marks = np.zeros(len(text), np.int8)
    for mark, name in enumerate(_MARKS):
        for passage in (passage for reason in reasons for passage in reason.get(name or "", ())):
            marks[passage["start"] : passage["end"]] = mark
    runs = groupby(zip(marks.tolist(), text, strict=True), lambda pair: pair[0])
    return [(_MARKS[mark], "".join(character for _, character in run)) for mark, run in runs]
