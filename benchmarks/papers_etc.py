"""Section 5 of the ETC paper: how well its trees fit, how well they classify, and what they cost."""

import time
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array
from scipy.special import xlogy

from benchmarks.common import Folders, print_table
from benchmarks.papers_common import figure, print_curves, training_split
from bnspark.arrays import numbers, whole
from bnspark.evaluation.crossvalidation import crossvalidate_multinets, multinet_trials
from bnspark.evaluation.folds import Documents, Trial, chosen
from bnspark.evaluation.options import HoldOutOptions
from bnspark.evaluation.report import trial_report
from bnspark.hashing import key_table, string_keys
from bnspark.matrices import presence
from bnspark.multinet.bags import Reading
from bnspark.multinet.counts import concept_sizes, count_terms_by_concept, select_dictionary
from bnspark.multinet.examples import Examples
from bnspark.multinet.options import MultinetOptions
from bnspark.multinet.structure import Tree, learn_tree
from bnspark.multinet.training import labelled_bags
from bnspark.text.analyzer import Analyzer

SIZES = (10, 40, 160, 640, 2560, 10240, None)
NETWORKS = 50
_MEASURES = {"DEP Chow/Liu": "mutual-information", "DEP+": "dep-plus", "DEP*": "dep-star"}
_CORPORA = {"20ng": (False, "talk.religion.misc"), "webkb4": (True, "course")}  # HTML, and table 2's category


def log_likelihood(tree: Tree) -> float:
    """Of the documents that the tree was learned from, with their own frequencies as its tables."""

    def column(yes: np.ndarray, cases: np.ndarray) -> np.ndarray:
        return xlogy(yes, yes) + xlogy(cases - yes, cases - yes) - xlogy(cases, cases)

    parents = np.where(tree.parents >= 0, tree.counts[np.searchsorted(tree.terms, tree.parents)], 0)
    return float(
        np.sum(column(tree.together, parents) + column(tree.counts - tree.together, tree.documents - parents))
    )


def _artificial(nodes: int = 25, instances: int = 10_000) -> csr_array:
    """Cases from a random tree with random tables."""
    random = np.random.RandomState(0)
    cases = np.zeros((instances, nodes), bool)
    for node in range(nodes):
        parent = cases[:, random.randint(node)] if node else np.zeros(instances, bool)
        cases[:, node] = random.rand(instances) < random.rand(2)[parent.astype(int)]
    return csr_array(cases)


def _print_fit(title: str, matrix: csr_array) -> None:
    def row(name: str, structure: str, measure: str, seeds: Sequence[int | None]) -> list[str]:
        fits = np.array([log_likelihood(learn_tree(matrix, structure, measure, seed)) for seed in seeds])
        spread = [fits.max(), fits.min(), fits.std()] if len(seeds) > 1 else []
        return [name, *(f"{value:,.0f}" for value in (fits.mean(), *spread)), *[""] * (3 - len(spread))]

    rows = [row(name, "etc", measure, range(NETWORKS)) for name, measure in _MEASURES.items()]
    rows.append(row("DEP*, frequent terms first", "etc", "dep-star", [None]))
    rows.append(row("Random structure", "random", "dep-star", range(NETWORKS)))
    rows.append(row("Chow/Liu network", "chow-liu", "mutual-information", [None]))
    print_table(title, ["", "Average", "Max", "Min", "St. dev."], rows)


def _by_category(analyzer: Analyzer, documents: Documents) -> dict[str, csr_array]:
    """Each category's binary vectors, with the terms in order of information gain."""
    bags = labelled_bags(analyzer, documents, Reading()).cache()
    sizes = concept_sizes(bags)
    terms, names = select_dictionary(count_terms_by_concept(bags, sizes), None), whole(sizes["concept"])
    table = key_table(string_keys(terms["term"]))
    examples = Examples.in_order([Examples.of(batch, table, len(terms), names) for batch in bags.collect()])
    present = presence(examples.amounts, bool)
    return {name: present[examples.categories == number] for number, name in enumerate(names.to_pylist())}


