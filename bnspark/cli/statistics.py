"""The `counts` and `dependencies` commands."""

from dataclasses import asdict

import click

from bnspark.batch.options import RunOptions
from bnspark.cli.corpus_options import corpus_options
from bnspark.cli.options import bundled, config_option, language_options, run_options, start_run
from bnspark.corpus.options import CorpusOptions
from bnspark.multinet.options import MEASURES, DependencyOptions

_dependency_options = bundled(
    "options",
    DependencyOptions,
    click.option("--top", default=DependencyOptions.top, metavar="K", help="Partners for each term."),
    click.option(
        "--dependence",
        type=click.Choice(MEASURES),
        default=DependencyOptions.dependence,
        help="The measure that ranks the partners. All three are written.",
    ),
    click.option("--per-category", is_flag=True, help="Count within each label's documents."),
    click.option(
        "--min-documents",
        default=DependencyOptions.min_documents,
        help="Leave out terms that are in fewer documents than this.",
    ),
    click.option(
        "--max-postings",
        default=DependencyOptions.max_postings,
        help="Sample the documents if their distinct terms add up to more. This bounds a task's memory.",
    ),
)


@click.command("counts")
@click.argument("corpus", nargs=-1, required=True)
@click.option("--out", required=True, metavar="DIR", help="A folder for the three tables of Parquet.")
@language_options
@corpus_options
@run_options
@config_option
def counts_command(
    corpus: tuple[str, ...],
    out: str,
    language: str,
    html: bool,
    corpus_options: CorpusOptions,
    run_options: RunOptions,
) -> None:
    """Count terms, concepts and their pairs, with information gain."""
    settings = {"language": language, "html": html} | asdict(corpus_options)
    with start_run("counts", out, corpus, run_options, settings, writes="parquet") as run:
        from bnspark.batch.counts import counts
        from bnspark.corpus.open import open_corpus
        from bnspark.text.analyzer import Analyzer

        analyzer = Analyzer.for_language(language, html)
        counts(run, analyzer, open_corpus(corpus, corpus_options, "any", analyzer))


@click.command("dependencies")
@click.argument("corpus", nargs=-1, required=True)
@click.option(
    "--out",
    required=True,
    metavar="DIR",
    help="A folder of Parquet, or one file if the name ends in .jsonl or .csv.",
)
@language_options
@_dependency_options
@corpus_options
@run_options
@config_option
def dependencies_command(
    corpus: tuple[str, ...],
    out: str,
    language: str,
    html: bool,
    options: DependencyOptions,
    corpus_options: CorpusOptions,
    run_options: RunOptions,
) -> None:
    """Find the terms that each term depends on most."""
    settings = {"language": language, "html": html} | asdict(options) | asdict(corpus_options)
    with start_run("dependencies", out, corpus, run_options, settings) as run:
        from bnspark.batch.dependencies import dependencies
        from bnspark.corpus.open import open_corpus
        from bnspark.text.analyzer import Analyzer

        analyzer = Analyzer.for_language(language, html)
        documents = open_corpus(corpus, corpus_options, "label" if options.per_category else None, analyzer)
        dependencies(run, analyzer, documents, options)
