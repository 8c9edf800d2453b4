"""Find the concepts that a corpus means by its subjects: URIs, MARC identifiers or labels."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import group_offsets, list_parts, numbers, offsets_of, rows_of
from bnspark.thesaurus.graph import children_of
from bnspark.thesaurus.model import PREFERRED, Thesaurus, base_language, without_brackets

Concepts = tuple[int, ...]  # several when a deprecated concept was split; none when a name is ambiguous

_WEB = re.compile(r"https?://(?:www\.)?", re.IGNORECASE)
_IDENTIFIER = re.compile(r"(?:\((?P<source>[A-Za-z][\w:/-]*)\))?\s*(?P<number>.*)", re.DOTALL)
# MARC's codes for the keepers of authority files, and a mark that the URIs of their records bear.
_SOURCES = {"de-588": "gnd", "de-2867": "stw", "dnlm": "mesh", "dlc": "loc.gov", "ocolc": "fast"}
# A number such as 104035811 means something else in every authority file. One such as D000001 does not.
_DISTINCTIVE = re.compile(r"[A-Za-z][A-Za-z_-]*\d[\w-]*")
_FAST_PREFIX = re.compile(r"^fst0*")
_MESH_QUALIFIER = re.compile(r"(?<=\d)Q\d+$")


def fold(label: str) -> str:
    """A label without regard to case, spacing, Unicode form, or the full stop that ends a MARC heading."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def _exact(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).split())


def _address(uri: str) -> str:
    return _WEB.sub("", uri, count=1).rstrip("/")


def _index(pairs: Iterable[tuple[str, Concepts]]) -> dict[str, Concepts]:
    index: dict[str, Concepts] = {}
    for key, concepts in pairs:
        if index.setdefault(key, concepts) != concepts:
            index[key] = ()
    return index


class SubjectResolver:
    """Each index is built when a subject first needs it: a corpus of plain URIs needs only one."""

    def __init__(self, thesaurus: Thesaurus, language: str) -> None:
        wanted = pa.array([base_language(language), ""])
        self._uris = thesaurus.concepts["uri"]
        self._notations = thesaurus.concepts["notation"]
        self._replaced = thesaurus.replaced
        self._labels, self._former_labels = (
            table.filter(pc.is_in(table["language"], wanted))
            for table in (thesaurus.labels, thesaurus.former_labels)
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}

    def resolve(self, subjects: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray, Counter[str]]:
        """For a list of subjects a document: offsets, their concepts in order, and the unknown subjects."""
        offsets, values = list_parts(subjects)
        encoded = values.cast(pa.string()).fill_null("").dictionary_encode()
        names, codes = encoded.dictionary.to_pylist(), numbers(encoded.indices)
        by_uri = self._by_uri
        found = [by_uri.get(name) or self.concepts_of(name) for name in names]
        sizes = np.fromiter(map(len, found), np.int64, len(found))
        flat = np.array([concept for concepts in found for concept in concepts], np.int64)

        starts = offsets_of(sizes[codes])
        mention = rows_of(starts)
        concepts = flat[offsets_of(sizes)[codes[mention]] + np.arange(len(mention)) - starts[mention]]
        keys = np.sort(rows_of(offsets)[mention].astype(np.int64) << 32 | concepts)
        keys = keys[np.diff(keys, prepend=-1) != 0]

        uses = np.bincount(codes, minlength=len(names))
        unknown = Counter({names[i]: int(uses[i]) for i in np.flatnonzero(sizes == 0) if names[i].strip()})
        return group_offsets(keys >> 32, len(subjects)), (keys & 0xFFFFFFFF).astype(np.int32), unknown

    def concepts_of(self, subject: str) -> Concepts:
        name = without_brackets(subject.strip().removeprefix("(uri)").removeprefix("(URI)"))
        if name in self._by_uri:
            return self._by_uri[name]
        if _WEB.match(name):
            return self._by_address.get(_address(name), ())
        # An ambiguous name ends the search, or a weaker match would decide it.
        exact = _exact(subject)
        if exact in self._by_label:
            return self._by_label[exact]
        if name in self._by_notation:
            return self._by_notation[name]
        return self._identified(name) or self._by_folded_label.get(fold(subject), ())

    def _identified(self, identifier: str) -> Concepts:
        """The concept of a MARC $0 such as (DE-588)4035811-2, whose number ends its URI."""
        match = _IDENTIFIER.fullmatch(identifier)
        assert match  # every part of the pattern is optional
        mark = _SOURCES.get((match["source"] or "").lower(), "")
        number = match["number"]
        if match["source"] and _WEB.match(number):
            return self.concepts_of(number)
        if mark == "fast" and not _FAST_PREFIX.match(number):  # OCLC numbers its other records too
            return ()
        if mark:
            number = _MESH_QUALIFIER.sub("", _FAST_PREFIX.sub("", number.replace(" ", "")))
        elif not _DISTINCTIVE.fullmatch(number):
            return ()
        # A spreadsheet may hold bare numbers in place of URIs. Those bear no mark.
        uris = [
            uri
            for uri in self._by_number.get(number, ())
            if mark in uri.lower() or (uri == number and not number.isdigit())
        ]
        return self._by_uri[uris[0]] if len(uris) == 1 else ()

    @cached_property
    def _by_uri(self) -> dict[str, Concepts]:
        successors = children_of(self._replaced["concept"], self._replaced["uri"])
        index: dict[str, Concepts] = {uri: tuple(concepts) for uri, concepts in successors.items()}
        index.update((uri, (concept,)) for concept, uri in enumerate(self._uris.to_pylist()))
        return index

    @cached_property
    def _by_address(self) -> dict[str, Concepts]:
        return _index((_address(uri), concepts) for uri, concepts in self._by_uri.items())

    @cached_property
    def _by_number(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for uri in self._by_uri:
            index[re.split("[/#:]", uri.rstrip("/"))[-1]].append(uri)
        return dict(index)

    @cached_property
    def _by_notation(self) -> dict[str, Concepts]:
        return _index((code, (row,)) for row, code in enumerate(self._notations.to_pylist()) if code)

    @cached_property
    def _by_label(self) -> dict[str, Concepts]:
        return self._label_index(_exact)

    @cached_property
    def _by_folded_label(self) -> dict[str, Concepts]:
        return self._label_index(fold)

    def _label_index(self, key: Callable[[str], str]) -> dict[str, Concepts]:
        """Preferred labels win over those of replaced concepts, and those win over synonyms."""

        def current(labels: pa.Table) -> dict[str, Concepts]:
            rows = zip(labels["text"].to_pylist(), labels["concept"].to_pylist(), strict=True)
            return _index((key(text), (concept,)) for text, concept in rows)

        rows = zip(
            self._former_labels["text"].to_pylist(), self._former_labels["uri"].to_pylist(), strict=True
        )
        former = _index((key(text), self._by_uri[uri]) for text, uri in rows if uri in self._by_uri)
        is_preferred = pc.equal(self._labels["kind"], PREFERRED)
        synonyms = current(self._labels.filter(pc.invert(is_preferred)))
        return synonyms | former | current(self._labels.filter(is_preferred))
