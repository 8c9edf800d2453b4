"""Make XML safe to hand to a parser: entities are short texts, and never another file or an address."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any
from xml.parsers import expat

from bnspark.errors import BnsparkError
from bnspark.thesaurus.sources import Source

MAX_DEPTH = 256
MAX_ENTITY = 2_000  # characters
_MAX_PROLOG = 1 << 20
_REFERENCE = re.compile(r"&([^#;\s]+);")


def syntax_error(source: Source, line: int, code: int) -> BnsparkError:
    reason = expat.ErrorString(code) or "unknown error"
    if reason in (expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN):
        reason = "the file ends too early. Copy or download it again"
    if reason == expat.errors.XML_ERROR_INVALID_TOKEN:
        reason = "a character is out of place. If the file is not UTF-8, name its encoding with --encoding"
    return BnsparkError(f"{source}, line {line}: this is not well-formed XML: {reason}.")


class _RootReached(Exception):
    """Carries the root element's name, its place in bytes, and its line."""


def open_xml(source: Source) -> tuple[str, Iterator[bytes]]:
    """The root element's name, and the document under a prolog of our own, on the same lines as before.

    The RDF parser takes only UTF-8 and double-quoted entities, and would expand them without a limit.
    """
    parser = expat.ParserCreate("utf-8")
    entities: dict[str, str] = {}

    def declare(name: str, is_parameter: bool, value: str | None, *_: Any) -> None:
        where = f"{source}, line {parser.CurrentLineNumber}: the XML entity {name!r}"
        if value is None or is_parameter:
            raise BnsparkError(f"{where} may stand for another file, and none is ever opened. Write it out.")
        if len(value) <= MAX_ENTITY:
            value = _REFERENCE.sub(lambda reference: entities.get(reference[1], reference[0]), value)
        if len(value) > MAX_ENTITY or "<" in value:
            raise BnsparkError(f"{where} is past the limit of {MAX_ENTITY:,} characters without markup.")
        entities[name] = value.replace('"', "&quot;").replace(">", "&gt;").replace("\n", " ")

    def start(name: str, _: object) -> None:
        raise _RootReached(name, parser.CurrentByteIndex, parser.CurrentLineNumber)

    parser.EntityDeclHandler, parser.StartElementHandler = declare, start
    blocks, head = source.blocks(), b""
    while len(head) < _MAX_PROLOG and (block := next(blocks, b"")):
        head += block
    # Exports often have a blank line above the XML declaration, which XML forbids.
    head = re.sub(rb"^\s*<\?xml\s[^>]*>", lambda found: re.sub(rb"[^\n]", b"", found[0]), head, count=1)
    try:
        parser.Parse(head, True)
    except expat.ExpatError as error:
        raise syntax_error(source, error.lineno, error.code) from error
    except _RootReached as reached:
        root, offset, line = reached.args
    declared = "".join(f'<!ENTITY {name} "{value}">' for name, value in entities.items())
    prolog = (f"<!DOCTYPE {root} [{declared}]>" if declared else "") + "\n" * (line - 1)
    return root, chain([prolog.encode() + head[offset:]], blocks)


def well_formed(blocks: Iterable[bytes], source: Source) -> Iterator[bytes]:
    """Passes the blocks on. The RDF parser names no lines, and takes a truncated file for a whole one."""
    parser = expat.ParserCreate("utf-8")
    parser.ordered_attributes = True  # a list is cheaper to make than a dict
    open_elements: list[None] = []

    def start(name: str, attributes: object) -> None:
        open_elements.append(None)
        if len(open_elements) > MAX_DEPTH:
            raise BnsparkError(
                f"{source}, line {parser.CurrentLineNumber}: elements nest past the limit of {MAX_DEPTH}."
            )

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: open_elements.pop()
    try:
        for block in blocks:
            parser.Parse(block)
            yield block
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise syntax_error(source, error.lineno, error.code) from error
