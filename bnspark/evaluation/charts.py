"""Line charts, as pictures that a page can carry inside itself."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator, PercentFormatter, StrMethodFormatter

# These stay apart for colour-blind readers, and the markers tell lines apart on paper.
_COLOURS = ("#1f5f8b", "#c8571b", "#2a8a6b", "#8a4f9e", "#b08a00", "#56a6d8", "#b8336a", "#444444")
_MARKERS = "osD^v<>"
_STYLE: dict[Any, Any] = {
    "svg.hashsalt": "bnspark",  # the same figures give the same bytes
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "font.size": 10,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3ab",
    "axes.grid": True,
    "grid.color": "#e8ebee",
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Line:
    name: str
    x: Any
    y: Any
    errors: Any = None


def chart(
    lines: Sequence[Line],
    x_label: str,
    y_label: str = "",
    scale: Literal["score", "count", "log"] = "count",
    diagonal: bool = False,
    percent: bool = True,
) -> str:
    """A data URI. Every y lies from 0 to 1."""
    with rc_context(_STYLE):
        long_legend = sum(len(line.name) + 8 for line in lines) > 56
        figure = Figure((4.8, 3.3 + 0.2 * len(lines) * long_legend), layout="constrained")
        axes = figure.subplots()
        if diagonal:
            axes.plot(
                [0, 1], [0, 1], color="#9aa3ab", linestyle="--", linewidth=1, label="Perfectly calibrated"
            )
        for number, line in enumerate(lines):
            colour = _COLOURS[number % len(_COLOURS)]
            marker = _MARKERS[number % len(_MARKERS)] if len(line.x) <= 20 else ""
            axes.plot(
                line.x, line.y, color=colour, marker=marker, markersize=3.5, label=line.name, clip_on=False
            )
            if line.errors is not None:
                axes.errorbar(line.x, line.y, line.errors, linestyle="", color=colour, linewidth=1, capsize=2)
        highest = max(np.max(line.y, initial=0) for line in lines)
        axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, 1 if diagonal else np.clip(1.15 * highest, 0.1, 1)))
        if percent:
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        if scale == "score":
            axes.set_xlim(0, 1)
        else:
            if scale == "log":
                axes.set_xscale("log")
            else:
                axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            axes.xaxis.set_minor_formatter(LogFormatter(labelOnlyBase=False))
        figure.legend(loc="outside upper left", ncols=1 if long_legend else len(lines) + diagonal)
        picture = io.BytesIO()
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
