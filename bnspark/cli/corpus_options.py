"""The options of every command that reads a corpus."""

from collections.abc import Callable
from typing import Any

import click

from bnspark.cli.options import bundled
from bnspark.corpus.formats import FORMATS
from bnspark.corpus.options import CorpusOptions


def _column_option(role: str, default: str) -> Callable[..., Any]:
    return click.option(
        f"--{role}-column", metavar="NAME", help=f"Column of the {role}.  [default: {default}]"
    )


def _marc_option(name: str, help: str) -> Callable[..., Any]:
    default = getattr(CorpusOptions, f"marc_{name}")
    return click.option(f"--marc-{name}", metavar="FIELDS", default=default, help=help)


encoding_option = click.option(
    "--encoding", metavar="NAME", help="Encoding of text files, such as cp1252.  [default: detected]"
)
delimiter_option = click.option(
    "--delimiter", metavar="CHAR", help="Delimiter of CSV files, or the word tab.  [default: detected]"
)

corpus_options = bundled(
    "corpus_options",
    CorpusOptions,
    _column_option("id", "id or document_id"),
    click.option(
        "--text-column",
        "text_columns",
        metavar="NAME",
        multiple=True,
        help="Column of the text. Repeat it to join several.  [default: text]",
    ),
    _column_option("subjects", "subjects or subject_uris"),
    _column_option("label", "label"),
    _column_option("language", "language"),
    click.option(
        "--subject-separator",
        metavar="TEXT",
        help="What stands between subjects in a cell.  [default: ; or |]",
    ),
    click.option(
        "--input-format", type=click.Choice(list(FORMATS)), help="Format of the corpus.  [default: by suffix]"
    ),
    encoding_option,
    delimiter_option,
    _marc_option("text", "MARC fields and subfields of the text."),
    _marc_option("subjects", "MARC fields of the subjects."),
    _marc_option("label", "MARC field of the category, such as 084a."),
    click.option("--marc-source", metavar="CODE", help="Read only MARC subjects whose $2 is this code."),
)
