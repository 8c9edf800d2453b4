"""The analyzer: a language's settings, applied to whole Arrow batches."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from bnspark.arrays import numbers, string_buffers, whole
from bnspark.errors import UsageError
from bnspark.text.stems import StemCache, has_stemmer, served_by
from bnspark.text.stop_words import stop_words
from bnspark.text.tokens import Tokens
from bnspark.text.words import STOP, character_classes, distinct_words, gather_lines, split_words

_stem_cache = lru_cache(maxsize=4)(StemCache)


@dataclass(frozen=True)
class Analyzer:
    language: str
    html: bool
    stem: bool
    stop_words: tuple[str, ...]
    version: int = 1  # of the splitting and folding rules

    @classmethod
    def for_language(cls, language: str, html: bool = False) -> "Analyzer":
        code = re.fullmatch(r"([a-z]{2})([-_]\w+)*", language.lower())
        if not code:
            raise UsageError(f"The language {language!r} is not an ISO 639-1 code, such as en, de or fi.")
        return cls(code[1], html, has_stemmer(code[1]), stop_words(served_by(code[1])))

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "Analyzer":
        return cls(**{**settings, "stop_words": tuple(settings["stop_words"])})

    def settings(self) -> dict[str, Any]:
        return {**asdict(self), "stop_words": list(self.stop_words)}

    def tokens(self, documents: pa.RecordBatch) -> Tokens:
        """The documents' tokens: the stored ones, if they come from token Parquet."""
        if "tokens" in documents.schema.names:
            return Tokens.from_column(documents["text"], documents["tokens"])
        if not self.html:
            return self.analyze(documents["text"])
        from bnspark.text.markup import strip_markup

        return self.analyze(strip_markup(documents["text"]))

    def analyze(self, texts: pa.Array | pa.ChunkedArray | Sequence[str]) -> Tokens:
        """Tokenize plain text, such as labels."""
        text = (
            whole(texts)
            if isinstance(texts, pa.Array | pa.ChunkedArray)
            else pa.array(texts, pa.large_string())
        )
        text_offsets, data = string_buffers(text)
        offsets, starts, ends, flags = split_words(text_offsets, data, character_classes())
        word, keys, spans = distinct_words(text_offsets, data, offsets, starts, ends, flags)
        stems, stop = _stem_cache(self.language, self.stem, self.stop_words).look_up(
            keys, lambda new: gather_lines(data, spans[new]).tobytes().decode()
        )
        terms = stems.dictionary_encode()
        flags |= (stop.astype(np.uint8) * STOP)[word]
        return Tokens(
            text, offsets, numbers(terms.indices, np.int32)[word], flags, starts, ends, terms.dictionary
        )
