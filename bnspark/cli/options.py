"""Options that several commands share, and the start of a run."""

import dataclasses
import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

from bnspark.batch.options import RunOptions, Writes
from bnspark.cli.config import load_config
from bnspark.indexer.options import SuggestOptions

if TYPE_CHECKING:
    from bnspark.batch.run import Run

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def stacked(*options: Decorator) -> Decorator:
    """Several options as one decorator. --help lists them in this order."""
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


def bundled(name: str, bundle: Any, *options: Decorator) -> Decorator:
    """Options that reach the command as one argument: the dataclass whose fields they are named after."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(*arguments: Any, **given: Any) -> Any:
            names = [field.name for field in dataclasses.fields(bundle) if field.name in given]
            gathered = bundle(**{field: given.pop(field) for field in names})
            return command(*arguments, **given, **{name: gathered})

        return stacked(*options)(gather)

    return decorate


def parse_share(ctx: click.Context, parameter: click.Parameter, text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise click.BadParameter(f"{text!r} is not a share of the records. Write it like 5% or 0.05.")
    return share


def _threshold(ctx: click.Context, parameter: click.Parameter, text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text  # SuggestOptions refuses anything but "auto"


config_option: Decorator = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False),
    metavar="FILE.toml",
    is_eager=True,
    expose_value=False,
    callback=load_config,
    help="Take options from this file. The command line overrides it.",
)
overwrite_option: Decorator = click.option(
    "--overwrite", is_flag=True, help="Replace an earlier result, once the new one is whole."
)
# For commands that write subjects. It reaches them within `run_options`.
marc_code_option: Decorator = click.option(
    "--marc-code",
    metavar="CODE",
    help="The thesaurus's code in $2 of MARCXML output, such as yso/fin.  [default: by URI, or local]",
)

run_options = bundled(
    "run_options",
    RunOptions,
    overwrite_option,
    click.option(
        "--max-rejected",
        default=f"{RunOptions.max_rejected:.0%}",
        metavar="SHARE",
        callback=parse_share,
        help="Fail, and publish nothing, if more of the records than this are broken.",
    ),
    click.option("--master", metavar="URL", help="Spark's master.  [default: spark-submit's, or local[*]]"),
    click.option("--verbose", is_flag=True, help="Show Spark's log."),
)

language_options = stacked(
    click.option("--language", required=True, metavar="CODE", help="The text's language, such as en or fi."),
    click.option("--html", is_flag=True, help="The text is HTML. A model remembers this."),
)

suggest_options = bundled(
    "suggest_options",
    SuggestOptions,
    click.option("--limit", default=SuggestOptions.limit, help="The most subjects for a document."),
    click.option(
        "--threshold",
        default=f"{SuggestOptions.threshold:g}",
        metavar="SCORE|auto",
        callback=_threshold,
        help="Keep subjects that score at least this. With auto the model chooses.",
    ),
    click.option("--explain", is_flag=True, help="Give the evidence for each subject."),
    click.option(
        "--include",
        multiple=True,
        metavar="URI",
        help="Suggest only from this concept, scheme or collection, or from subtree:URI. Repeatable.",
    ),
    click.option("--exclude", multiple=True, metavar="URI", help="Never suggest these. As --include."),
    click.option("--display-language", metavar="CODE", help="Show labels in this language."),
)


def start_run(
    command: str,
    out: str | None,
    inputs: Iterable[str],
    run_options: RunOptions,
    settings: Mapping[str, Any] | None = None,
    *,
    writes: Writes = "table",
    spark: bool = True,
) -> "Run":
    """A run on Spark, or else in this process. Call it before heavy imports: Java starts meanwhile."""
    engine, inputs = None, list(inputs)
    if spark:
        from bnspark.spark.session import spark_engine

        # Java is not started for a command that is plainly about to be refused.
        missing = any(not os.path.exists(path) and not re.search(r"://|[*?\[]", str(path)) for path in inputs)
        taken = out and os.path.exists(out) and not (run_options.overwrite or writes == "archive")
        early = not (missing or taken)
        engine = spark_engine(f"bnspark {command}", run_options.master, run_options.verbose, early)
    from bnspark.batch.run import Run

    return Run(command, out, inputs, run_options, settings, writes=writes, engine=engine)
