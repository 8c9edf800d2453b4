"""The `multinet` commands."""

from dataclasses import asdict

import click

from bnspark.batch.options import RunOptions
from bnspark.cli import multinet_evaluate
from bnspark.cli.corpus_options import corpus_options
from bnspark.cli.multinet_options import multinet_options
from bnspark.cli.options import (
    bundled,
    config_option,
    language_options,
    overwrite_option,
    run_options,
    start_run,
)
from bnspark.corpus.options import CorpusOptions
from bnspark.multinet.options import ClassifyOptions, MultinetOptions, ShowOptions


@click.group("multinet")
def multinet_command() -> None:
    """Sort documents into categories, with a tree of terms for each."""


@multinet_command.command("train")
@click.argument("corpus", nargs=-1, required=True)
@click.option("--out", required=True, metavar="MODEL", help="The model's folder.")
@language_options
@multinet_options
@corpus_options
@run_options
@config_option
def train_command(
    corpus: tuple[str, ...],
    out: str,
    language: str,
    html: bool,
    multinet_options: MultinetOptions,
    corpus_options: CorpusOptions,
    run_options: RunOptions,
) -> None:
    """Learn categories from documents that have a label."""
    options = multinet_options.resolved()
    settings = {"language": language, "html": html} | asdict(options) | asdict(corpus_options)
    with start_run("multinet train", out, corpus, run_options, settings, writes="model") as run:
        with run.stage("loading"):
            from bnspark.batch.multinet import train
            from bnspark.corpus.open import open_corpus
            from bnspark.text.analyzer import Analyzer

            analyzer = Analyzer.for_language(language, html)
            documents = open_corpus(corpus, corpus_options, "label", analyzer)
        train(run, analyzer, documents, options)


@multinet_command.command("classify")
@click.argument("model")
@click.argument("corpus", nargs=-1, required=True)
@click.option(
    "--out",
    required=True,
    metavar="OUT",
    help="A folder of Parquet, or one file if the name ends in .jsonl or .csv.",
)
@click.option(
    "--alternatives", default=ClassifyOptions.alternatives, help="Categories to list after the likeliest."
)
@click.option("--explain", is_flag=True, help="Give the terms and pairs of terms that decided.")
@corpus_options
@run_options
@config_option
def classify_command(
    model: str,
    corpus: tuple[str, ...],
    out: str,
    alternatives: int,
    explain: bool,
    corpus_options: CorpusOptions,
    run_options: RunOptions,
) -> None:
    """Give each document its likeliest categories, with probabilities."""
    options = ClassifyOptions(alternatives, explain)
    settings = asdict(options) | asdict(corpus_options)
    with start_run("multinet classify", out, [model, *corpus], run_options, settings) as run:
        with run.stage("loading"):
            from bnspark.batch.multinet import classify
            from bnspark.corpus.open import open_corpus
            from bnspark.multinet.model import Multinet

            multinet = Multinet.load(model)
            documents = open_corpus(corpus, corpus_options, analyzer=multinet.analyzer)
        classify(run, multinet, documents, options)


_show_options = bundled(
    "options",
    ShowOptions,
    click.option("--top", type=click.IntRange(1, 300), default=ShowOptions.top, help="Edges to draw."),
    click.option("--around", metavar="WORD", help="Draw the part of the tree around this word."),
    click.option("--picture", metavar="FILE", help="Also draw it in this .svg, .png or .pdf file."),
    click.option(
        "--out", metavar="OUT", help="Write every edge: a folder of Parquet, or a .csv or .jsonl file."
    ),
    overwrite_option,
)


@multinet_command.command("show")
@click.argument("model")
@click.argument("category", required=False)
@_show_options
@config_option
def show_command(model: str, category: str | None, options: ShowOptions) -> None:
    """Draw the strongest part of a category's tree, or list the categories."""
    if category is None and (options.picture or options.out or options.around):
        raise click.UsageError("Name the CATEGORY whose tree you want. With only MODEL, this lists them.")
    from bnspark.batch.multinet import show
    from bnspark.multinet.model import Multinet
    from bnspark.multinet.picture import category_lines

    if category is None:
        lines = category_lines(Multinet.load(model).categories)
    else:
        lines = show(model, category, options)
    click.echo("\n".join(lines))


multinet_command.add_command(multinet_evaluate.evaluate_command)
multinet_command.add_command(multinet_evaluate.crossvalidate_command)
