"""`compile` and `train`."""

from dataclasses import asdict

import click

from bnspark.batch.options import RunOptions
from bnspark.cli.corpus_options import corpus_options
from bnspark.cli.options import (
    Decorator,
    bundled,
    config_option,
    language_options,
    overwrite_option,
    run_options,
    stacked,
    start_run,
)
from bnspark.cli.thesaurus_options import thesaurus_options
from bnspark.corpus.options import CorpusOptions
from bnspark.indexer.options import (
    METHODS,
    TRAINED_WEIGHTS,
    UNTRAINED_METHODS,
    UNTRAINED_WEIGHTS,
    TrainOptions,
)
from bnspark.thesaurus.options import ThesaurusOptions

_WEIGHTS = {
    "label": "w(D,C), of a label in its concept",
    "equivalence": "w(E,C), of the labels together",
    "hierarchy": "w(H,C), of the narrower concepts",
    "training": "w(T,C), of the training documents",
}


def _train_options(methods: tuple[str, ...], weights: dict[str, float]) -> Decorator:
    return bundled(
        "train_options",
        TrainOptions,
        click.option("--method", type=click.Choice(methods), default="default", help="The model to build."),
        click.option(
            "--concepts-per-term",
            type=int,
            metavar="N",
            help="Keep each term's N strongest arcs.  [default: 80 for default and svm, else all]",
        ),
        *(
            click.option(
                f"--{name}-weight", type=float, help=f"The paper's {meaning}.  [default: {weights[name]}]"
            )
            for name, meaning in _WEIGHTS.items()
        ),
    )


_shared = stacked(
    click.option("--out", required=True, metavar="MODEL", help="The model folder to write."),
    language_options,
)


@click.command("compile")
@click.argument("thesaurus")
@_shared
@click.option(
    "--background",
    multiple=True,
    metavar="CORPUS",
    help="Unlabelled documents, to discount labels that appear everywhere. Repeatable.",
)
@_train_options(UNTRAINED_METHODS, UNTRAINED_WEIGHTS)
@overwrite_option
@thesaurus_options
@corpus_options
@config_option
def compile_command(
    thesaurus: str,
    out: str,
    language: str,
    html: bool,
    background: tuple[str, ...],
    overwrite: bool,
    train_options: TrainOptions,
    thesaurus_options: ThesaurusOptions,
    corpus_options: CorpusOptions,
) -> None:
    """Build an indexer from a thesaurus alone. Needs no Java."""
    settings = {"language": language, "html": html, **asdict(train_options)}
    inputs = [thesaurus, *thesaurus_options.thesaurus_files, *background]
    with start_run(
        "compile", out, inputs, RunOptions(overwrite=overwrite), settings, writes="model", spark=False
    ) as run:
        from bnspark.batch.train import build_indexer

        build_indexer(
            run,
            thesaurus,
            thesaurus_options,
            background,
            corpus_options,
            language,
            html,
            train_options,
            labelled=False,
        )


@click.command("train")
@click.argument("thesaurus")
@click.argument("corpus", nargs=-1, required=True)
@_shared
@_train_options(METHODS, TRAINED_WEIGHTS)
@run_options
@thesaurus_options
@corpus_options
@config_option
def train_command(
    thesaurus: str,
    corpus: tuple[str, ...],
    out: str,
    language: str,
    html: bool,
    train_options: TrainOptions,
    run_options: RunOptions,
    thesaurus_options: ThesaurusOptions,
    corpus_options: CorpusOptions,
) -> None:
    """Build an indexer from a thesaurus and documents that already have subjects."""
    settings = {"language": language, "html": html, **asdict(train_options)}
    inputs = [thesaurus, *thesaurus_options.thesaurus_files, *corpus]
    with start_run("train", out, inputs, run_options, settings, writes="model") as run:
        from bnspark.batch.train import build_indexer

        build_indexer(
            run,
            thesaurus,
            thesaurus_options,
            corpus,
            corpus_options,
            language,
            html,
            train_options,
            labelled=True,
        )
