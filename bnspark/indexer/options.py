"""The indexer's settings. This module imports nothing heavy, so the command line can show their defaults."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

from bnspark.errors import UsageError

UNTRAINED_METHODS = ("default", "paper", "vsm", "hvsm")
METHODS = (*UNTRAINED_METHODS, "naive-bayes", "rocchio", "or-gate", "svm")

# The best settings of the paper's tables 1 and 2.
UNTRAINED_WEIGHTS = {"label": 0.9, "equivalence": 1.0, "hierarchy": 0.9, "training": 1.0}
TRAINED_WEIGHTS = {"label": 0.9, "equivalence": 0.5, "hierarchy": 0.1, "training": 1.0}


def _check_count(value: object, option: str) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise UsageError(f"{option} must be at least 1, and a whole number.")


def _is_share(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= 1


@dataclass(frozen=True)
class TrainOptions:
    """None takes the method's own default."""

    method: str = "default"
    concepts_per_term: int | None = None
    label_weight: float | None = None  # w(D,C)
    equivalence_weight: float | None = None  # w(E,C)
    hierarchy_weight: float | None = None  # w(H,C)
    training_weight: float | None = None  # w(T,C)

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UsageError(f"There is no method {self.method!r}. Choose one of: {', '.join(METHODS)}.")
        if self.concepts_per_term is not None:
            _check_count(self.concepts_per_term, "--concepts-per-term")
        for name, weight in self.weights().items():
            option = f"--{name}-weight"
            if self.method != "paper":
                raise UsageError(f"{option} belongs to --method paper.")
            if not _is_share(weight):
                raise UsageError(f"{option} must lie between 0 and 1.")

    def weights(self) -> dict[str, float]:
        """The paper's weights that were given."""
        given = {
            name: getattr(self, f"{name}_weight")
            for name in ("label", "equivalence", "hierarchy", "training")
        }
        return {name: weight for name, weight in given.items() if weight is not None}


@dataclass(frozen=True)
class SuggestOptions:
    """Every setting here affects results."""

    limit: int = 10
    threshold: float | Literal["auto"] = 0.0
    explain: bool = False
    include: tuple[str, ...] = ()  # concepts, schemes and collections by URI, or "subtree:URI"
    exclude: tuple[str, ...] = ()
    display_language: str | None = None

    def __post_init__(self) -> None:
        for name in ("include", "exclude"):  # programs may give a list, or one string
            given = getattr(self, name)
            given = () if given is None else given
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        _check_count(self.limit, "--limit")
        if self.threshold != "auto" and not _is_share(self.threshold):
            raise UsageError("--threshold must be a number between 0 and 1, or auto.")
