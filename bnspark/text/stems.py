"""Words to terms. Each spelling is folded and stemmed once per process, however often it occurs."""

import re
import threading
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import Stemmer

from bnspark.hashing import empty_table, find_all, store_all

MAX_TERM_LENGTH = 64  # longer runs of letters are data, not words
_REMEMBERED = 1 << 20

_ALIASES = {"nb": "no", "nn": "no", "hr": "sr", "bs": "sr"}
# Letters that only look accented: folding them would merge different words.
_OWN_LETTERS = {"da": "å", "no": "å", "sv": "åäö", "fi": "åäö", "et": "õäöü", "es": "ñ", "tr": "çğöşü"}
_OWN_LETTERS |= dict.fromkeys(("be", "bg", "ru", "uk"), "йїў")
# These languages are often typed without accents, and their stemmers cope. Others need them to find endings.
_FOLD_BEFORE_STEMMING = {"en", "es", "fr", "it", "nl"}
_PLAIN_LETTERS = dict(zip("ıłđħ", "ildh", strict=True))
_PLAIN_IN_ENGLISH = {"ø": "o", "æ": "ae"}

_INVISIBLE = re.compile("[\u00ad\u200c\u200d\u2060]")
_INITIALS_DOT = re.compile(r"\.(?<=[^\d\n]\.)")
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u0652]")
_NOT_ASCII = re.compile("[^\0-\x7f]")


def served_by(language: str) -> str:
    """The language whose stemmer and stop words serve this one."""
    return _ALIASES.get(language, language)


def has_stemmer(language: str) -> bool:
    try:
        Stemmer.Stemmer(served_by(language))
    except KeyError:
        return False
    return True


class _PlainLetters(dict[str, str]):
    def __missing__(self, letter: str) -> str:
        self[letter] = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", letter)))
        return self[letter]


class StemCache:
    """Maps the keys of spellings to terms. It forgets everything when full, so memory stays flat."""

    def __init__(self, language: str, stem: bool, stop_words: Iterable[str]) -> None:
        self._language = language = served_by(language)
        self._stemmer = Stemmer.Stemmer(language, 0) if stem else None
        self._plain = _PlainLetters(
            _PLAIN_LETTERS | {"œ": "oe"} | (_PLAIN_IN_ENGLISH if language == "en" else {})
        )
        self._plain.update({letter: letter for letter in _OWN_LETTERS.get(language, "")})
        self._stop_words = frozenset(self._fold_case("\n".join(stop_words)).split())
        self._lock = threading.Lock()
        self._forget(_REMEMBERED)

    def _forget(self, capacity: int) -> None:
        self._table, self._stop = empty_table(capacity - 8), np.empty(capacity, bool)
        self._terms = pa.array([], pa.large_string())

    def _fold_case(self, lines: str) -> str:
        lines = unicodedata.normalize("NFKC", _INVISIBLE.sub("", lines))
        if self._language in ("tr", "az"):
            lines = lines.replace("I", "ı")
        return _INITIALS_DOT.sub("", lines.replace("İ", "i").casefold())

    def _fold_accents(self, lines: str) -> str:
        return _NOT_ASCII.sub(lambda letter: self._plain[letter[0]], lines)

    def _learn(self, keys: np.ndarray, lines: str) -> None:
        lines = self._fold_case(lines)
        known = len(self._terms)
        self._stop[known : known + len(keys)] = [word in self._stop_words for word in lines.split("\n")[:-1]]
        if self._language in _FOLD_BEFORE_STEMMING:
            lines = self._fold_accents(lines)
        words = [word[:MAX_TERM_LENGTH] for word in lines.split("\n")[:-1]]
        stems = self._stemmer.stemWords(words) if self._stemmer else words
        terms = self._fold_accents("\n".join(stems)).split("\n")
        store_all(self._table, keys, known)
        self._terms = pa.concat_arrays([self._terms, pa.array(terms, pa.large_string())])

    def look_up(self, keys: np.ndarray, spell: Callable[[np.ndarray], str]) -> tuple[pa.Array, np.ndarray]:
        """Each key's term, and whether it is a stop word. `spell` gives chosen keys' words, one to a line."""
        with self._lock:
            if len(self._terms) + len(keys) > len(self._stop):
                self._forget(max(_REMEMBERED, len(keys)))
            numbers = find_all(self._table, keys)
            new = np.flatnonzero(numbers < 0)
            if len(new):
                numbers[new] = len(self._terms) + np.arange(len(new))
                self._learn(keys[new], spell(new))
            return self._terms.take(numbers), self._stop[numbers]
