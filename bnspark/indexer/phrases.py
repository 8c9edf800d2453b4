"""Find labels in text, as runs of neighbouring words.

A label and a run of words match when their keys are equal. Each term knows the lengths of the labels that
have it, so a run is dropped as soon as no label can contain all its words, and time is linear in the text.
"""

import math
from typing import NamedTuple

import numpy as np

from bnspark.hashing import chain, find, mix
from bnspark.indexer.compounds import FIRST, LAST
from bnspark.jit import kernel, leaf
from bnspark.text.tokens import Tokens
from bnspark.text.words import CAPITALS, INITIAL, PAUSE, PLURAL, SENTENCE, STOP

MAX_WORDS = 32
_MAX_GAP = 3  # stop words between two words of a run

# How a label is matched.
PLAIN = 0  # by its words other than stop words, in their order or, more weakly, in any
LITERAL = 1  # by all its words, in their order
CAPITALISED = 2  # stop words only, as in "The Who": literal, and the text must have the capital too
ACRONYM = 3  # one word, which the text must have in capitals

# What weakens a match.
NESTED = 1  # it lies inside a longer one
LOOSE = 2  # another order, a comma inside, or capitals that leave doubt
HEAD = 4  # it is the last part of a compound
MODIFIER = 8  # it is an earlier part
COMMONPLACE = 16  # it is stop words in lower case
_DISCOUNTS = {NESTED: 0.25, LOOSE: 0.7, HEAD: 0.3, MODIFIER: 0.3, COMMONPLACE: 0.01}
# What a match counts for, by its weakness.
QUALITIES = np.array(
    [math.prod(rate for flag, rate in _DISCOUNTS.items() if flags & flag) for flags in range(32)]
)

_IN_ORDER, _ANY_ORDER, _LITERAL, _CAPITALISED, _ACRONYM = (np.uint64(i << 32) for i in range(1, 6))


class Phrases(NamedTuple):
    term_keys: np.ndarray
    plain_lengths: np.ndarray  # per term: bit n - 1 is set if a plain label of n words has it
    literal_lengths: np.ndarray
    ordinary: np.ndarray  # per term: some label has it in lower case
    keys: np.ndarray  # per phrase


class Matches(NamedTuple):
    """Document i has matches offsets[i] to offsets[i + 1], in the order of their first tokens."""

    offsets: np.ndarray
    found: np.ndarray  # [matches, 4]: the columns below


PHRASE, FIRST_TOKEN, LAST_TOKEN, WEAKNESS = range(4)


class Text(NamedTuple):
    """A batch's tokens, and where its distinct terms stand among the labels' terms."""

    offsets: np.ndarray
    term: np.ndarray
    flags: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    label_term: np.ndarray  # per distinct term, or -1
    parts: np.ndarray  # per distinct term: see `split_compounds`


@leaf
def _acronym_key(term_key: np.uint64, width: int, flags: int) -> np.uint64:
    # The width keeps AIDS apart from AID, which has the same stem.
    return chain(_ACRONYM + np.uint64(width - (flags & PLURAL != 0)), term_key)


