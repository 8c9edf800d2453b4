"""Read one thesaurus from its files."""

import os
from collections.abc import Sequence

import pyoxigraph

from bnspark.store.files import resolve
from bnspark.thesaurus.assemble import assemble
from bnspark.thesaurus.model import Thesaurus, without_brackets
from bnspark.thesaurus.skos import BASE, SkosGraph
from bnspark.thesaurus.statements import Says, Statements

Location = str | os.PathLike[str]


def read_thesaurus(paths: Location | Sequence[Location], language: str | None = None) -> Thesaurus:
    statements = Statements()
    graph = SkosGraph(statements)
    for location in [paths] if isinstance(paths, str | os.PathLike) else paths:
        store, path = resolve(location)
        with store.open_input_stream(path) as stream:
            if ".tsv" in path:
                for line in stream.read().decode("utf-8-sig").splitlines():
                    uri, label, notation = [*line.split("\t"), "", ""][:3]
                    uri = without_brackets(uri)
                    statements.add(Says.CONCEPT if label else Says.DEPRECATED, uri)
                    statements.add(Says.PREFERRED, uri, label, language or "")
                    statements.add(Says.NOTATION, uri, notation)
            else:
                graph.add(pyoxigraph.parse(stream.read(), pyoxigraph.RdfFormat.TURTLE, base_iri=BASE))
    graph.conclude()
    thesaurus = assemble(statements).thesaurus
    if language:
        thesaurus.require_language(language)
    return thesaurus
