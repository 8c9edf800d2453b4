"""The readable text of HTML pages."""

import pyarrow as pa
from selectolax.lexbor import LexborHTMLParser

_UNREAD = ["script", "style", "template", "svg"]
# These may stand inside a word or a phrase. Any other tag ends a sentence.
_INLINE = ["a", "abbr", "b", "big", "cite", "code", "em", "font", "i", "mark", "small", "span", "strong"]
_INLINE += ["sub", "sup", "tt", "u", "wbr"]


def _readable(page: str) -> str:
    tree = LexborHTMLParser(page)
    tree.strip_tags(_UNREAD)
    tree.unwrap_tags(_INLINE, delete_empty=True)
    tree.merge_text_nodes()
    return tree.root.text(separator="\n\n") if tree.root else ""


def strip_markup(pages: pa.Array) -> pa.Array:
    """Drop tags, comments, scripts and link targets, and decode entities."""
    return pa.array([_readable(page or "") for page in pages.to_pylist()], pa.large_string())
