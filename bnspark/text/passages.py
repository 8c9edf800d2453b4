"""Quote runs of tokens as their documents write them, for explanations."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from bnspark.arrays import offsets_of, string_buffers
from bnspark.jit import kernel
from bnspark.text.tokens import Tokens


@kernel
def _gather(data: np.ndarray, starts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    gathered = np.empty(offsets[-1], np.uint8)
    for i in range(len(starts)):
        for j in range(offsets[i + 1] - offsets[i]):
            gathered[offsets[i] + j] = data[starts[i] + j]
    return gathered


class Passages:
    """A passage is given by its document, and by its first and last token in the batch."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._text_offsets, self._data = string_buffers(tokens.text)

    def words(self, documents: np.ndarray, first: np.ndarray, last: np.ndarray) -> pa.Array:
        starts = self._tokens.starts[first]
        offsets = offsets_of(self._tokens.ends[last] - starts)
        data = _gather(self._data, self._text_offsets[documents] + starts, offsets)
        words = pa.LargeStringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(data))
        return words.cast(pa.string())

    def fields(self, documents: np.ndarray, spans: np.ndarray) -> dict[str, pa.Array | np.ndarray]:
        """The words, and their places in the characters of the document's text."""
        (first, last), origins = spans.T, self._text_offsets[documents]
        zero = self._characters(origins)
        return {
            "words": self.words(documents, first, last),
            "start": self._characters(origins + self._tokens.starts[first]) - zero,
            "end": self._characters(origins + self._tokens.ends[last]) - zero,
        }

    @cached_property
    def _continuations(self) -> np.ndarray:
        return np.flatnonzero(self._data & 0xC0 == 0x80)

    def _characters(self, places: np.ndarray) -> np.ndarray:
        return (places - np.searchsorted(self._continuations, places)).astype(np.int32)
