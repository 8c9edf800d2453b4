"""What token Parquet records about itself, in the metadata of each file's schema."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

import pyarrow as pa

from bnspark import __version__
from bnspark.errors import BnsparkError, refuse_newer_format

if TYPE_CHECKING:
    from bnspark.text.analyzer import Analyzer

FORMAT_VERSION = 1
KEY = b"bnspark.tokens"
TOKENS = pa.field(
    "tokens",
    pa.list_(pa.struct({"term": pa.string(), "flags": pa.int16(), "start": pa.int32(), "end": pa.int32()})),
)


def token_metadata(analyzer: "Analyzer", roles: Iterable[str]) -> dict[bytes, str]:
    """`roles` are the columns that the corpus really had: without "id", the ids are positions."""
    facts = {
        "format_version": FORMAT_VERSION,
        "written_by": f"bnspark {__version__}",
        "analyzer": analyzer.settings(),
        "columns": sorted(roles),
    }
    return {KEY: json.dumps(facts, ensure_ascii=False)}


def stored_roles(schema: pa.Schema, analyzer: "Analyzer | None", location: str) -> frozenset[str] | None:
    """The columns that a token file's corpus had, if its version and analyzer pass. None for other files."""
    if KEY not in (schema.metadata or {}) or "tokens" not in schema.names:
        return None
    try:
        facts = json.loads(schema.metadata[KEY])
        refuse_newer_format(location, "token", facts["format_version"], facts["written_by"], FORMAT_VERSION)
        ours = analyzer.settings() if analyzer else {}
        theirs, roles = facts["analyzer"], frozenset(facts["columns"])
        differences = [
            "other stop words" if key == "stop_words" else f"{key} {theirs[key]} instead of {value}"
            for key, value in ours.items()
            if theirs[key] != value
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise BnsparkError(
            f"{location} is a damaged token file ({error}). Tokenize the corpus again."
        ) from error
    if analyzer and differences:
        raise BnsparkError(
            f"{location} was tokenized with another analyzer: {', '.join(differences)}. Give the original "
            f"corpus, or tokenize it again with --language {analyzer.language}{' --html' * analyzer.html}."
        )
    return roles
