"""`suggest`: one text, in this process."""

import os
import re
import sys
from dataclasses import asdict
from typing import Any

import click

from bnspark.cli.corpus_options import encoding_option
from bnspark.cli.options import config_option, suggest_options
from bnspark.errors import BnsparkError
from bnspark.indexer.options import SuggestOptions


@click.command("suggest")
@click.argument("model")
@click.argument("text", required=False)
@suggest_options
@encoding_option
@config_option
def suggest_command(
    model: str, text: str | None, suggest_options: SuggestOptions, encoding: str | None
) -> None:
    """Suggest subjects for TEXT, or for standard input. Needs no Java.

    Prints a table on a terminal, and Annif's TSV when piped.
    """
    from bnspark.indexer.model import Indexer

    indexer = Indexer.load(model)
    language = indexer.analyzer.language
    if text is None or text == "-":
        text = _decoded(sys.stdin.buffer.read(), "Standard input", encoding, language)
    elif re.search("[\udc80-\udcff]", text):  # Python's stand-ins for bytes that the locale cannot decode
        text = _decoded(os.fsencode(text), "TEXT", encoding, language)
    (results,) = indexer.suggest([text], **asdict(suggest_options))
    if sys.stdout.isatty():
        print_suggestions(results)
    else:
        for result in results:
            click.echo(_tsv_line(result))


def _decoded(data: bytes, source: str, encoding: str | None, language: str) -> str:
    from bnspark.store.decoding import SAMPLE_BYTES, encoding_of, undecodable

    codec = encoding_of(data[:SAMPLE_BYTES], source, encoding, language)
    try:
        return data.decode(codec).removeprefix("\ufeff")
    except UnicodeError as error:
        raise BnsparkError(f"{source}: {undecodable(codec)}.") from error


def _tsv_line(result: dict[str, Any]) -> str:
    cells = [f"<{result['uri']}>", result["label"], result["notation"], f"{result['score']:.4f}"]
    if "explanation" in result:
        cells.append("; ".join(reason_lines(result["explanation"])))
    return "\t".join(" ".join(cell.split()) for cell in cells if cell is not None)


def _quoted(passages: list[dict[str, Any]]) -> str:
    words = dict.fromkeys(" ".join(passage["words"].split()) for passage in passages)
    return ", ".join(f'"{phrase}"' for phrase in words)


def reason_lines(explanation: dict[str, Any]) -> list[str]:
    lines = []
    if explanation["label"] is not None:
        how = "part of label" if explanation["partial"] else "label"
        lines.append(f'{how} "{explanation["label"]}" in {_quoted(explanation["matches"])}')
    if neighbours := explanation["neighbours"]:
        lines.append(
            "supported by " + ", ".join(f"{other['label']} ({other['relation']})" for other in neighbours)
        )
    if explanation["terms"]:
        lines.append(f"learned from {_quoted(explanation['terms'])}")
    return lines


def print_suggestions(results: list[dict[str, Any]], title: str | None = None) -> None:
    from rich.console import Console
    from rich.table import Table

    # Labels and words are the user's text, never markup.
    console = Console(markup=False, emoji=False, highlight=False)
    if title:
        console.print(title, style="bold")
    if not results:
        console.print("No suggestions.")
        return
    explained = "explanation" in results[0]
    table = Table(box=None, header_style="dim")
    for heading in ("Score", "Subject", "Why" if explained else "URI"):
        table.add_column(heading, overflow="fold")
    for result in results:
        subject = " ".join(filter(None, (result["notation"], result["label"])))
        last = "\n".join(reason_lines(result["explanation"])) if explained else result["uri"]
        table.add_row(f"{result['score']:.2f}", f"{subject}\n{result['uri']}" if explained else subject, last)
    console.print(table)
