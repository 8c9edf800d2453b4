"""`evaluate` and `crossvalidate`."""

from itertools import product
from typing import Any

import click

from bnspark.batch.options import RunOptions
from bnspark.cli.corpus_options import corpus_options
from bnspark.cli.evaluation_options import named, result_files, seed_option, several
from bnspark.cli.options import (
    bundled,
    config_option,
    language_options,
    parse_share,
    run_options,
    stacked,
    start_run,
    suggest_options,
)
from bnspark.cli.thesaurus_options import thesaurus_options
from bnspark.corpus.options import CorpusOptions
from bnspark.errors import UsageError
from bnspark.evaluation.options import FoldOptions, ResultFiles
from bnspark.indexer.options import METHODS, TRAINED_WEIGHTS, SuggestOptions, TrainOptions
from bnspark.thesaurus.options import ThesaurusOptions


def _ranking_options(command: Any) -> Any:
    """Those of `index`, but for --explain: a report always explains."""
    command = suggest_options(command)
    command.__click_params__ = [option for option in command.__click_params__ if option.name != "explain"]
    return command


@click.command("evaluate")
@click.argument("model")
@click.argument("corpus", nargs=-1, required=True)
@result_files("Also write each subject's counts and scores, as Annif does.")
@click.option(
    "--suggestions",
    multiple=True,
    metavar="FILE",
    help="Score what `annif index` or `bnspark index` wrote. MODEL gives the thesaurus. Repeatable.",
)
@click.option("--language", metavar="CODE", help="With --suggestions: MODEL is a thesaurus in this language.")
@_ranking_options
@corpus_options
@thesaurus_options
@run_options
@config_option
def evaluate_command(
    model: str,
    corpus: tuple[str, ...],
    files: ResultFiles,
    suggestions: tuple[str, ...],
    language: str | None,
    suggest_options: SuggestOptions,
    corpus_options: CorpusOptions,
    thesaurus_options: ThesaurusOptions,
    run_options: RunOptions,
) -> None:
    """Measure suggestions against the subjects that the documents already have."""
    inputs = [model, *corpus, *suggestions, *thesaurus_options.thesaurus_files]
    with start_run("evaluate", None, inputs, run_options) as run:
        from bnspark.batch import evaluate
        from bnspark.corpus.open import open_corpus

        indexer, thesaurus, analyzer = evaluate.load_judged(
            model, bool(suggestions), language, thesaurus_options
        )
        documents = open_corpus(corpus, corpus_options, "subjects", None if suggestions else analyzer)
        evaluate.check_files(files, run_options.overwrite, [*inputs, *documents.files])
        if indexer and not suggestions:
            facts = {"Model": model, "Documents": named(corpus)}
            lines = evaluate.evaluate_indexer(run, indexer, documents, suggest_options, files, facts)
        else:
            facts = {"Suggestions": named(suggestions), "Documents": named(corpus)}
            lines = evaluate.evaluate_suggestions(
                run, suggestions, (thesaurus, analyzer.language), documents, suggest_options, files, facts
            )
        click.echo("\n".join(lines))


def _settings(
    methods: tuple[str, ...], concepts_per_term: int | None, weights: dict[str, tuple[float, ...]]
) -> list[TrainOptions]:
    given = {name: values for name, values in weights.items() if values}
    if given and "paper" not in methods:
        raise UsageError(f"--{next(iter(given)).replace('_', '-')} belongs to --method paper.")
    grid = [dict(zip(given, values, strict=True)) for values in product(*given.values())]
    return [
        TrainOptions(method, concepts_per_term, **chosen)
        for method in methods
        for chosen in (grid if method == "paper" else [{}])
    ]


_compared = stacked(
    several(
        "--method",
        "methods",
        kind=click.Choice(METHODS),
        metavar="NAME",
        default="default",
        help=f"The methods to compare, of: {', '.join(METHODS)}.",
    ),
    *(
        several(
            f"--{name}-weight",
            kind=click.FLOAT,
            metavar="W",
            help="For the paper's method, in all combinations.",
        )
        for name in TRAINED_WEIGHTS
    ),
    click.option("--concepts-per-term", type=int, metavar="N", help="As for `train`."),
)
_fold_options = bundled(
    "folds",
    FoldOptions,
    click.option("--folds", default=FoldOptions.folds, help="How many parts are tested in turn."),
    several(
        "--fraction",
        "fractions",
        kind=lambda text, parameter, ctx: parse_share(ctx, parameter, text),
        metavar="SHARE",
        default="100%",
        help="Train on these shares of the other folds, for a learning curve. 0 is the thesaurus alone.",
    ),
    seed_option,
)


@click.command("crossvalidate")
@click.argument("thesaurus")
@click.argument("corpus", nargs=-1, required=True)
@language_options
@_compared
@_fold_options
@result_files()
@_ranking_options
@corpus_options
@thesaurus_options
@run_options
@config_option
def crossvalidate_command(
    thesaurus: str,
    corpus: tuple[str, ...],
    language: str,
    html: bool,
    methods: tuple[str, ...],
    concepts_per_term: int | None,
    folds: FoldOptions,
    files: ResultFiles,
    suggest_options: SuggestOptions,
    corpus_options: CorpusOptions,
    thesaurus_options: ThesaurusOptions,
    run_options: RunOptions,
    **weights: tuple[float, ...],
) -> None:
    """Compare methods, weights and amounts of training on folds of one corpus."""
    settings = _settings(methods, concepts_per_term, weights)
    inputs = [thesaurus, *thesaurus_options.thesaurus_files, *corpus]
    with start_run("crossvalidate", None, inputs, run_options) as run:
        from bnspark.batch.crossvalidate import compare_indexers
        from bnspark.batch.evaluate import check_files
        from bnspark.corpus.open import open_corpus
        from bnspark.text.analyzer import Analyzer
        from bnspark.thesaurus.read import read_thesaurus

        analyzer = Analyzer.for_language(language, html)
        documents = open_corpus(corpus, corpus_options, "subjects", analyzer)
        check_files(files, run_options.overwrite, [*inputs, *documents.files])
        vocabulary = read_thesaurus(thesaurus, analyzer.language, thesaurus_options), analyzer
        facts = {"Thesaurus": thesaurus, "Documents": named(corpus)}
        lines = compare_indexers(run, vocabulary, documents, settings, suggest_options, folds, files, facts)
        click.echo("\n".join(lines))
