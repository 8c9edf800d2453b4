"""A thesaurus as a few Arrow tables. A concept's number is its row, and rows are in URI order."""

from dataclasses import dataclass

import pyarrow as pa

PREFERRED, ALTERNATIVE, HIDDEN = 0, 1, 2

CONCEPTS = pa.schema([("uri", pa.string()), ("notation", pa.string())])
# language is the tag's first part in lower case ("en" for en-GB), or "" for an untagged label.
LABELS = pa.schema(
    [("concept", pa.int32()), ("text", pa.string()), ("language", pa.string()), ("kind", pa.int8())]
)
LINKS = pa.schema([("concept", pa.int32()), ("other", pa.int32())])
NAMED = pa.schema([("uri", pa.string()), ("concept", pa.int32())])


@dataclass(frozen=True)
class Thesaurus:
    """Every table is sorted and free of repeats, so equal thesauri are equal byte for byte."""

    concepts: pa.Table  # CONCEPTS: those that may be suggested, so none is deprecated
    labels: pa.Table  # LABELS, in every language
    broader: pa.Table  # LINKS from a concept to a broader one, with no cycle
    related: pa.Table  # LINKS, in both directions
    groups: pa.Table  # NAMED: a scheme or collection, and each concept in it
    replaced: pa.Table  # NAMED: a deprecated URI, and each concept that replaces it
