"""Split UTF-8 text into words, in any script, and note the punctuation between them."""

import unicodedata
from functools import cache

import numpy as np

from bnspark.hashing import bytes_key, find, store
from bnspark.jit import kernel, leaf

# A token's flags. Token files store them.
STOP = 1  # a stop word, or the short side of an apostrophe (the "s" of "women's")
CAPITALS = 2  # written in capitals, apart from a plural "s"
SENTENCE = 4  # a sentence or paragraph ends before it
PAUSE = 8  # a comma, bracket, slash or dash stands before it
UNSPACED = 16  # one character of a script written without spaces
NUMBER = 32  # it has no letter
INITIAL = 64  # it starts with a capital
PLURAL = 128  # capitals and then "s", as in NGOs

_SPACE, _LOWER, _UPPER, _DIGIT, _MARK, _SINGLE, _APOSTROPHE, _SYMBOL, _STOP_MARK, _PAUSE_MARK = range(10)
_CLASSIFIED = 0x20000  # above it lie only Han characters, until U+40000

_UNSPACED_RANGES = (
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # Han
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9D),
)
_BY_CATEGORY = {"Lu": _UPPER, "Lt": _UPPER, "Ll": _LOWER, "Lo": _LOWER, "Lm": _LOWER, "Nd": _DIGIT}
_BY_CATEGORY |= {"Nl": _DIGIT, "No": _DIGIT, "Mn": _MARK, "Mc": _MARK, "Me": _MARK}
_BY_CATEGORY |= {"Ps": _PAUSE_MARK, "Pe": _PAUSE_MARK}
_BY_CHARACTER = {
    _MARK: "\u00ad\u200c\u200d\u2060\uff9e\uff9f",  # soft hyphen, joiners, half-width voicing
    _APOSTROPHE: "'\u2019\u02bc",
    _SYMBOL: "+#\uff0b\uff03",
    _STOP_MARK: ".!?;:|…。！？；：؟।॥\u2029",
    _PAUSE_MARK: ",/—、，،<>",
}


@cache
def character_classes() -> np.ndarray:
    categories = map(unicodedata.category, map(chr, range(_CLASSIFIED)))
    classes = np.array([_BY_CATEGORY.get(category, _SPACE) for category in categories], np.uint8)
    for first, last in _UNSPACED_RANGES:
        block = classes[first : last + 1]
        block[block == _LOWER] = _SINGLE
    for kind, characters in _BY_CHARACTER.items():
        classes[list(map(ord, characters))] = kind
    return classes


@leaf
def _read(data: np.ndarray, at: int, end: int, classes: np.ndarray) -> tuple[int, int]:
    """The class of the character at a byte, and where the next one starts."""
    if at >= end:
        return _SPACE, at + 1
    lead = np.int64(data[at])
    if lead < 0x80:
        return classes[lead], at + 1
    width = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> width)
    for i in range(at + 1, min(at + width, end)):
        point = point << 6 | data[i] & 0x3F
    if point >= _CLASSIFIED:
        return (_SINGLE if point < 0x40000 else _SPACE), at + width
    return classes[point], at + width


@leaf
def _joins(data: np.ndarray, at: int, end: int, last: int, run: int, classes: np.ndarray) -> bool:
    """Whether the "." or "&" at a byte lies inside a word: 3.5, U.S.A. and R&D."""
    following, after = _read(data, at + 1, end, classes)
    if data[at] == 38:
        return last == _UPPER and following == _UPPER
    if last == _DIGIT:
        return following == _DIGIT
    return run == 1 and following == last and not _LOWER <= _read(data, after, end, classes)[0] <= _DIGIT


@leaf
def _word(data: np.ndarray, at: int, end: int, classes: np.ndarray) -> tuple[int, int]:
    """Where the word that starts at a byte ends, and its flags."""
    last, at = _read(data, at, end, classes)
    flags = INITIAL if last == _UPPER else 0
    lower, upper, run = int(last == _LOWER), int(last == _UPPER), 1
    while at < end:
        kind, following = _read(data, at, end, classes)
        if kind == _MARK:
            pass
        elif last == _SINGLE:
            break
        elif _LOWER <= kind <= _DIGIT:
            lower += kind == _LOWER
            upper += kind == _UPPER
            last, run = kind, run + 1
        elif (data[at] == 46 or data[at] == 38) and _joins(data, at, end, last, run, classes):
            run = 0
        else:
            break
        at = following
    if last == _SINGLE:
        return at, UNSPACED
    if upper and not lower:
        flags |= CAPITALS
    elif upper > 1 and lower == 1 and data[at - 1] == 115:
        flags |= CAPITALS | PLURAL
    elif not upper and not lower:
        return at, NUMBER
    # C++ and C# keep their symbols; a+b is two words.
    symbols, after = 0, at
    kind, following = _read(data, after, end, classes)
    while kind == _SYMBOL and symbols < 3:
        symbols, after = symbols + 1, following
        kind, following = _read(data, after, end, classes)
    return (after if symbols == 2 or (symbols == 1 and not _LOWER <= kind <= _DIGIT) else at), flags


