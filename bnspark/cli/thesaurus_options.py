"""The options of every command that reads a thesaurus."""

import click

from bnspark.cli.options import bundled
from bnspark.thesaurus.options import ThesaurusOptions

thesaurus_options = bundled(
    "thesaurus_options",
    ThesaurusOptions,
    click.option(
        "--thesaurus-file",
        "thesaurus_files",
        multiple=True,
        metavar="FILE",
        help="A further file of the same thesaurus. Repeatable.",
    ),
    click.option(
        "--thesaurus-encoding",
        metavar="NAME",
        help="Encoding of the thesaurus, such as cp1252.  [default: detected]",
    ),
    click.option(
        "--thesaurus-delimiter",
        metavar="CHAR",
        help="Delimiter of a thesaurus in a table, or the word tab.  [default: detected]",
    ),
)
