"""The `tokenize` command."""

from dataclasses import asdict

import click

from bnspark.batch.options import RunOptions
from bnspark.cli.corpus_options import corpus_options
from bnspark.cli.options import config_option, language_options, run_options, start_run
from bnspark.corpus.options import CorpusOptions


@click.command("tokenize")
@click.argument("corpus", nargs=-1, required=True)
@language_options
@click.option("--out", required=True, metavar="TOKENS", help="The folder of token Parquet to write.")
@corpus_options
@run_options
@config_option
def tokenize_command(
    corpus: tuple[str, ...],
    language: str,
    html: bool,
    out: str,
    corpus_options: CorpusOptions,
    run_options: RunOptions,
) -> None:
    """Store a corpus with its tokens, for later commands to read as a CORPUS."""
    settings = {"language": language, "html": html, **asdict(corpus_options)}
    with start_run("tokenize", out, corpus, run_options, settings, writes="parquet") as run:
        from bnspark.batch.tokenize import tokenize
        from bnspark.corpus.open import open_corpus
        from bnspark.text.analyzer import Analyzer

        analyzer = Analyzer.for_language(language, html)
        tokenize(run, open_corpus(corpus, corpus_options, "any", analyzer), analyzer)