@leaf
def _split_text(
    data: np.ndarray,
    begin: int,
    end: int,
    classes: np.ndarray,
    count: int,
    starts: np.ndarray,
    ends: np.ndarray,
    flags: np.ndarray,
) -> int:
    at, first, gap, newlines, apostrophe_end = begin, count, SENTENCE, 0, -1
    while at < end:
        kind, following = _read(data, at, end, classes)
        if _LOWER <= kind <= _DIGIT or kind == _SINGLE:
            following, word_flags = _word(data, at, end, classes)
            dotted = at > begin and data[at - 1] == 46 and (at - 1 == begin or data[at - 2] <= 32)
            if dotted and word_flags & CAPITALS and following - at > 2:  # .NET
                at -= 1
            if at == apostrophe_end:
                if following - at <= 2:
                    word_flags |= STOP
                elif ends[count - 1] - starts[count - 1] <= 2:
                    flags[count - 1] |= STOP
            starts[count], ends[count], flags[count] = at - begin, following - begin, word_flags | gap
            count, gap, newlines = count + 1, 0, 0
        elif kind == _STOP_MARK:
            initials = count > first and ends[count - 1] == at - begin > 2 and data[at] == data[at - 2] == 46
            gap |= 0 if initials and not flags[count - 1] & NUMBER else SENTENCE  # U.S. law
        elif kind == _PAUSE_MARK:
            gap |= PAUSE
        elif kind == _APOSTROPHE and count > first and ends[count - 1] == at - begin:
            apostrophe_end = following
        elif data[at] == 10:
            # One line break may be mere wrapping; a blank line is not.
            newlines += 1
            gap |= SENTENCE if newlines > 1 else 0
        at = following
    return count


@kernel
def split_words(
    text_offsets: np.ndarray, data: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each text's first token, and each token's first byte, end byte and flags."""
    offsets = np.zeros(len(text_offsets), np.int64)
    room = len(data) // 2 + len(text_offsets)  # pages that stay untouched cost no memory
    starts, ends, flags = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.uint8)
    for i in range(len(offsets) - 1):
        begin, end = text_offsets[i], text_offsets[i + 1]
        offsets[i + 1] = _split_text(data, begin, end, classes, offsets[i], starts, ends, flags)
    count = offsets[-1]
    return offsets, starts[:count], ends[:count], flags[:count]


@kernel
def distinct_words(
    text_offsets: np.ndarray,
    data: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    flags: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number the spellings: each token's number, and each spelling's key and byte span in `data`."""
    word = np.empty(len(starts), np.int32)
    keys, spans = np.empty(len(starts), np.uint64), np.empty((len(starts), 2), np.int64)
    table, count = np.zeros(1024, np.uint64), 0
    for text in range(len(offsets) - 1):
        for token in range(offsets[text], offsets[text + 1]):
            start = text_offsets[text] + starts[token]
            end = text_offsets[text] + ends[token] - (flags[token] & PLURAL != 0)
            key = bytes_key(data, start, end)
            number = find(table, key)
            if number < 0:
                number, count = count, count + 1
                keys[number], spans[number, 0], spans[number, 1] = key, start, end
                store(table, key, number)
                if 2 * count > len(table):
                    table = np.zeros(4 * len(table), np.uint64)
                    for known in range(count):
                        store(table, keys[known], known)
            word[token] = number
    return word, keys[:count], spans[:count]


@kernel
def gather_lines(data: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The spans' bytes, one to a line, so that Python decodes and folds them all in one call."""
    lines, at = np.empty((spans[:, 1] - spans[:, 0]).sum() + len(spans), np.uint8), 0
    for i in range(len(spans)):
        for byte in range(spans[i, 0], spans[i, 1]):
            lines[at], at = data[byte], at + 1
        lines[at], at = 10, at + 1
    return lines
