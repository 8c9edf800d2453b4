"""`multinet evaluate` and `multinet crossvalidate`."""

from typing import Any

import click

from bnspark.batch.options import RunOptions
from bnspark.cli.corpus_options import corpus_options
from bnspark.cli.evaluation_options import beta_option, named, result_files, seed_option, several
from bnspark.cli.multinet_options import DictionarySize, method_options
from bnspark.cli.options import bundled, config_option, language_options, parse_share, run_options, start_run
from bnspark.corpus.options import CorpusOptions
from bnspark.evaluation.options import HoldOutOptions, ResultFiles, check_beta
from bnspark.multinet.options import STRUCTURES, MultinetOptions


@click.command("evaluate")
@click.argument("model")
@click.argument("corpus", nargs=-1, required=True)
@result_files("Also write each category's counts and scores.")
@beta_option
@corpus_options
@run_options
@config_option
def evaluate_command(
    model: str,
    corpus: tuple[str, ...],
    files: ResultFiles,
    beta: float,
    corpus_options: CorpusOptions,
    run_options: RunOptions,
) -> None:
    """Measure a multinet against the labels that the documents already have."""
    check_beta(beta)
    with start_run("multinet evaluate", None, [model, *corpus], run_options) as run:
        from bnspark.batch.evaluate import check_files, evaluate_categories
        from bnspark.corpus.open import open_corpus
        from bnspark.multinet.model import Multinet

        multinet = Multinet.load(model)
        documents = open_corpus(corpus, corpus_options, "label", multinet.analyzer)
        check_files(files, run_options.overwrite, [model, *documents.files])
        facts = {"Model": model, "Documents": named(corpus)}
        click.echo("\n".join(evaluate_categories(run, multinet, documents, beta, files, facts)))


_hold_out_options = bundled(
    "hold_out",
    HoldOutOptions,
    click.option("--repeats", default=HoldOutOptions.repeats, help="How many times a share is held out."),
    click.option(
        "--test-share",
        metavar="SHARE",
        callback=parse_share,
        default=f"{HoldOutOptions.test_share:.0%}",
        help="The share that is held out each time.",
    ),
    seed_option,
    beta_option,
)


@click.command("crossvalidate")
@click.argument("corpus", nargs=-1, required=True)
@language_options
@several(
    "--structure",
    "structures",
    kind=click.Choice(STRUCTURES),
    metavar="NAME",
    help=f"The structures to compare, of: {', '.join(STRUCTURES)}.  [default: the method's own]",
)
@several(
    "--dictionary-size",
    "sizes",
    kind=DictionarySize(),
    metavar="N|all",
    default=f"100,1000,10000,{MultinetOptions.dictionary_size}",
    help="The dictionary sizes to compare.",
)
@method_options
@_hold_out_options
@result_files()
@corpus_options
@run_options
@config_option
def crossvalidate_command(
    corpus: tuple[str, ...],
    language: str,
    html: bool,
    structures: tuple[str, ...],
    sizes: tuple[int | None, ...],
    hold_out: HoldOutOptions,
    files: ResultFiles,
    corpus_options: CorpusOptions,
    run_options: RunOptions,
    **method: Any,
) -> None:
    """Compare structures and dictionary sizes on held-out shares of one corpus."""
    settings = [
        MultinetOptions(structure=structure, dictionary_size=size, **method)
        for structure in structures or [None]
        for size in sizes
    ]
    with start_run("multinet crossvalidate", None, corpus, run_options) as run:
        from bnspark.batch.crossvalidate import compare_multinets
        from bnspark.batch.evaluate import check_files
        from bnspark.corpus.open import open_corpus
        from bnspark.text.analyzer import Analyzer

        analyzer = Analyzer.for_language(language, html)
        documents = open_corpus(corpus, corpus_options, "label", analyzer)
        check_files(files, run_options.overwrite, documents.files)
        facts = {"Documents": named(corpus)}
        click.echo("\n".join(compare_multinets(run, analyzer, documents, settings, hold_out, files, facts)))
