"""Options that the four evaluating commands share."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from bnspark.cli.options import Decorator, bundled
from bnspark.evaluation.options import BETA, ResultFiles


def several(
    *names: str, kind: Callable[..., Any], metavar: str, help: str, default: str | None = None
) -> Decorator:
    """An option that takes a list: repeated, or with commas between the values."""

    def split(ctx: click.Context, parameter: click.Parameter, given: Sequence[str]) -> tuple[Any, ...]:
        values = (kind(text.strip(), parameter, ctx) for each in given for text in each.split(","))
        return tuple(dict.fromkeys(values))

    defaults = (default,) if default else ()
    return click.option(
        *names, multiple=True, default=defaults, metavar=f"{metavar},...", callback=split, help=help
    )


def result_files(results_help: str | None = None) -> Decorator:
    options = [
        click.option("--metrics-file", metavar="FILE.json", help="Also write every measure to this file."),
        click.option("--report", metavar="FILE.html", help="Also write a page with the figures and charts."),
    ]
    if results_help:
        options.insert(1, click.option("--results-file", metavar="FILE.tsv", help=results_help))
    return bundled("files", ResultFiles, *options)


seed_option: Decorator = click.option(
    "--seed", default=0, help="Another seed parts the documents another way."
)
beta_option: Decorator = click.option(
    "--beta", default=BETA, help="The F-score counts recall this many times as much as precision."
)


def named(paths: Sequence[str]) -> str:
    """For the head of a report."""
    return ", ".join(paths[:3]) + (f" and {len(paths) - 3:,} more" if len(paths) > 3 else "")
