"""Stream the triples of an RDF file, and say where it is wrong."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from pyoxigraph import RdfFormat, parse

from bnspark.errors import BnsparkError
from bnspark.thesaurus.safe_xml import MAX_DEPTH, open_xml, well_formed
from bnspark.thesaurus.skos import BASE, SkosGraph
from bnspark.thesaurus.sources import Source

_FORMATS = {
    "turtle": RdfFormat.TURTLE,
    "n-quads": RdfFormat.N_QUADS,
    "trig": RdfFormat.TRIG,
    "xml": RdfFormat.RDF_XML,
    "json-ld": RdfFormat.JSON_LD,
}
_POSITION = re.compile(r"^Parser error (at|between) line [^:]*: ")


class _Reader:
    """Blocks as a file. The parser asks for them as it goes."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._block, self._at = b"", 0
        self._lines = 0

    def read(self, size: int) -> bytes:
        if self._at >= len(self._block):
            self._lines += self._block.count(b"\n")
            self._block, self._at = next(self._blocks, b""), 0
        self._at += size
        return self._block[self._at - size : self._at]

    @property
    def line(self) -> int:
        return self._lines + 1


def read_rdf(source: Source, graph: SkosGraph) -> None:
    try:
        graph.add(_quads(source, _Reader(_blocks(source))))
    except SyntaxError as error:
        raise _syntax_error(source, error) from error
    except MemoryError as error:
        if "buffer" not in str(error):
            raise
        where = f"{source}, line {_line_reached(source)}"
        raise BnsparkError(f"{where}: a text is past the limit of 16 MB, or is never closed.") from error


def _blocks(source: Source) -> Iterator[bytes]:
    if source.form == "xml":
        return well_formed(open_xml(source)[1], source)
    return _shallow_json(source) if source.form == "json-ld" else source.blocks()


def _quads(source: Source, reader: Any) -> Iterable[Any]:
    # Strict JSON-LD drops a concept whose URI has a space without a word, and strict RDF/XML refuses
    # xml:lang="". In Turtle, strictness is what catches a URI that is never closed.
    lenient = source.form in ("xml", "json-ld")
    return parse(reader, _FORMATS[source.form], base_iri=BASE, rename_blank_nodes=True, lenient=lenient)


def _syntax_error(source: Source, error: SyntaxError) -> BnsparkError:
    if "remote context" in error.msg:
        return BnsparkError(
            f"{source}: its JSON-LD @context is another file or an address, and none is ever opened. "
            "Put the context into the file, or use the publisher's Turtle or RDF/XML."
        )
    where = f"line {error.lineno}" if error.lineno else f"at or above line {_line_reached(source)}"
    reason = _POSITION.sub("", error.msg)[:300]
    if "UTF-8" in reason:
        reason += ". If the file has another encoding, name it with --encoding"
    return BnsparkError(f"{source}, {where}: this is not valid {_FORMATS[source.form].name}: {reason}.")


def _line_reached(source: Source) -> int:
    """Parses again, a line at a time, for an error that came without its place."""
    reader = _Reader(line for block in _blocks(source) for line in block.splitlines(keepends=True))
    try:
        deque(_quads(source, reader), maxlen=0)
    except (SyntaxError, MemoryError):
        return reader.line
    return 1


def _shallow_json(source: Source) -> Iterator[bytes]:
    """Passes the blocks on. The JSON-LD parser's time and memory grow with the square of the depth."""
    depth, in_string, escape = 0, 0, b""
    for block in source.blocks():
        text = (escape + block).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if text.endswith(b"\\") else b""
        marks = np.frombuffer(text.translate(_JSON_STEPS, _JSON_OTHERS), np.int8)
        if len(marks):
            quoted = (np.cumsum(marks == 0) + in_string) & 1
            depths = np.cumsum(np.where(quoted, 0, marks)) + depth
            if depths.max() > MAX_DEPTH:
                raise BnsparkError(f"{source}: its JSON nests past the limit of {MAX_DEPTH} levels.")
            depth, in_string = depths[-1], quoted[-1]
        yield block


_JSON_STEPS = bytes.maketrans(b'"[{]}', b"\x00\x01\x01\xff\xff")
_JSON_OTHERS = bytes(set(range(256)) - set(b'"[{]}'))