def label_keys(tokens: Tokens, styles: np.ndarray, fixed_order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keys under which labels are found, and the label that each key is for."""
    widths = tokens.ends - tokens.starts
    keys = _label_keys(tokens.offsets, tokens.keys[tokens.term], tokens.flags, widths, styles, fixed_order)
    labels, column = np.nonzero(keys)
    return keys[labels, column], labels


@kernel
def _label_keys(
    offsets: np.ndarray,
    token_keys: np.ndarray,
    flags: np.ndarray,
    widths: np.ndarray,
    styles: np.ndarray,
    fixed_order: np.ndarray,
) -> np.ndarray:
    keys = np.zeros((len(styles), 2), np.uint64)
    for label, style in enumerate(styles):
        ordered, total, words = _IN_ORDER if style == PLAIN else _LITERAL, _ANY_ORDER, 0
        for token in range(offsets[label], offsets[label + 1]):
            if style == ACRONYM:
                ordered, words = _acronym_key(token_keys[token], widths[token], flags[token]), 1
            elif style != PLAIN or not flags[token] & STOP:
                ordered, total, words = (
                    chain(ordered, token_keys[token]),
                    total + token_keys[token],
                    words + 1,
                )
        if 0 < words <= MAX_WORDS:
            keys[label, 0] = chain(ordered, _CAPITALISED) if style == CAPITALISED else ordered
            if words > 1 and not fixed_order[label]:
                keys[label, 1] = mix(total)
    return keys


@leaf
def _add(found: np.ndarray, count: int, phrase: int, first: int, last: int, weakness: int) -> int:
    found[count, PHRASE], found[count, FIRST_TOKEN] = phrase, first
    found[count, LAST_TOKEN], found[count, WEAKNESS] = last, weakness
    return count + (phrase >= 0)


@leaf
def _shouted(text: Text, token: int, begin: int, end: int) -> bool:
    """Whether capitals here are only the style of a heading, and so say nothing about acronyms."""
    first = last = token
    while first > max(begin, token - 2) and text.flags[first - 1] & CAPITALS:
        if text.flags[first] & (PAUSE | SENTENCE):
            break
        first -= 1
    while last < min(end - 1, token + 2) and text.flags[last + 1] & (CAPITALS | PAUSE | SENTENCE) == CAPITALS:
        last += 1
    return last - first > 1 or (last > first and text.ends[last] - text.starts[first] > 10)


@leaf
def _acronym(
    text: Text, phrases: Phrases, table: np.ndarray, token: int, begin: int, end: int
) -> tuple[int, int]:
    """The acronym at a token, or -1, and its weakness."""
    flags, term = text.flags[token], text.label_term[text.term[token]]
    width = text.ends[token] - text.starts[token]
    phrase = find(table, _acronym_key(phrases.term_keys[term], width, flags))
    if phrase < 0:
        return -1, 0
    if flags & CAPITALS and not _shouted(text, token, begin, end) and (width > 1 or not flags & SENTENCE):
        return phrase, 0
    # Unesco may be UNESCO, and so may a word of a heading, unless that is an ordinary word too.
    plausible = flags & CAPITALS or (
        width > 4 and not flags & SENTENCE and not text.flags[token - 1] & INITIAL
    )
    return (phrase if plausible and not flags & STOP and not phrases.ordinary[term] else -1), LOOSE


@leaf
def _plain_runs(
    text: Text,
    phrases: Phrases,
    table: np.ndarray,
    first: int,
    end: int,
    shortest: int,
    found: np.ndarray,
    count: int,
) -> int:
    ordered, total, lengths, words, gap, weakness = _IN_ORDER, _ANY_ORDER, 0xFFFFFFFF, 0, 0, 0
    for token in range(first, end):
        flags = text.flags[token]
        if token > first and flags & SENTENCE:
            break
        if token > first and flags & PAUSE:
            weakness = LOOSE
        gap = gap + 1 if flags & STOP else 0
        if gap > _MAX_GAP:
            break
        if gap:
            continue
        term = text.label_term[text.term[token]]
        lengths &= phrases.plain_lengths[term] if term >= 0 else 0
        if not lengths >> words:
            break
        ordered, total = chain(ordered, phrases.term_keys[term]), total + phrases.term_keys[term]
        if lengths >> words & 1 and words + 1 >= shortest:
            phrase = find(table, ordered)
            if phrase >= 0:
                count = _add(found, count, phrase, first, token, weakness)
            elif words and not weakness:
                count = _add(found, count, find(table, mix(total)), first, token, LOOSE)
        words += 1
    return count


@leaf
def _literal_runs(
    text: Text,
    phrases: Phrases,
    table: np.ndarray,
    first: int,
    end: int,
    wordy: bool,
    found: np.ndarray,
    count: int,
) -> int:
    key, lengths, all_stop = _LITERAL, 0xFFFFFFFF, True
    for token in range(first, end):
        flags, term = text.flags[token], text.label_term[text.term[token]]
        lengths &= phrases.literal_lengths[term] if term >= 0 else 0
        if not lengths >> (token - first) or (token > first and flags & SENTENCE):
            break
        key, all_stop = chain(key, phrases.term_keys[term]), all_stop and flags & STOP != 0
        if not lengths >> (token - first) & 1:
            continue
        if not all_stop:
            count = _add(found, count, find(table, key), first, token, 0)
        elif wordy or token > first:
            count = _add(
                found, count, find(table, key), first, token, COMMONPLACE if token - first < 2 else 0
            )
        if all_stop and flags & (INITIAL | CAPITALS | SENTENCE) == INITIAL:
            count = _add(found, count, find(table, chain(key, _CAPITALISED)), first, token, 0)
    return count


@leaf
def _compound(
    text: Text, phrases: Phrases, table: np.ndarray, token: int, found: np.ndarray, count: int
) -> int:
    parts = text.parts[text.term[token]]
    for i in range(len(parts)):
        if parts[i] >= 0 and phrases.plain_lengths[parts[i]] & 1:
            phrase = find(table, chain(_IN_ORDER, phrases.term_keys[parts[i]]))
            count = _add(found, count, phrase, token, token, HEAD if i == LAST else MODIFIER)
    if parts[FIRST] >= 0 and parts[LAST] >= 0:  # the label may write the compound as two words
        key = mix(_ANY_ORDER + phrases.term_keys[parts[FIRST]] + phrases.term_keys[parts[LAST]])
        count = _add(found, count, find(table, key), token, token, LOOSE)
    return count


@leaf
def _matches_from(
    text: Text,
    phrases: Phrases,
    table: np.ndarray,
    token: int,
    begin: int,
    end: int,
    wordy: bool,
    found: np.ndarray,
    count: int,
) -> int:
    flags, term, before = text.flags[token], text.label_term[text.term[token]], count
    if term >= 0:
        shortest = 1
        if flags & INITIAL:
            phrase, weakness = _acronym(text, phrases, table, token, begin, end)
            count = _add(found, count, phrase, token, token, weakness)
            shortest += phrase >= 0  # AIDS is then not aid
        if phrases.literal_lengths[term]:
            count = _literal_runs(text, phrases, table, token, end, wordy, found, count)
        if not flags & STOP:
            count = _plain_runs(text, phrases, table, token, end, shortest, found, count)
    if not flags & STOP:
        whole, before = count > before, count
        count = _compound(text, phrases, table, token, found, count)
        for match in range(before, count if whole else before):
            found[match, WEAKNESS] |= NESTED
    return count


@kernel
def find_matches(text: Text, phrases: Phrases, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The arrays of `Matches`. `table` is the key table of the phrases."""
    offsets = np.zeros(len(text.offsets), np.int64)
    found, count = np.empty((len(text.term) + 4 * MAX_WORDS, 4), np.int32), 0
    for document in range(len(offsets) - 1):
        begin, end, reach, wordy = text.offsets[document], text.offsets[document + 1], -1, False
        for token in range(begin, end):
            wordy = wordy or not text.flags[token] & STOP
        for token in range(begin, end):
            if count + 4 * MAX_WORDS > len(found):
                found = np.concatenate((found, found))
            before, longest = count, token
            count = _matches_from(text, phrases, table, token, begin, end, wordy, found, count)
            for match in range(before, count):
                longest = max(longest, found[match, LAST_TOKEN])
            for match in range(before, count):
                if found[match, LAST_TOKEN] < longest or found[match, LAST_TOKEN] <= reach:
                    found[match, WEAKNESS] |= NESTED
            reach = max(reach, longest)
        offsets[document + 1] = count
    return offsets, found[:count]
