"""The token stream of a batch of documents."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from bnspark.arrays import list_array, list_parts, numbers, rows_of, struct_array
from bnspark.hashing import sequence_keys, string_keys
from bnspark.text.words import STOP


@dataclass(frozen=True)
class Tokens:
    """Every word in order, stop words too. Document i has tokens offsets[i] to offsets[i + 1]."""

    text: pa.Array  # per document, without markup
    offsets: np.ndarray  # int64
    term: np.ndarray  # int32 per token: a position in `terms`, which means nothing outside this batch
    flags: np.ndarray  # uint8 per token: see `words`
    starts: np.ndarray  # int32 per token: the word as written, in UTF-8 bytes of its document's text
    ends: np.ndarray
    terms: pa.Array  # the batch's distinct stems

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def keys(self) -> np.ndarray:
        """The key of each of `terms`, which is the same in every batch and process."""
        return string_keys(self.terms)

    def content_keys(self) -> np.ndarray:
        """A key for each document, from its terms alone. Learners order and sample documents by it."""
        return sequence_keys(self.offsets, self.keys[self.term])

    def content_words(self) -> tuple[np.ndarray, np.ndarray]:
        """The document and the term of each token that is not a stop word."""
        kept = self.flags & STOP == 0
        return rows_of(self.offsets)[kept], self.term[kept]

    def to_column(self) -> pa.Array:
        fields = {"term": self.terms.take(self.term).cast(pa.string()), "flags": self.flags.astype(np.int16)}
        fields |= {"start": self.starts, "end": self.ends}
        return list_array(self.offsets, struct_array(fields))

    @classmethod
    def from_column(cls, text: pa.Array, column: pa.Array) -> "Tokens":
        offsets, tokens = list_parts(column)
        terms = tokens.field("term").dictionary_encode()
        flags, starts, ends = (tokens.field(name) for name in ("flags", "start", "end"))
        return cls(
            text,
            offsets,
            numbers(terms.indices, np.int32),
            numbers(flags, np.uint8),
            numbers(starts, np.int32),
            numbers(ends, np.int32),
            terms.dictionary,
        )
