"""`crossvalidate` and `multinet crossvalidate`: settings side by side, on held-out parts of one corpus."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from bnspark.batch.evaluate import accounted, write_files
from bnspark.batch.run import Run
from bnspark.corpus.open import Corpus
from bnspark.errors import UsageError
from bnspark.evaluation import crossvalidation, results
from bnspark.evaluation.folds import Documents, Trial, tokenized
from bnspark.evaluation.options import FoldOptions, HoldOutOptions, ResultFiles
from bnspark.indexer.options import SuggestOptions, TrainOptions
from bnspark.multinet.options import MultinetOptions
from bnspark.text.analyzer import Analyzer
from bnspark.thesaurus.model import Thesaurus

_INDEXING_MEASURES = (
    *("NDCG@10", "F1@5", "Micro break-even point", "Macro break-even point"),
    *("Average precision (11-point)", "Micro F1@5", "Macro F1@5"),
)


def _read_through(run: Run, documents: Documents) -> None:
    """Too many broken records stop the run now, not after hours of training."""
    with accounted(run, "tokenizing"):
        documents.map_partitions(lambda batches: [sum(map(len, batches))]).collect("Tokenizing")


def compare_indexers(
    run: Run,
    vocabulary: tuple[Thesaurus, Analyzer],
    corpus: Corpus,
    settings: Sequence[TrainOptions],
    suggest: SuggestOptions,
    folds: FoldOptions,
    files: ResultFiles,
    facts: dict[str, str],
) -> list[str]:
    thesaurus, analyzer = vocabulary
    planned = crossvalidation.indexer_trials(settings, folds.fractions)
    if suggest.threshold == "auto" and any(options.method != "default" for options in settings):
        raise UsageError("--threshold auto needs the default method. To compare others, give a number.")
    with tokenized(run.read(corpus), analyzer) as documents:
        _read_through(run, documents)
        with run.stage("validating"):
            crossvalidation.crossvalidate_indexers(thesaurus, analyzer, documents, planned, suggest, folds)
    trials = [trial for _, trial in planned]
    read, rejected = run.records()
    evaluated = sum(fold["Documents evaluated"] for fold in trials[0].folds)
    if left_out := read - rejected - evaluated:
        run.notes.append(f"Documents with no subject to compare with, which were left out: {left_out:,}.")
    facts = facts | {"Test": f"{folds.folds} folds of {evaluated:,} documents, seed {folds.seed}"}
    saved = {"folds": folds.folds, "seed": folds.seed, "limit": suggest.limit, "threshold": suggest.threshold}
    return _publish(
        run, trials, ("Training", "Documents trained on"), _INDEXING_MEASURES, saved, files, facts
    )


def compare_multinets(
    run: Run,
    analyzer: Analyzer,
    corpus: Corpus,
    settings: Sequence[MultinetOptions],
    hold_out: HoldOutOptions,
    files: ResultFiles,
    facts: dict[str, str],
) -> list[str]:
    planned = crossvalidation.multinet_trials(settings)
    with tokenized(run.read(corpus), analyzer) as documents:
        _read_through(run, documents)
        with run.stage("validating"):
            crossvalidation.crossvalidate_multinets(analyzer, documents, planned, hold_out)
    names = ("Precision", "Recall", f"F{hold_out.beta:g} score")
    measures = ("Accuracy", *(f"{name} (macro avg)" for name in names))
    facts = facts | {
        "Test": f"{hold_out.test_share:.0%} held out, {hold_out.repeats} times, seed {hold_out.seed}"
    }
    trials = [trial for _, trial in planned]
    return _publish(run, trials, ("Dictionary", "Terms"), measures, asdict(hold_out), files, facts)


def _publish(
    run: Run,
    trials: list[Trial],
    curve: tuple[str, str],
    measures: Sequence[str],
    settings: dict[str, Any],
    files: ResultFiles,
    facts: dict[str, str],
) -> list[str]:
    def report() -> bytes:
        from bnspark.evaluation.report import trial_report

        return trial_report(trials, *curve, measures, facts, run.notes)

    write_files(run, files, metrics_file=lambda: results.trial_metrics(trials, settings), report=report)
    return results.trial_lines(trials, curve[0], measures)
