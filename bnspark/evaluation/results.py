"""Results as text: for the terminal, --metrics-file and --results-file."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from bnspark.evaluation.categories import CategoryEvaluation
from bnspark.evaluation.folds import Trial
from bnspark.evaluation.indexing import Evaluation
from bnspark.evaluation.tally import ratio
from bnspark.output.csv import inert

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_LABEL_WIDTH = 40
_CONFUSION_COLUMNS = 30  # the most that a terminal, or a page, shows


def key_of(name: str) -> str:
    """Annif's rule."""
    return name.replace(" ", "_").replace("(", "").replace(")", "")


def keyed(measures: Mapping[str, Any]) -> dict[str, Any]:
    return {key_of(name): value for name, value in measures.items()}


def as_json(facts: Mapping[str, Any]) -> bytes:
    return (json.dumps(facts, indent=2, ensure_ascii=False) + "\n").encode()


def shown(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.4f}"


def measure_lines(measures: Mapping[str, float]) -> list[str]:
    """As `annif eval` prints them, for the scripts that read it."""
    return [f"{name + ':':<30}\t{shown(value)}" for name, value in measures.items()]


def _printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return _CONTROLS.sub(" ", text)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column to the left, and the others to the right."""
    cells = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells]


def _tsv(columns: Mapping[str, Any]) -> bytes:
    def cells(values: Any) -> list[str]:
        column = pa.array(values)
        if not pa.types.is_string(column.type):
            return ["" if value is None else str(value) for value in column.to_pylist()]
        texts = map(_printable, inert(column).to_pylist())
        # A reader would take an opening quotation mark for quoting, and the next rows for part of the cell.
        return ['"{}"'.format(text.replace('"', '""')) if text.startswith('"') else text for text in texts]

    rows = zip(*map(cells, columns.values()), strict=True)
    return "".join("\t".join(row) + "\n" for row in (keyed(columns), *rows)).encode()


def _errors(wanted: np.ndarray, given: np.ndarray, right: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "Support": wanted,
        "True positives": right,
        "False positives": given - right,
        "False negatives": wanted - right,
    }


def subject_results(evaluation: Evaluation, uris: pa.ChunkedArray, labels: pa.Array) -> bytes:
    subjects = evaluation.subjects
    counts = _errors(subjects.wanted, subjects.suggested, subjects.right)
    return _tsv({"URI": uris.to_pylist(), "Label": labels, **counts, **evaluation.by_subject()})


def category_columns(evaluation: CategoryEvaluation) -> dict[str, Any]:
    confusion, trees = evaluation.confusion, evaluation.with_tree
    return {
        "Label": evaluation.labels,
        **_errors(evaluation.documents, confusion.sum(axis=0), confusion.diagonal()),
        **evaluation.by_category(),
        "Log-likelihood (doc avg)": pa.array(ratio(evaluation.likelihood, trees), mask=trees == 0),
    }


def category_results(evaluation: CategoryEvaluation) -> bytes:
    return _tsv(category_columns(evaluation))


def confusions(evaluation: CategoryEvaluation) -> list[tuple[str, str, int]]:
    """Each true and predicted category that met, with its documents, commonest first."""
    cells, labels = evaluation.confusion.tocoo(), evaluation.labels
    order = np.lexsort((cells.col, cells.row, -cells.data))
    return [(labels[cells.row[i]], labels[cells.col[i]], int(cells.data[i])) for i in order]


def category_metrics(evaluation: CategoryEvaluation) -> bytes:
    matrix: dict[str, dict[str, int]] = {}
    for label, predicted, count in sorted(confusions(evaluation)):
        matrix.setdefault(label, {})[predicted] = count
    categories = pa.table(keyed(category_columns(evaluation))).to_pylist()
    return as_json(keyed(evaluation.measures()) | {"Categories": categories, "Confusion_matrix": matrix})


def shown_categories(evaluation: CategoryEvaluation) -> np.ndarray:
    """The categories of a confusion matrix that is to be looked at: the largest, if there are many."""
    return np.sort(np.argsort(-evaluation.documents, kind="stable")[:_CONFUSION_COLUMNS])


def category_lines(evaluation: CategoryEvaluation) -> list[str]:
    scores, some = evaluation.by_category(), shown_categories(evaluation)
    table = [["Category", "Documents", *scores]]
    matrix = [["True \\ predicted", *(str(number + 1) for number in range(len(some)))]]
    for number, (row, counts) in enumerate(
        zip(some, evaluation.confusion[some][:, some].toarray(), strict=True)
    ):
        label = evaluation.labels[row]
        label = label if len(label) <= _LABEL_WIDTH else f"{label[:_LABEL_WIDTH]}..."
        table.append([label, str(evaluation.documents[row]), *(shown(each[row]) for each in scores.values())])
        matrix.append([f"{number + 1:>2} {label}", *(str(count or ".") for count in counts)])
    lines = [*measure_lines(evaluation.measures()), "", *aligned(table), "", *aligned(matrix)]
    if len(some) < len(evaluation.labels):
        lines.append(f"These are the {len(some)} largest categories. --metrics-file has all of them.")
    return lines


def trial_metrics(trials: Sequence[Trial], settings: Mapping[str, Any]) -> bytes:
    def facts(trial: Trial) -> dict[str, Any]:
        return {
            "settings": trial.settings,
            "mean": {key_of(name): trial.mean(name) for name in trial.measures},
            "standard_error": {key_of(name): trial.error(name) for name in trial.measures},
            "folds": [keyed(fold) for fold in trial.folds],
        }

    return as_json({**settings, "trials": [facts(trial) for trial in trials]})


def trial_lines(trials: Sequence[Trial], size: str, measures: Sequence[str]) -> list[str]:
    rows = [
        [
            trial.name,
            trial.size_name,
            *(f"{trial.mean(name):.3f} ±{trial.error(name):.3f}" for name in measures),
        ]
        for trial in trials
    ]
    return aligned([["Setting", size, *measures], *rows])
