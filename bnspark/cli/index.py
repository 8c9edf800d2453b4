"""The `index` command."""

from dataclasses import asdict

import click

from bnspark.batch.options import RunOptions
from bnspark.cli.corpus_options import corpus_options
from bnspark.cli.options import config_option, marc_code_option, run_options, start_run, suggest_options
from bnspark.corpus.options import CorpusOptions
from bnspark.indexer.options import SuggestOptions


@click.command("index")
@click.argument("model")
@click.argument("corpus", nargs=-1, required=True)
@click.option(
    "--out",
    required=True,
    metavar="OUT",
    help="A folder of Parquet, or one file if the name ends in .jsonl, .csv or .xml (MARCXML).",
)
@suggest_options
@corpus_options
@run_options
@marc_code_option
@config_option
def index_command(
    model: str,
    corpus: tuple[str, ...],
    out: str,
    suggest_options: SuggestOptions,
    corpus_options: CorpusOptions,
    run_options: RunOptions,
) -> None:
    """Suggest subjects for every document of a corpus."""
    settings = asdict(suggest_options) | asdict(corpus_options)
    with start_run("index", out, [model, *corpus], run_options, settings) as run:
        with run.stage("loading"):
            from bnspark.batch.index import index
            from bnspark.corpus.open import open_corpus
            from bnspark.indexer.model import Indexer

            indexer = Indexer.load(model)
            suggester = indexer.suggester(suggest_options)
            documents = open_corpus(corpus, corpus_options, analyzer=indexer.analyzer)
        index(run, suggester, documents)
