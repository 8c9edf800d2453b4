"""A multinet's settings. This module imports nothing heavy, so the command line can show their defaults."""

import math
from dataclasses import dataclass
from numbers import Integral

from bnspark.errors import UsageError

METHODS = ("default", "paper")
STRUCTURES = ("etc", "chow-liu", "naive", "random")
MEASURES = ("mutual-information", "dep-plus", "dep-star")
DICTIONARY_SIZE = 200_000
MAX_PARTNERS = 1000
# A posting is one distinct term of one document. A task with this many stays under 1 GB.
TASK_POSTINGS = 20_000_000


def _check_choice(kind: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"There is no {kind} {value!r}. Choose one of: {', '.join(choices)}.")


@dataclass(frozen=True)
class MultinetOptions:
    """How to train. None takes the method's own structure, and the structure's own measure."""

    method: str = "default"
    structure: str | None = None
    dependence: str | None = None
    dictionary_size: int | None = DICTIONARY_SIZE  # None, or "all", keeps every term
    smoothing: float = 0.01  # pseudo-documents with, and without, each term in each category
    shrinkage: float = 30.0  # pseudo-documents that pull each table towards its term's own frequency
    calibrate: bool = True

    def __post_init__(self) -> None:
        _check_choice("method", self.method, METHODS)
        if self.structure is not None:
            _check_choice("structure", self.structure, STRUCTURES)
        if self.dependence is not None:
            _check_choice("dependence measure", self.dependence, MEASURES)
        if self.dictionary_size == "all":
            object.__setattr__(self, "dictionary_size", None)
        size = self.dictionary_size
        if size is not None and not (isinstance(size, Integral) and size >= 1):
            raise UsageError("--dictionary-size must be a whole number of at least 1, or all.")
        for name in ("smoothing", "shrinkage"):
            if not 0 < getattr(self, name) < math.inf:
                raise UsageError(f"--{name} must be a number above 0.")

    def resolved(self) -> "MultinetOptions":
        """The same options, with the structure and the measure filled in."""
        structure = self.structure or ("etc" if self.method == "paper" else "chow-liu")
        dependence = self.dependence or ("dep-star" if structure == "etc" else "mutual-information")
        # Plain numbers, so that 1 and 1.0, or a NumPy integer, give the same stored model.
        size = self.dictionary_size and int(self.dictionary_size)
        return MultinetOptions(
            self.method,
            structure,
            dependence,
            size,
            float(self.smoothing),
            float(self.shrinkage),
            self.calibrate,
        )


@dataclass(frozen=True)
class ClassifyOptions:
    alternatives: int = 3  # categories listed after the likeliest
    explain: bool = False

    def __post_init__(self) -> None:
        if self.alternatives < 0:
            raise UsageError("--alternatives cannot be negative.")


@dataclass(frozen=True)
class ShowOptions:
    top: int = 40
    around: str | None = None
    picture: str | None = None
    out: str | None = None
    overwrite: bool = False


@dataclass(frozen=True)
class DependencyOptions:
    top: int = 10
    dependence: str = "mutual-information"  # the measure that ranks a term's partners
    per_category: bool = False
    min_documents: int = 1
    max_postings: int = TASK_POSTINGS

    def __post_init__(self) -> None:
        _check_choice("dependence measure", self.dependence, MEASURES)
        if not 1 <= self.top <= MAX_PARTNERS:
            raise UsageError(f"--top must lie between 1 and {MAX_PARTNERS}.")
        if min(self.min_documents, self.max_postings) < 1:
            raise UsageError("--min-documents and --max-postings must be at least 1.")
