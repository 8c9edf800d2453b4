"""Reports: single pages that need no other file, run no script and fetch nothing."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined

from bnspark import __version__
from bnspark.evaluation.categories import CategoryEvaluation
from bnspark.evaluation.charts import Line, chart
from bnspark.evaluation.folds import Trial
from bnspark.evaluation.indexing import MEASURES, Evaluation
from bnspark.evaluation.results import category_columns, confusions, shown_categories
from bnspark.evaluation.tally import RANKS, RECALL_RANKS, THRESHOLDS, ScoreHistogram, ratio
from bnspark.store.secrets import without_secrets

_LISTED = 10
_SHOWN_THRESHOLDS = (0, 10, 20, 30, 50, 70, 90)  # places in THRESHOLDS


def _page(template: str, facts: Mapping[str, str], notes: Sequence[str], **values: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader("bnspark.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": "{:.0%}".format,
        "count": "{:,.0f}".format,
        "figure": lambda value: f"{value:,}" if isinstance(value, int) else f"{value:,.3f}",
    }
    page = environment.get_template(f"{template}.html").render(
        facts={name: without_secrets(fact) for name, fact in facts.items()},
        notes=[without_secrets(note) for note in notes],
        version=__version__,
        today=date.today().isoformat(),
        **values,
    )
    return page.encode(errors="replace")


def _calibration(histogram: ScoreHistogram, answers: str, score: str) -> str:
    _, promised, delivered = histogram.calibration()
    return chart([Line(answers, promised, delivered)], score, "Share that is right", "score", diagonal=True)


def _curves(measures: Mapping[str, np.ndarray], x: np.ndarray, kept: np.ndarray) -> list[Line]:
    return [Line(name, x[kept], values[kept]) for name, values in measures.items()]


def indexing_report(
    evaluation: Evaluation,
    labels: pa.Array,
    samples: list[dict[str, Any]],
    facts: Mapping[str, str],
    notes: Sequence[str],
) -> bytes:
    tally, subjects = evaluation.tally, evaluation.subjects
    suggested, _ = tally.histogram("limited").at_least()
    by_threshold, surplus = tally.by_threshold(), subjects.suggested - subjects.wanted
    best = int(by_threshold["F1 score"].argmax())

    def worst(errors: np.ndarray) -> list[tuple[str, int, int, int]]:
        rows = [row for row in np.argsort(-errors, kind="stable")[:_LISTED] if errors[row] > 0]
        return [
            (labels[i].as_py(), subjects.wanted[i], subjects.suggested[i], subjects.right[i]) for i in rows
        ]

    return _page(
        "indexing",
        facts,
        notes,
        measures=evaluation.measures(),
        groups=MEASURES,
        wanted=tally.wanted / tally.documents,
        by_rank=chart(
            _curves(tally.by_rank(), np.arange(1, RANKS + 1), tally.sums["ranked"] > 0),
            "Suggestions read from the top",
        ),
        by_threshold=chart(_curves(by_threshold, THRESHOLDS, suggested > 0), "Threshold", scale="score"),
        calibration=_calibration(tally.histogram("calibrated"), "Suggestions", "Score"),
        thresholds=[
            (
                THRESHOLDS[i],
                suggested[i] / tally.documents,
                *(each[i] for each in by_threshold.values()),
                i == best,
            )
            for i in sorted({*_SHOWN_THRESHOLDS, best})
            if suggested[i]
        ],
        too_often=worst(surplus),
        too_seldom=worst(-surplus),
        samples=samples,
        explained=any(suggestion["why"] for sample in samples for suggestion in sample["suggestions"]),
    )


def category_report(evaluation: CategoryEvaluation, facts: Mapping[str, str], notes: Sequence[str]) -> bytes:
    some = shown_categories(evaluation)
    counts = evaluation.confusion[some][:, some].toarray()
    answers, right = evaluation.histogram.at_least()
    sure = {"Accuracy": ratio(right, answers), "Share of documents kept": answers / answers[0]}
    return _page(
        "categories",
        facts,
        notes,
        measures=evaluation.measures(),
        f_name=evaluation.f_name,
        categories=pa.table(category_columns(evaluation)).to_pylist(),
        labels=[evaluation.labels[row] for row in some],
        counts=counts,
        shares=ratio(counts, evaluation.documents[some, None]),
        mistakes=[cell for cell in confusions(evaluation) if cell[0] != cell[1]][:_LISTED],
        by_threshold=chart(_curves(sure, THRESHOLDS, answers > 0), "Least probability", scale="score"),
        calibration=_calibration(evaluation.histogram, "Answers", "Probability"),
    )


def trial_report(
    trials: Sequence[Trial],
    size: str,
    along: str,
    measures: Sequence[str],
    facts: Mapping[str, str],
    notes: Sequence[str],
) -> bytes:
    """`size` names what the curves vary, and `along` is the measure that gives their x."""
    curves: dict[str, list[Trial]] = {}
    for trial in trials:
        curves.setdefault(trial.name, []).append(trial)

    def line(name: str, measure: str) -> Line:
        points = sorted(
            (trial.mean(along), trial.mean(measure), trial.error(measure)) for trial in curves[name]
        )
        return Line(name, *zip(*points, strict=True))

    charts = {}
    if len(curves) < len(trials):
        for measure in measures:
            lines = [line(name, measure) for name in curves]
            charts[measure] = chart(lines, along, scale="log" if along == "Terms" else "count", percent=False)
    if f"Recall@{RECALL_RANKS[0]}" in trials[0].measures:
        lines = [
            Line(name, RECALL_RANKS, [own[-1].mean(f"Recall@{n}") for n in RECALL_RANKS])
            for name, own in curves.items()
        ]
        charts["Recall, with the most training"] = chart(lines, "Suggestions read from the top")
    best = {measure: max(trials, key=lambda trial: trial.mean(measure)) for measure in measures}
    return _page(
        "trials", facts, notes, trials=trials, size=size, measures=measures, best=best, charts=charts
    )
