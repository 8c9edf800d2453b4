"""One number for all that decides a record's subjects, so that an unchanged record need not be scored."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from bnspark.hashing import chain
from bnspark.jit import kernel


@kernel
def _absorb(keys: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> None:
    """Fold each string into its key. Four words at a time keep the processor's multipliers busy."""
    for row in range(len(keys)):
        start, end = offsets[row], offsets[row + 1]
        words = data[start : end - (end - start) % 8].view(np.uint64)
        key = chain(keys[row], np.uint64(end - start))
        blocks = len(words) - len(words) % 4
        if blocks:
            a = b = c = d = key
            for i in range(0, blocks, 4):
                a, b = chain(a, words[i]), chain(b, words[i + 1])
                c, d = chain(c, words[i + 2]), chain(d, words[i + 3])
            key = chain(chain(chain(a, b), c), d)
        for i in range(blocks, len(words)):
            key = chain(key, words[i])
        rest = np.uint64(0)
        for i in range(start + 8 * len(words), end):
            rest = rest << np.uint64(8) | np.uint64(data[i])
        keys[row] = chain(key, rest)


def row_hashes(*columns: pa.Array, seed: int = 0) -> np.ndarray:
    """A 64-bit hash of each row's strings. A null is empty. Archives store these, so they never change."""
    keys = np.full(len(columns[0]), seed, np.uint64)
    for column in columns:
        strings = column.cast(pa.large_string())
        _, offsets, data = (strings.fill_null("") if strings.null_count else strings).buffers()
        # Views and no copies, which would cost more than the hashing. Read-only, so numba compiles once.
        offsets, data = (memoryview(buffer or b"").toreadonly() for buffer in (offsets, data))
        start = 0 if strings.null_count else strings.offset
        _absorb(keys, np.frombuffer(offsets, np.int64)[start:], np.frombuffer(data, np.uint8))
    return keys.view(np.int64)


def settings_hash(settings: Mapping[str, Any]) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).digest()[:7])


def content_hashes(documents: pa.RecordBatch, settings: int, html: bool) -> np.ndarray:
    """The settings are part of it, so a record that missed a new model is scored when it is next seen."""
    stripped = html and "tokens" in documents.schema.names  # the same text then means something else
    return row_hashes(documents["id"], documents["text"], documents["language"], seed=settings + stripped)
