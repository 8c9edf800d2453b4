"""Small thesauri written on the spot, and their content in a form that is easy to compare."""

from bnspark.thesaurus.read import read_in_full

EX = "http://example.org/"
PREFIXES = f"""@prefix : <{EX}> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix dct: <http://purl.org/dc/terms/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""


def write(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def concepts(names):
    return "".join(f':{name} a skos:Concept ; skos:prefLabel "{name.upper()}"@en .\n' for name in names)


def read_turtle(folder, body, language="en"):
    return read_in_full(write(folder, "thesaurus.ttl", PREFIXES + body), language)


def names(thesaurus):
    return [uri.removeprefix(EX) for uri in thesaurus.concepts["uri"].to_pylist()]


def links(thesaurus, table="broader"):
    short = names(thesaurus)
    return [(short[row["concept"]], short[row["other"]]) for row in getattr(thesaurus, table).to_pylist()]


def named(thesaurus, table):
    short = names(thesaurus)
    rows = getattr(thesaurus, table).to_pylist()
    return [(row["uri"].removeprefix(EX), short[row["concept"]]) for row in rows]


def labels(thesaurus):
    short = names(thesaurus)
    return [(short[r["concept"]], r["text"], r["language"], r["kind"]) for r in thesaurus.labels.to_pylist()]
