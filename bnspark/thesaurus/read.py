"""Read one thesaurus from its files, whatever their forms."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace

from bnspark.errors import BnsparkError
from bnspark.thesaurus import mesh
from bnspark.thesaurus.assemble import Reading, assemble
from bnspark.thesaurus.model import Thesaurus
from bnspark.thesaurus.options import ThesaurusOptions
from bnspark.thesaurus.rdf import read_rdf
from bnspark.thesaurus.safe_xml import open_xml
from bnspark.thesaurus.skos import SkosGraph
from bnspark.thesaurus.sources import Source, find_sources
from bnspark.thesaurus.statements import Statements
from bnspark.thesaurus.tables import TableReader

Location = str | os.PathLike[str]

_log = logging.getLogger(__name__)


def read_thesaurus(
    paths: Location | Sequence[Location], language: str | None = None, options: ThesaurusOptions | None = None
) -> Thesaurus:
    """`language` must be among the labels', and is given to those of a table that states none."""
    reading = read_in_full(paths, language, options)
    if omissions := reading.omissions():
        _log.warning("Left out of the thesaurus: %s. `bnspark check` lists them.", "; ".join(omissions))
    return reading.thesaurus


def read_in_full(
    paths: Location | Sequence[Location], language: str | None = None, options: ThesaurusOptions | None = None
) -> Reading:
    """The thesaurus, and what is wrong with its files."""
    options = options or ThesaurusOptions()
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    locations = [os.fspath(path) for path in (*given, *options.thesaurus_files)]
    statements = Statements()
    graph = SkosGraph(statements)
    tables = TableReader(statements, language or "", options.thesaurus_delimiter)
    try:
        sources = [
            source for location in locations for source in find_sources(location, options.thesaurus_encoding)
        ]
        _read(sources, statements, graph, tables)
    except BnsparkError as error:
        # The plumbing is shared with corpora, and names their options.
        message = str(error).replace("--encoding", "--thesaurus-encoding")
        raise type(error)(message.replace("--delimiter", "--thesaurus-delimiter")) from error
    reading = replace(assemble(statements), unread_columns=tables.unread_columns)
    names = ", ".join(locations)
    if not len(reading.thesaurus):
        raise BnsparkError(f"{names}: no concepts were found. {_why_none(reading, graph, sources)}")
    try:
        if language:
            reading.thesaurus.require_language(language)
    except BnsparkError as error:
        raise BnsparkError(f"{names}: {error}") from error
    return reading


def _read(sources: list[Source], statements: Statements, graph: SkosGraph, tables: TableReader) -> None:
    descriptors, rdf = [], []
    for source in sources:
        if source.form == "table":
            tables.read(source)
        elif source.form == "xml" and _is_mesh(source):
            descriptors.append(source)
        else:
            rdf.append(source)
    mesh.read_mesh(descriptors, statements)
    for source in rdf:
        read_rdf(source, graph)
    if graph.learn_subproperties():
        for source in rdf:
            read_rdf(source, graph)
    graph.conclude()
    tables.conclude()


def _is_mesh(source: Source) -> bool:
    root = open_xml(source)[0]
    if root != mesh.ROOT and ":" not in root and root not in ("RDF", "Concept", "ConceptScheme"):
        raise BnsparkError(
            f"{source} is XML with the root element <{root}>. "
            f"A thesaurus in XML is RDF/XML (<rdf:RDF>) or MeSH descriptors (<{mesh.ROOT}>)."
        )
    return root == mesh.ROOT


def _why_none(reading: Reading, graph: SkosGraph, sources: list[Source]) -> str:
    if len(reading.deprecated):
        return f"All {len(reading.deprecated):,} entries are deprecated (in a table: have no label)."
    if reading.nameless:
        return "Its concepts have no URIs."
    if all(source.form == "table" for source in sources):
        return "There are no rows below the header."
    found = f" It describes only: {', '.join(types[:5])}." if (types := graph.types()) else ""
    return f"A thesaurus in RDF has resources of the type skos:Concept.{found}"
