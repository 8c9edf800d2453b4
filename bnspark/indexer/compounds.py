"""Find the labels' words inside longer words: "Bibliothek" in "Bibliothekswesen"."""

import numpy as np
import pyarrow as pa

from bnspark.arrays import string_buffers
from bnspark.hashing import bytes_key, find
from bnspark.jit import kernel, leaf

_MIN_LETTERS = 4  # shorter words turn up inside others by chance
FIRST, MIDDLE, LAST = range(3)


def split_compounds(terms: pa.Array, term_table: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """For each term, the longest usable label terms at its start, middle and end, or -1."""
    return _split(*string_buffers(terms), term_table, usable)


@leaf
def _known(data: np.ndarray, start: int, end: int, table: np.ndarray, usable: np.ndarray) -> int:
    term = find(table, bytes_key(data, start, end))
    return term if term >= 0 and usable[term] else -1


@kernel
def _split(offsets: np.ndarray, data: np.ndarray, table: np.ndarray, usable: np.ndarray) -> np.ndarray:
    parts = np.full((len(offsets) - 1, 3), -1, np.int32)
    at = np.empty(len(data) + 1, np.int64)  # where each letter of the current term starts
    for term in range(len(parts)):
        letters = 0
        for byte in range(offsets[term], offsets[term + 1]):
            at[letters] = byte
            letters += data[byte] & 0xC0 != 0x80 and not 48 <= data[byte] <= 57
        at[0], at[letters] = offsets[term], offsets[term + 1]
        first_end, last_start = 0, letters
        for end in range(letters - 1, _MIN_LETTERS - 1, -1):
            parts[term, FIRST] = _known(data, at[0], at[end], table, usable)
            if parts[term, FIRST] >= 0:
                first_end = end
                break
        for start in range(3, letters - _MIN_LETTERS + 1):
            parts[term, LAST] = _known(data, at[start], at[letters], table, usable)
            if parts[term, LAST] >= 0:
                last_start = start
                break
        # A stem or a linking letter may leave a gap after the first part.
        for size in range(last_start - first_end if first_end else 0, _MIN_LETTERS - 1, -1):
            for start in range(first_end, min(first_end + 3, last_start - size + 1)):
                if parts[term, MIDDLE] < 0 and start + size < letters:
                    parts[term, MIDDLE] = _known(data, at[start], at[start + size], table, usable)
    return parts
