"""Section 4 of the thesaurus paper: tables 1 and 2, recall at n, and the learning curves."""

from benchmarks.common import Folders, print_table
from benchmarks.corpora import thesaurus_of
from benchmarks.papers_common import figure, print_curves, training_split
from bnspark.evaluation.crossvalidation import crossvalidate_indexers, indexer_trials
from bnspark.evaluation.folds import Trial, chosen, draws
from bnspark.evaluation.options import FoldOptions
from bnspark.evaluation.report import trial_report
from bnspark.evaluation.tally import RECALL_RANKS
from bnspark.indexer.options import SuggestOptions, TrainOptions
from bnspark.text.analyzer import Analyzer

DOCUMENTS = 7933  # the size of the paper's collection
FRACTIONS = (0.1, 0.3, 1.0)
MEASURES = {
    "Micro BEP": "Micro break-even point",
    "Macro BEP": "Macro break-even point",
    "Av. prec.": "Average precision (11-point)",
    "Micro F1@5": "Micro F1@5",
    "Macro F1@5": "Macro F1@5",
}
_UNTRAINED = ((0.8, 0), (0.9, 0), (0.8, 0.8), (0.9, 0.9), (0.9, 1), (1, 1))  # w(D,C) and w(H,C)
_TRAINED = (  # w(E,C) and w(H,C)
    *((0, weight) for weight in (0.9, 0.8, 0.5, 0.1)),
    *((weight, 0) for weight in (0.9, 0.8, 0.5, 0.1)),
    *((0.8, 0.1), (0.5, 0.1), (0.5, 0.5), (0.8, 0.8), (0.9, 0.9), (1, 1)),
)
TABLE_1 = {
    **{
        f"BN {d:.1f}, {h:.1f}": TrainOptions("paper", label_weight=d, hierarchy_weight=h)
        for d, h in _UNTRAINED
    },
    "VSM": TrainOptions("vsm"),
    "HVSM": TrainOptions("hvsm"),
    "Default": TrainOptions(),
}
TABLE_2 = {
    "Naive Bayes": TrainOptions("naive-bayes"),
    "Rocchio": TrainOptions("rocchio"),
    "OR gate": TrainOptions("or-gate"),
    "SVM": TrainOptions("svm"),
    **{
        f"SBN {e:.1f}, {h:.1f}": TrainOptions("paper", equivalence_weight=e, hierarchy_weight=h)
        for e, h in _TRAINED
    },
    "Default": TrainOptions(),
}
CURVES = ("Naive Bayes", "Rocchio", "OR gate", "SVM", "SBN 0.8, 0.1", "SBN 0.5, 0.1", "Default")


def _planned(settings: dict[str, TrainOptions], fraction: float) -> list[tuple[TrainOptions, Trial]]:
    trials = indexer_trials(list(settings.values()), [fraction])
    for name, (_, trial) in zip(settings, trials, strict=True):
        trial.name = name
    return trials


def _print_measures(title: str, trials: list[Trial], measures: dict[str, str]) -> None:
    rows = ([trial.name, *(figure(trial.mean(name)) for name in measures.values())] for trial in trials)
    print_table(title, ["", *measures], rows)
    error = max(trial.error(name) for trial in trials for name in measures.values())
    print(f"\nThe largest standard error is {figure(error)}.")


def _experiments(folders: Folders, name: str) -> None:
    analyzer = Analyzer.for_language("en")
    thesaurus = thesaurus_of(folders, name)
    on_curves = {setting: TABLE_2[setting] for setting in CURVES}
    plans = [
        _planned(TABLE_1, 0),
        *(_planned(on_curves, part) for part in FRACTIONS[:-1]),
        _planned(TABLE_2, 1),
    ]
    with training_split(folders, name, analyzer) as everything:
        share = DOCUMENTS / sum(everything.map(len).collect())
        documents = chosen(everything, lambda batch: draws(batch, "sample") < share).cache()
        for plan in plans:
            crossvalidate_indexers(thesaurus, analyzer, documents, plan, SuggestOptions(), FoldOptions())
    untrained, *trained = ([trial for _, trial in plan] for plan in plans)
    size = sum(fold["Documents evaluated"] for fold in untrained[0].folds)
    _print_measures(f"{name}, {size:,} documents: table 1", untrained, MEASURES)
    _print_measures(f"{name}: table 2", trained[-1], MEASURES)
    curves = [trial for trials in trained for trial in trials if trial.name in CURVES]
    recall = {str(n): f"Recall@{n}" for n in RECALL_RANKS}
    _print_measures(f"{name}: recall at n", [trial for trial in trained[-1] if trial in curves], recall)
    sizes = [trials[0].size_name for trials in trained]
    for short, measure in MEASURES.items():
        print_curves(f"{name}: {short} by training", curves, sizes, lambda t, m=measure: figure(t.mean(m)))
    page = trial_report(
        curves, "Training", "Documents trained on", [*MEASURES.values()], {"Corpus": name}, []
    )
    (folders.work / f"paper-{name}.html").write_bytes(page)


def run(folders: Folders) -> None:
    for name in ("eurlex", "medline"):
        _experiments(folders, name)
