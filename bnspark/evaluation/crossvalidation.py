"""Compare settings on folds of one corpus. A model is built from its training part and nothing else."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace

import numpy as np

from bnspark.errors import BnsparkError, UsageError
from bnspark.evaluation.categories import evaluate_multinet
from bnspark.evaluation.folds import Documents, Trial, chosen, draws, parted
from bnspark.evaluation.indexing import Judge, evaluate_rankings, rank_documents
from bnspark.evaluation.options import FoldOptions, HoldOutOptions
from bnspark.indexer.model import Indexer
from bnspark.indexer.options import TRAINED_WEIGHTS, UNTRAINED_METHODS, SuggestOptions, TrainOptions
from bnspark.indexer.training import compile_indexer, train_indexer
from bnspark.multinet.options import MultinetOptions
from bnspark.multinet.training import train_multinet
from bnspark.store.model import StoredModel
from bnspark.text.analyzer import Analyzer
from bnspark.thesaurus.model import Thesaurus

_LABELS_ONLY = ("vsm", "hvsm")
_WEIGHTS = "model.network.weights"


def indexer_trials(
    settings: Sequence[TrainOptions], fractions: Sequence[float]
) -> list[tuple[TrainOptions, Trial]]:
    """Every setting at every fraction at which it can be built."""
    trials = []
    for options in dict.fromkeys(settings):
        name = ", ".join([options.method, *(f"{name} {w:g}" for name, w in options.weights().items())])
        sizes = [0] if options.method in _LABELS_ONLY else sorted(set(fractions))
        sizes = [size for size in sizes if size or options.method in UNTRAINED_METHODS]
        if not sizes:
            raise UsageError(
                f"--method {options.method} learns from documents, so it needs a --fraction above 0."
            )
        given = {key: value for key, value in asdict(options).items() if value is not None}
        trials += [(options, Trial(name, f"{100 * size:g}%", given | {"fraction": size})) for size in sizes]
    return trials


def _reweighted(model: StoredModel, options: TrainOptions) -> StoredModel:
    """The paper's four weights play no part in training, so one training serves all of their settings."""
    if not options.weights():
        return model
    weights = dict(zip(TRAINED_WEIGHTS, model.parts[_WEIGHTS], strict=True)) | options.weights()
    return replace(model, parts={**model.parts, _WEIGHTS: np.array(list(weights.values()), np.float64)})


@contextmanager
def _naming(part: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except BnsparkError as error:
        raise BnsparkError(f"{part}: {error} If the corpus is small, {remedy}.") from error


def crossvalidate_indexers(
    thesaurus: Thesaurus,
    analyzer: Analyzer,
    documents: Documents,
    trials: Sequence[tuple[TrainOptions, Trial]],
    suggest: SuggestOptions,
    folds: FoldOptions,
) -> None:
    """Fill in the trials. The documents come from `tokenized`."""
    judge = Judge(thesaurus, analyzer.language, suggest)
    models: dict[tuple[TrainOptions, float], list[tuple[TrainOptions, Trial]]] = {}
    for options, trial in trials:
        key = TrainOptions(options.method, options.concepts_per_term), trial.settings["fraction"]
        models.setdefault(key, []).append((options, trial))
    for (base, fraction), variants in models.items():
        model = None if fraction else compile_indexer(thesaurus, analyzer, base)
        for fold in range(folds.folds):
            training, test = parted(
                documents, f"fold {folds.seed}", fold / folds.folds, (fold + 1) / folds.folds
            )
            part = f"Fold {fold + 1} of {folds.folds}"
            with _naming(part, "use fewer --folds or a larger --fraction"):
                if model is None or fraction:
                    model = train_indexer(thesaurus, analyzer, _share(training, fraction, folds.seed), base)
                for options, trial in variants:
                    indexer = Indexer(_reweighted(model, options))
                    ranked = rank_documents(indexer, suggest, test)
                    threshold = indexer.suggester(suggest).threshold
                    found = evaluate_rankings(ranked, judge, threshold, f"{part}: {trial.name}")
                    trial.folds.append(
                        found.measures() | {"Documents trained on": indexer.report.get("trained_on", 0)}
                    )


def _share(documents: Documents, fraction: float, seed: int) -> Documents:
    """A smaller share lies within every larger one, so a learning curve only ever adds documents."""
    return chosen(documents, lambda batch: draws(batch, f"fraction {seed}") < fraction)


def multinet_trials(settings: Sequence[MultinetOptions]) -> list[tuple[MultinetOptions, Trial]]:
    trials = []
    for options in dict.fromkeys(options.resolved() for options in settings):
        name = f"{options.method}, {options.structure}"
        trials.append((options, Trial(name, str(options.dictionary_size or "all"), asdict(options))))
    return trials


def crossvalidate_multinets(
    analyzer: Analyzer,
    documents: Documents,
    trials: Sequence[tuple[MultinetOptions, Trial]],
    hold_out: HoldOutOptions,
) -> None:
    """Fill in the trials. Each repeat holds out another share, and chooses its dictionary from the rest."""
    for repeat in range(hold_out.repeats):
        training, test = parted(documents, f"repeat {repeat} {hold_out.seed}", 0, hold_out.test_share)
        part = f"Repeat {repeat + 1} of {hold_out.repeats}"
        for options, trial in trials:
            with _naming(part, "try another --test-share"):
                model = train_multinet(analyzer, training, options)
                found = evaluate_multinet(model, test, hold_out.beta, f"{part}: {trial.name}")
            calls = model.categories["dep_calls"].to_numpy().sum()
            trial.folds.append(found.measures() | {"Terms": len(model.terms), "DEP calls": int(calls)})