def _print_costs(name: str, matrices: list[csr_array]) -> None:
    """p is fitted by least squares to calls = p ((n - 1) log2(n - 1) - n + 1), for a tree's n variables."""
    ideal: dict[int | None, list[float]] = {None: [], 0: []}
    calls: dict[int | None, list[int]] = {None: [], 0: []}

    def rows() -> Iterator[list[str]]:
        for size in SIZES[1:]:
            parts, cells = [matrix[:, :size] for matrix in matrices], []
            for seed in calls:
                start = time.process_time()
                trees = [learn_tree(part, "etc", "dep-star", seed) for part in parts]
                milliseconds = 1000 * (time.process_time() - start) / len(trees)
                edges = np.array([tree.variables - 1 for tree in trees])
                curve, own = xlogy(edges, edges) / np.log(2) - edges, [tree.dep_calls for tree in trees]
                ideal[seed] += list(curve)
                calls[seed] += own
                cells += [
                    f"{np.mean(own):,.0f}",
                    f"{curve @ own / (curve @ curve):.2f}",
                    f"{milliseconds:.1f}",
                ]
            yield [f"{parts[0].shape[1]:,}", f"{edges.mean() + 1:,.0f}", *cells]

    header = ["Dictionary", "Variables", "DEP calls", "p", "CPU ms", "Random order: calls", "p", "CPU ms"]
    print_table(f"{name}: the cost of an average category's tree", header, rows())
    fitted = [np.dot(ideal[seed], calls[seed]) / np.dot(ideal[seed], ideal[seed]) for seed in calls]
    print(f"\nOver all sizes p is {fitted[0]:.2f}, and {fitted[1]:.2f} in random order.")


def _held_out(
    analyzer: Analyzer, documents: Documents, name: str, sizes: Sequence[int | None], **options: object
) -> list[Trial]:
    planned = multinet_trials(
        [MultinetOptions(dictionary_size=size, calibrate=False, **options) for size in sizes]
    )
    crossvalidate_multinets(analyzer, documents, planned, HoldOutOptions())
    for _, trial in planned:
        trial.name = name
    return [trial for _, trial in planned]


def _accuracy(trial: Trial) -> str:
    return f"{figure(trial.mean('Accuracy'))} ±{figure(trial.error('Accuracy'))}"


def _print_accuracy(folders: Folders, name: str, analyzer: Analyzer, documents: Documents) -> None:
    trials = _held_out(analyzer, documents, "ETC", SIZES, method="paper")
    sizes = [trial.size_name for trial in trials]
    trials += _held_out(analyzer, documents, "Naive Bayes", SIZES, method="paper", structure="naive")
    for smoothing in (0.002, 0.2, 1):  # the default was chosen with trees in mind
        options = {"method": "paper", "structure": "naive", "smoothing": smoothing}
        trials += _held_out(
            analyzer, documents, f"Naive Bayes, smoothing {smoothing}", SIZES[-3::2], **options
        )
    trials += _held_out(analyzer, documents, "Exact tree", SIZES[-3::2], method="paper", structure="chow-liu")
    trials += _held_out(analyzer, documents, "Default", SIZES[-1:])
    print_curves(f"{name}: accuracy by dictionary size", trials, sizes, _accuracy)
    averages = [f"{measure} (macro avg)" for measure in ("Precision", "Recall", "F2 score")]
    rows = (
        [measure, *(figure(trial.mean(measure)) for trial in trials[: len(SIZES)])] for measure in averages
    )
    print_table(f"{name}: ETC by dictionary size", ["", *sizes], rows)
    page = trial_report(trials, "Dictionary", "Terms", ["Accuracy", *averages], {"Corpus": name}, [])
    (folders.work / f"paper-{name}.html").write_bytes(page)


def _print_categories(name: str, analyzer: Analyzer, documents: Documents, labels: list[str]) -> None:
    order, trials, sizes = np.random.RandomState(0).permutation(labels), [], (10, 160, 2560, None)
    for count in (count for count in (2, 4, 8, 16) if count <= len(labels)):
        kept = pa.array(order[:count].tolist())
        some = chosen(documents, lambda batch, kept=kept: numbers(pc.is_in(batch["label"], kept))).cache()
        trials += _held_out(analyzer, some, f"{count} categories", sizes, method="paper")
    names = [trial.size_name for trial in trials[: len(sizes)]]
    print_curves(f"{name}: ETC's accuracy by number of categories", trials, names, _accuracy)


def run(folders: Folders) -> None:
    _print_fit("Table 1: an artificial network of 25 nodes", _artificial())
    for name, (html, category) in _CORPORA.items():
        analyzer = Analyzer.for_language("en", html)
        with training_split(folders, name, analyzer) as documents:
            matrices = _by_category(analyzer, documents)
            own = matrices[category]
            occurring = np.unique(own.indices)[:500]
            _print_fit(f"Table 2: 500 terms of {category}, {own.shape[0]} documents", own[:, occurring])
            _print_costs(name, list(matrices.values()))
            _print_accuracy(folders, name, analyzer, documents)
            _print_categories(name, analyzer, documents, list(matrices))
