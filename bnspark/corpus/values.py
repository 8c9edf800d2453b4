"""Cells as people fill them, turned into the values of DOCUMENTS. Everything works on whole columns."""

import re
from functools import lru_cache, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import list_parts, numbers, offsets_of

URI_START = r"(?:<[A-Za-z][\w+.-]*:|https?://|urn:)"

_CUT = "\x1f"
_TOKEN = r"[\s,]*(?:<([^<>\s]+)>|((?:https?://|urn:)[^\s;|<>\x1f]+)|([^;|\t\r\n\x1f]+)|[;|\x1f])"
_NO_LANGUAGE = {"", "und", "mul", "mis", "zxx", "|||"}


def _is_list(column: pa.Array) -> bool:
    return isinstance(column, pa.ListArray | pa.LargeListArray)


def as_names(column: pa.Array) -> pa.Array:
    """Trimmed strings, with null for a blank."""
    if isinstance(column.type, pa.UuidType):
        column = pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    elif pa.types.is_floating(column.type):
        # pandas turns whole numbers into floats if one is missing, and Arrow would spell them 1.2e+12.
        column = pc.if_else(pc.is_nan(column), None, column)
        integers = column.cast(pa.int64(), safe=False)
        is_whole = pc.equal(integers.cast(column.type, safe=False), column)
        column = pc.if_else(is_whole, integers.cast(pa.string()), column.cast(pa.string()))
    names = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(pc.equal(names, ""), None, names)


def as_text(columns: list[pa.Array]) -> pa.Array:
    """The columns joined as paragraphs, so that no phrase runs from one into the next."""
    gap = pa.scalar("\n\n", pa.large_string())

    def paragraphs(column: pa.Array) -> pa.Array:
        if _is_list(column):
            offsets, values = list_parts(column)
            column = pc.binary_join(pa.LargeListArray.from_arrays(offsets, paragraphs(values)), gap)
        return column.cast(pa.large_string()).fill_null("")

    def join(first: pa.Array, second: pa.Array) -> pa.Array:
        both = pc.and_(pc.not_equal(first, ""), pc.not_equal(second, ""))
        return pc.binary_join_element_wise(first, second, pc.if_else(both, gap, ""))

    return reduce(join, map(paragraphs, columns))


def as_subjects(column: pa.Array, separator: str | None = None) -> pa.Array:
    """Lists of URIs and labels, from lists, Annif's {uri, label} objects or separated strings."""
    lists = column if _is_list(column) else _split(column.cast(pa.string()).fill_null(""), separator)
    offsets, values = list_parts(lists)
    if pa.types.is_struct(values.type):
        fields = [key for key in ("uri", "label") if key in values.type.names]
        values = pc.coalesce(*(as_names(pc.struct_field(values, key)) for key in fields))
    names = pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("")
    bracketed = pc.and_(pc.starts_with(names, "<"), pc.ends_with(names, ">"))
    if bracketed.true_count:
        bare = pc.binary_slice(names.view(pa.binary()), 1, -1).view(pa.string())
        names = pc.if_else(bracketed, bare, names) if bracketed.false_count else bare
    filled = pc.not_equal(names, "")
    if filled.false_count:
        offsets, names = offsets_of(numbers(filled))[offsets], names.filter(filled)
    return pa.ListArray.from_arrays(offsets.astype(np.int32), names, mask=column.is_null())


def _split(cells: pa.Array, separator: str | None) -> pa.Array:
    if separator:
        return pc.split_pattern(cells, separator)
    # Regular expressions cost several times more than reading the file, so the usual cells go without.
    data = (cells.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    if not any(mark in data for mark in (b"://", b"urn:", b"<", b"[", b"\t", b"\r", b"\n", b"\x1f", b",")):
        return pc.split_pattern(pc.replace_substring(cells, "|", ";"), ";")
    words = pc.ascii_split_whitespace(cells)
    if _are_uris(words.flatten(), data):
        return words
    # pandas writes a list into a CSV cell as ['a', 'b'].
    listed = pc.match_substring_regex(cells, r"""(?s)^\[(['"].*['"])?\]$""")
    if listed.true_count:
        items = pc.replace_substring_regex(cells, r"""^\[['"]?|['"],?\s+['"]|",\"|['"]?\]$""", _CUT)
        cells = pc.if_else(listed, items, cells)
    cells = pc.replace_substring_regex(cells, rf",\s*({URI_START})", _CUT + r"\1")
    return pc.split_pattern(pc.replace_substring_regex(cells, _TOKEN, r"\1\2\3" + _CUT), _CUT)


def _are_uris(words: pa.Array, data: bytes) -> bool:
    """Whether the words, whose bytes are `data`, are all bracketed URIs or all bare ones."""
    count = pc.not_equal(words, "").true_count
    if any(mark in data for mark in (b",", b"\x1f", b"\v", b"<>")):
        return False
    if b"<" not in data:
        bare = pc.or_(pc.starts_with(words, "http://"), pc.starts_with(words, "https://"))
        return bare.true_count == count and not any(mark in data for mark in (b";", b"|", b">"))
    brackets = np.count_nonzero(np.frombuffer(data, np.uint8) | 2 == ord(">"))  # "<" or ">"
    bracketed = pc.and_(pc.starts_with(words, "<"), pc.ends_with(words, ">"))
    return bracketed.true_count == count and brackets == 2 * count


def as_languages(column: pa.Array) -> pa.Array:
    coded = column.cast(pa.string()).dictionary_encode()
    return pa.array(map(_language_code, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


@lru_cache(maxsize=1024)
def _language_code(written: str) -> str | None:
    """ISO 639-1 where there is such a code, and otherwise the value in lower case."""
    value = written.strip().lower()
    code = re.split("[-_]", value)[0]
    if code in _NO_LANGUAGE:
        return None
    if len(code) == 2:
        return code
    from iso639 import Lang, is_language

    name = code if len(code) == 3 else value.title()
    return (Lang(name).pt1 if is_language(name) else "") or value
