"""MARCXML that a catalogue can merge by field 001: a 650 for each subject, and an 883 linked to it."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark import __version__
from bnspark.arrays import all_bytes, list_array, list_parts, numbers, ranks_of
from bnspark.errors import UsageError
from bnspark.output.columns import used_entries
from bnspark.output.jsonl import concatenate

MARC_FOOTER = b"</collection>\n"

_HEADER = b'<?xml version="1.0" encoding="UTF-8"?>\n<collection xmlns="http://www.loc.gov/MARC21/slim">\n'
_LEADER = "00000nam a2200000uu 4500"  # Unicode; the level of the record and its rules are unknown
# MARC's Subject Heading and Term Source Codes, by where the thesaurus keeps its concepts.
_SOURCE_CODES = {
    "aims.fao.org/aos/agrovoc/": "agrovoc",
    "d-nb.info/gnd/": "gnd",
    "eurovoc.europa.eu/": "eurovoc",
    "id.loc.gov/authorities/subjects/": "lcsh",
    "id.nlm.nih.gov/mesh/": "mesh",
    "id.worldcat.org/fast/": "fast",
    "yso.fi/onto/yso/": "yso",
    "zbw.eu/stw/": "stw",
}
_UNKNOWN_SOURCE = "local"
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_STEPS = 10_000


def marc_header(schema: pa.Schema) -> bytes:
    if not {"document_id", "results"} <= set(schema.names):
        raise UsageError(
            "MARCXML holds the subjects of documents, and this output is something else. "
            "End the name in .jsonl or .csv, or give a plain name for a folder of Parquet."
        )
    return _HEADER


def _escaped(strings: pa.Array) -> pa.Array:
    strings = strings.cast(pa.large_string()).fill_null("")
    for character, escape in _ESCAPES.items():
        strings = pc.replace_substring(strings, character, escape)
    return pc.replace_substring_regex(strings, _NOT_XML, "\ufffd")


def _distinct(column: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The escaped values that occur, and each row's place among them."""
    encoded = used_entries(column) if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    return _escaped(encoded.dictionary), encoded.indices


def _source_codes(uris: pa.Array, code: str | None) -> pa.Array:
    codes = pa.repeat(_escaped(pa.array([code or _UNKNOWN_SOURCE]))[0], len(uris))
    if not code:
        for place, known in _SOURCE_CODES.items():
            codes = pc.if_else(pc.match_substring(uris, place), pa.scalar(known, pa.large_string()), codes)
    return codes


@cache
def _confidences() -> pa.Array:
    """From 0 to 1 in plain decimals: MARC has no exponents."""
    return pa.array([f"{step / _STEPS:.4f}" for step in range(_STEPS + 1)], pa.large_string())


def _subfield(code: str, *value: str | pa.Array) -> tuple[str | pa.Array, ...]:
    return (f'<subfield code="{code}">', *value, "</subfield>")


def marc_records(rows: pa.RecordBatch, code: str | None = None) -> pa.Buffer:
    """`code` is the $2 of every subject. Without it, each URI says which thesaurus it is from."""
    offsets, results = list_parts(rows["results"])
    uris, uri_places = _distinct(results.field("uri"))
    labels, label_places = _distinct(results.field("label"))
    steps = np.rint(np.clip(numbers(results.field("score"), np.float64), 0, 1) * _STEPS).astype(np.int32)
    ranks = ranks_of(offsets) + 1
    # $8 ties an 883 to its 650, and "p" says that the tie is one of provenance.
    link = _subfield("8", pa.array(ranks).cast(pa.large_string()), "\\p")
    identity = concatenate(*_subfield("0", uris), *_subfield("2", _source_codes(uris, code)))

    def per_record(start: str, *subfields: str | pa.Array) -> pa.Array:
        fields = concatenate(f"  <datafield {start}>", *link, *subfields, "</datafield>\n")
        return pc.binary_join(list_array(offsets, fields), pa.scalar("", pa.large_string()))

    subjects = per_record(
        'tag="650" ind1=" " ind2="7"',
        *_subfield("a", labels.take(label_places).fill_null("")),
        identity.take(uri_places),
    )
    provenance = per_record(
        'tag="883" ind1="0" ind2=" "',
        *_subfield("a", f"bnspark {__version__}"),
        *_subfield("c", _confidences().take(steps)),
    )
    start = f'<record>\n  <leader>{_LEADER}</leader>\n  <controlfield tag="001">'
    ids = _escaped(rows["document_id"])
    return all_bytes(concatenate(start, ids, "</controlfield>\n", subjects, provenance, "</record>\n"))
