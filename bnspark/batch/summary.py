"""A run's summary, as a file for programs and a few lines for people."""

import dataclasses
import json
import os
import platform
import sys
from typing import Any

from bnspark import __version__
from bnspark.store.secrets import without_secrets


def summary_json(facts: dict[str, Any]) -> bytes:
    versions = {"bnspark": __version__, "python": platform.python_version()}
    used = [name for name in ("pyspark", "pyarrow", "numpy", "numba") if name in sys.modules]
    versions |= {name: sys.modules[name].__version__ for name in used}
    summary = {"format_version": 1, **facts, "versions": versions}
    text = json.dumps(summary, indent=2, ensure_ascii=False, default=_plain)
    return f"{without_secrets(text)}\n".encode(errors="backslashreplace")


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def summary_lines(counts: dict[str, Any]) -> list[str]:
    """A line for each count that is a single value. Shares, lists and tables are for the file alone."""
    shown = {
        name.replace("_", " "): f"{value:,}" if type(value) is int else f"{value:.4g}"
        for name, value in counts.items()
        if isinstance(value, int | float) and not isinstance(value, bool) and not name.endswith("_share")
    }
    names, values = (max(map(len, texts), default=0) for texts in (shown, shown.values()))
    return [f"  {name:<{names}}  {value:>{values}}" for name, value in shown.items()]
