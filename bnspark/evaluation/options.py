"""The settings of an evaluation. This module imports nothing heavy, so the command line can show defaults."""

from dataclasses import dataclass

from bnspark.errors import UsageError

DEPTH = 100  # how far down each ranking the paper's measures look
BETA = 2.0


@dataclass(frozen=True)
class ResultFiles:
    metrics_file: str | None = None
    results_file: str | None = None
    report: str | None = None


def check_beta(beta: float) -> None:
    if not 0 <= beta <= 100:
        raise UsageError("--beta must lie between 0 and 100.")


@dataclass(frozen=True)
class FoldOptions:
    folds: int = 5
    fractions: tuple[float, ...] = (1.0,)  # of the documents outside the test fold; 0 is no training
    seed: int = 0

    def __post_init__(self) -> None:
        if self.folds < 2:
            raise UsageError("--folds must be at least 2.")


@dataclass(frozen=True)
class HoldOutOptions:
    repeats: int = 3
    test_share: float = 0.3
    seed: int = 0
    beta: float = BETA

    def __post_init__(self) -> None:
        check_beta(self.beta)
        if self.repeats < 2:
            raise UsageError("--repeats must be at least 2, to give a standard error.")
        if not 0 < self.test_share < 1:
            raise UsageError("--test-share must lie between 0 and 1, such as 0.3 or 30%.")
