"""64-bit keys that are the same on every machine, and a flat table from keys to numbers.

Models store these keys, so a change to any constant here needs a new model format.
"""

import numpy as np
import pyarrow as pa

from bnspark.arrays import string_buffers
from bnspark.jit import kernel, leaf

_VALUE_BITS = np.uint64(26)
_VALUE_MASK = np.uint64((1 << 26) - 1)
MAX_KEYS = (1 << 26) - 2


@leaf
def mix(key: np.uint64) -> np.uint64:
    """Spread every bit of the key over all 64 (the SplitMix64 finaliser)."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@leaf
def chain(first: np.uint64, second: np.uint64) -> np.uint64:
    """The key of two keys in this order."""
    return mix(first * np.uint64(0x9E3779B97F4A7C15) + second + np.uint64(1))


@leaf
def bytes_key(data: np.ndarray, start: int, end: int) -> np.uint64:
    key = np.uint64(0xCBF29CE484222325)
    for i in range(start, end):
        key = (key ^ np.uint64(data[i])) * np.uint64(0x100000001B3)
    return mix(key)


@kernel
def _string_keys(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    keys = np.empty(len(offsets) - 1, np.uint64)
    for i in range(len(keys)):
        keys[i] = bytes_key(data, offsets[i], offsets[i + 1])
    return keys


def string_keys(strings: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return _string_keys(*string_buffers(strings))


@kernel
def sequence_keys(offsets: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """One key for each run keys[offsets[i]:offsets[i + 1]], in its order."""
    result = np.zeros(len(offsets) - 1, np.uint64)
    for i in range(len(result)):
        for j in range(offsets[i], offsets[i + 1]):
            result[i] = chain(result[i], keys[j])
    return result


@leaf
def _slot(table: np.ndarray, key: np.uint64) -> np.uint64:
    # A slot packs the key's upper 38 bits with its number, so a look-up is one cache miss.
    mask = np.uint64(len(table) - 1)
    slot = key & mask
    while table[slot] and (table[slot] ^ key) >> _VALUE_BITS:
        slot = (slot + np.uint64(1)) & mask
    return slot


@leaf
def find(table: np.ndarray, key: np.uint64) -> int:
    """The number stored for the key, or -1."""
    return int(np.int64(table[_slot(table, key)] & _VALUE_MASK)) - 1


@leaf
def store(table: np.ndarray, key: np.uint64, number: int) -> None:
    table[_slot(table, key)] = (key & ~_VALUE_MASK) | np.uint64(number + 1)


@kernel
def store_all(table: np.ndarray, keys: np.ndarray, first: int) -> None:
    for i in range(len(keys)):
        store(table, keys[i], first + i)


@kernel
def find_all(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    numbers = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        numbers[i] = find(table, keys[i])
    return numbers


@kernel
def _store_distinct(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    distinct, count = np.empty(len(keys), np.uint64), 0
    for key in keys:
        if find(table, key) < 0:
            store(table, key, count)
            distinct[count], count = key, count + 1
    return distinct[:count].copy()


def distinct_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A table that numbers the distinct keys, and those keys in the order of their numbers."""
    table = empty_table(min(len(keys), MAX_KEYS))
    return table, _store_distinct(table, keys)


def empty_table(capacity: int) -> np.ndarray:
    if capacity > MAX_KEYS:
        raise OverflowError(f"a key table holds at most {MAX_KEYS} keys")
    return np.zeros(1 << (2 * capacity + 15).bit_length(), np.uint64)


def key_table(keys: np.ndarray) -> np.ndarray:
    """A table in which `find` gives the position of each of these distinct keys."""
    table = empty_table(len(keys))
    store_all(table, np.array(keys, np.uint64), 0)
    return table


def draws_of(keys: np.ndarray) -> np.ndarray:
    """A number from 0 up to 1 for each content key. A sample at some rate takes those below the rate."""
    return (keys >> np.uint64(11)) / 2.0**53
