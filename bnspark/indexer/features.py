"""Documents as sparse rows of features: words, and for the learned methods pairs and parts of compounds."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bnspark.arrays import rows_of
from bnspark.hashing import chain, find
from bnspark.jit import kernel
from bnspark.matrices import with_values
from bnspark.text.tokens import Tokens
from bnspark.text.words import SENTENCE, STOP

# Titles come first, so about this many opening words count up to twice.
_LEAD_WORDS = 12
_PART_WEIGHT = _PAIR_WEIGHT = 0.5
_PAIR_BIT = np.uint64(1 << 25)


class Occurrences(NamedTuple):
    """Each occurrence of a feature. Document i has offsets[i] to offsets[i + 1]."""

    offsets: np.ndarray
    keys: np.ndarray
    weights: np.ndarray
    tokens: np.ndarray  # [occurrences, 2]: its first and last token


class Rows(NamedTuple):
    counts: csr_array  # documents by features: the summed weights of their occurrences
    origins: np.ndarray  # for each entry, its first occurrence


def is_pair(keys: np.ndarray) -> np.ndarray:
    return keys & _PAIR_BIT != 0


def word_features(term_keys: np.ndarray) -> np.ndarray:
    """A word's feature key is its term's key, but for the bit that marks pairs."""
    return term_keys & ~_PAIR_BIT


def word_occurrences(tokens: Tokens, skipped: int = STOP) -> Occurrences:
    """The paper's features: every word without these flags, each counting once."""
    kept = tokens.flags & skipped == 0
    places = np.flatnonzero(kept).astype(np.int32)
    keys = word_features(tokens.keys)[tokens.term[places]]
    offsets = np.searchsorted(places, tokens.offsets)
    return Occurrences(offsets, keys, np.ones(len(keys), np.float32), np.stack([places, places], axis=1))


def rich_occurrences(tokens: Tokens, parts: np.ndarray | None = None) -> Occurrences:
    """Words, pairs of neighbours and parts of compounds. `parts` has each term's parts' keys, or 0."""
    keys = word_features(tokens.keys)
    if parts is None:
        parts = np.zeros((len(keys), 0), np.uint64)
    return Occurrences(
        *_rich_occurrences(tokens.offsets, tokens.term, tokens.flags, keys, word_features(parts))
    )


@kernel
def _rich_occurrences(
    token_offsets: np.ndarray, terms: np.ndarray, flags: np.ndarray, term_keys: np.ndarray, parts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    room = len(terms) * (2 + parts.shape[1])
    keys, weights, tokens = (
        np.empty(room, np.uint64),
        np.empty(room, np.float32),
        np.empty((room, 2), np.int32),
    )
    offsets, n = np.zeros(len(token_offsets), np.int64), 0
    for document in range(len(offsets) - 1):
        previous, position = -1, 0
        for token in range(token_offsets[document], token_offsets[document + 1]):
            if flags[token] & SENTENCE:
                previous = -1
            if flags[token] & STOP:
                continue
            key, weight = term_keys[terms[token]], 1 + 1 / (1 + (position / _LEAD_WORDS) ** 4)
            keys[n], weights[n], tokens[n, 0], tokens[n, 1], n = key, weight, token, token, n + 1
            if previous >= 0:
                keys[n] = chain(term_keys[terms[previous]], key) | _PAIR_BIT
                weights[n], tokens[n, 0], tokens[n, 1], n = weight * _PAIR_WEIGHT, previous, token, n + 1
            for part in range(parts.shape[1]):
                if parts[terms[token], part]:
                    keys[n], weights[n] = parts[terms[token], part], weight * _PART_WEIGHT
                    tokens[n, 0], tokens[n, 1], n = token, token, n + 1
            previous, position = token, position + 1
        offsets[document + 1] = n
    return offsets, keys[:n], weights[:n], tokens[:n]


def feature_rows(occurrences: Occurrences, table: np.ndarray, feature_count: int) -> Rows:
    """Count the features that a key table knows, in the order that each document first has them."""
    offsets, features, counts, origins = _feature_rows(*occurrences[:3], table, feature_count)
    return Rows(csr_array((counts, features, offsets), shape=(len(offsets) - 1, feature_count)), origins)


@kernel
def _feature_rows(
    occurrence_offsets: np.ndarray,
    keys: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    feature_count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    features, origins = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    for i in range(len(keys)):  # in a loop of their own, the cache misses overlap
        features[i] = find(table, keys[i])
    counts, entry = np.empty(len(keys), np.float32), np.full(feature_count, -1, np.int32)
    offsets, n = np.zeros(len(occurrence_offsets), np.int32), 0
    for document in range(len(offsets) - 1):
        for i in range(occurrence_offsets[document], occurrence_offsets[document + 1]):
            feature = features[i]
            if feature < 0:
                continue
            if entry[feature] < offsets[document]:
                entry[feature], features[n], counts[n], origins[n], n = n, feature, 0, i, n + 1
            counts[entry[feature]] += weights[i]
        offsets[document + 1] = n
    return offsets, features[:n], counts[:n], origins[:n]


def known_shares(occurrences: Occurrences, counts: csr_array, idf: np.ndarray) -> np.ndarray:
    """How much of each document lies in features that training met."""
    known = np.bincount(rows_of(counts.indptr), counts.data * (idf[counts.indices] > 0), counts.shape[0])
    total = np.bincount(rows_of(occurrences.offsets), occurrences.weights, counts.shape[0])
    return known / np.maximum(total, 1e-9)


def tf_idf(counts: csr_array, idf: np.ndarray) -> csr_array:
    """Sublinear tf-idf rows of unit length."""
    return with_values(counts, _tf_idf(counts.indptr.astype(np.int64), idf[counts.indices], counts.data))


@kernel
def _tf_idf(offsets: np.ndarray, idf: np.ndarray, counts: np.ndarray) -> np.ndarray:
    values = np.empty(len(counts), np.float32)
    for row in range(len(offsets) - 1):
        squares = 1e-30
        for i in range(offsets[row], offsets[row + 1]):
            values[i] = np.log(1 + counts[i]) * idf[i]
            squares += values[i] * values[i]
        scale = 1 / np.sqrt(squares)
        for i in range(offsets[row], offsets[row + 1]):
            values[i] *= scale
    return values
