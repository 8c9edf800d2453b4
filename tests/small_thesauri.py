"""Thesauri written in a line or two."""

import pyarrow as pa

from bnspark.thesaurus.model import ALTERNATIVE, CONCEPTS, LABELS, LINKS, NAMED, PREFERRED, Thesaurus


def thesaurus(labels, broader=(), related=(), language="en"):
    """`labels` maps each URI to its labels, the preferred one first. Links are pairs of URIs."""
    uris = sorted(labels)
    number = {uri: row for row, uri in enumerate(uris)}
    rows = [
        {"concept": number[uri], "text": text, "language": language, "kind": ALTERNATIVE if i else PREFERRED}
        for uri in uris
        for i, text in enumerate([labels[uri]] if isinstance(labels[uri], str) else labels[uri])
    ]

    def links(pairs):
        numbered = sorted((number[one], number[other]) for one, other in pairs)
        return pa.Table.from_pylist([{"concept": one, "other": other} for one, other in numbered], LINKS)

    return Thesaurus(
        pa.Table.from_pylist([{"uri": uri} for uri in uris], CONCEPTS),
        pa.Table.from_pylist(rows, LABELS),
        links(broader),
        links([*related, *((other, one) for one, other in related)]),
        NAMED.empty_table(),
        NAMED.empty_table(),
    )


def scores(indexer, text, **options):
    return {result["uri"]: result["score"] for result in indexer.suggest([text], **options)[0]}
