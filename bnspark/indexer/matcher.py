"""The lexicon's look-up tables, applied to batches of tokens."""

import numpy as np
from scipy.sparse import csr_array

from bnspark.arrays import rows_of
from bnspark.hashing import find_all, key_table
from bnspark.indexer.compounds import split_compounds
from bnspark.indexer.features import Occurrences, rich_occurrences
from bnspark.indexer.phrases import (
    HEAD,
    MODIFIER,
    NESTED,
    PHRASE,
    WEAKNESS,
    Matches,
    Phrases,
    Text,
    find_matches,
)
from bnspark.indexer.tables import sparse
from bnspark.text.tokens import Tokens


class Matcher:
    def __init__(self, phrases: Phrases) -> None:
        self.phrases = phrases
        self._terms, self._table = key_table(phrases.term_keys), key_table(phrases.keys)

    def text(self, tokens: Tokens) -> Text:
        known = find_all(self._terms, tokens.keys)
        parts = split_compounds(tokens.terms, self._terms, self.phrases.plain_lengths)
        return Text(tokens.offsets, tokens.term, tokens.flags, tokens.starts, tokens.ends, known, parts)

    def matches(self, text: Text) -> Matches:
        return Matches(*find_matches(text, self.phrases, self._table))

    def occurrences(self, tokens: Tokens, text: Text) -> Occurrences:
        keys = np.zeros(text.parts.shape, np.uint64)
        keys[text.parts >= 0] = self.phrases.term_keys[text.parts[text.parts >= 0]]
        return rich_occurrences(tokens, keys)

    def phrase_counts(self, text: Text) -> csr_array:
        """Documents by phrases: how often each stands on its own, not inside a longer phrase or word."""
        matches = self.matches(text)
        free = matches.found[:, WEAKNESS] & (NESTED | HEAD | MODIFIER) == 0
        shape = (len(text.offsets) - 1, len(self.phrases.keys))
        return sparse(rows_of(matches.offsets)[free], matches.found[free, PHRASE], np.int32(1), shape)

    def __call__(self, tokens: Tokens) -> tuple[Occurrences, csr_array]:
        """What training keeps of a batch."""
        text = self.text(tokens)
        return self.occurrences(tokens, text), self.phrase_counts(text)
