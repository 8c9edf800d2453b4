"""`bnspark check`."""

from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import click

from bnspark.cli.options import config_option
from bnspark.cli.thesaurus_options import thesaurus_options
from bnspark.errors import BnsparkError
from bnspark.thesaurus.options import ThesaurusOptions

if TYPE_CHECKING:
    from bnspark.thesaurus.report import Finding

_SHOWN = 5


@click.command("check")
@click.argument("thesaurus", nargs=-1, required=True)
@click.option("--language", required=True, metavar="CODE", help="The labels' language, such as en or fi.")
@click.option(
    "--against", multiple=True, metavar="OLD", help="Also list the changes since this release. Repeatable."
)
@click.option(
    "--all", "show_all", is_flag=True, help=f"List every case, not only the first {_SHOWN} of a kind."
)
@click.option("--strict", is_flag=True, help="Exit with status 1 if there is any problem.")
@thesaurus_options
@config_option
def check_command(
    thesaurus: tuple[str, ...],
    language: str,
    against: tuple[str, ...],
    show_all: bool,
    strict: bool,
    thesaurus_options: ThesaurusOptions,
) -> None:
    """Report what a thesaurus holds, and what is wrong with it.

    THESAURUS is SKOS (Turtle, RDF/XML, N-Triples, JSON-LD), MeSH descriptor XML, or a TSV or CSV table.
    Several files, or a folder, are read as one thesaurus.
    """
    from bnspark.thesaurus import report
    from bnspark.thesaurus.changes import changes
    from bnspark.thesaurus.read import read_in_full

    reading = read_in_full(thesaurus, language, thesaurus_options)
    old = read_in_full(against, language, replace(thesaurus_options, thesaurus_files=())) if against else None

    contents = report.contents(reading, language)
    width = max(map(len, contents))
    for name, value in contents.items():
        click.echo(f"{name:<{width}}  {value}")
    _print([report.groups(reading.thesaurus)], show_all)
    problems = report.problems(reading, language)
    _heading("Problems" if problems else "No problems: no cycles, dangling links or ambiguous labels.")
    _print(problems, show_all)
    if old:
        found = changes(old, reading, language)
        _heading(f"{'Changes' if found else 'No changes'} since {', '.join(against)}")
        _print(found, show_all)
    if strict and problems:
        raise BnsparkError("The thesaurus has problems, and --strict was given.")


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _print(findings: list["Finding"], show_all: bool) -> None:
    for finding in findings:
        if finding.count:
            click.echo(f"\n{finding.title}: {finding.count:,}")
            cases = list(islice(finding.cases, None if show_all else _SHOWN))
            for case in cases:
                click.echo("  " + _printable(case))
            if cases and finding.count > len(cases):
                click.echo(f"  and {finding.count - len(cases):,} more (--all lists them)")


def _printable(text: str) -> str:
    """A file's control characters must not reach the terminal."""
    return text.translate({code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))})
