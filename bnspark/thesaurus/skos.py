"""Gather what RDF triples say in SKOS and SKOS-XL, as they stream past."""

import re
from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyoxigraph import BlankNode, Literal, NamedNode

from bnspark.thesaurus.graph import children_of, reach
from bnspark.thesaurus.statements import BLANK_NODE, CHUNK_ROWS, Says, Statements

# Relative URIs are resolved against this, and it is then taken off: a file's place must not change them.
BASE = "bnspark:/"

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_XL = "http://www.w3.org/2008/05/skos-xl#"
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_DCT = "http://purl.org/dc/terms/"
_ISO = "http://purl.org/iso25964/skos-thes#"


class _Raw(Enum):
    """Triples whose meaning is known only once all the others are in."""

    TYPE = auto()
    SUBCLASS = auto()
    SUBPROPERTY = auto()
    FLAG = auto()
    STATUS = auto()
    REPLACES = auto()
    XL_PREFERRED = auto()
    XL_ALTERNATIVE = auto()
    XL_HIDDEN = auto()
    XL_FORM = auto()


_MEANINGS: dict[str, Enum] = {
    _RDF + "type": _Raw.TYPE,
    _RDFS + "subClassOf": _Raw.SUBCLASS,
    _RDFS + "subPropertyOf": _Raw.SUBPROPERTY,
    _RDFS + "label": Says.NAME,
    _SKOS + "prefLabel": Says.PREFERRED,
    _SKOS + "altLabel": Says.ALTERNATIVE,
    _SKOS + "hiddenLabel": Says.HIDDEN,
    _SKOS + "notation": Says.NOTATION,
    _SKOS + "broader": Says.BROADER,
    _SKOS + "related": Says.RELATED,
    _SKOS + "inScheme": Says.IN_SCHEME,
    _SKOS + "topConceptOf": Says.IN_SCHEME,
    _XL + "prefLabel": _Raw.XL_PREFERRED,
    _XL + "altLabel": _Raw.XL_ALTERNATIVE,
    _XL + "hiddenLabel": _Raw.XL_HIDDEN,
    _XL + "literalForm": _Raw.XL_FORM,
    _DCT + "isReplacedBy": Says.REPLACED_BY,
    _DCT + "replaces": _Raw.REPLACES,
    _ISO + "superGroup": Says.IN_COLLECTION,
    **{_ISO + "broader" + kind: Says.BROADER for kind in ("Generic", "Partitive", "Instantial")},
}
# These say the same of their object.
_INVERSES: dict[str, Enum] = {
    _SKOS + "narrower": Says.BROADER,
    _SKOS + "hasTopConcept": Says.IN_SCHEME,
    _SKOS + "member": Says.IN_COLLECTION,
    _ISO + "subGroup": Says.IN_COLLECTION,
    # An ordered collection is a list, and each cell of a list is read as a nameless collection.
    _SKOS + "memberList": Says.IN_COLLECTION,
    _RDF + "first": Says.IN_COLLECTION,
    _RDF + "rest": Says.IN_COLLECTION,
    **{_ISO + "narrower" + kind: Says.BROADER for kind in ("Generic", "Partitive", "Instantial")},
}
# Beside owl:deprecated, publishers coin their own: physh:deprecated, euvoc:status, vocbench:hasStatus.
_BY_LOCAL_NAME: dict[str, Enum] = {"deprecated": _Raw.FLAG, "status": _Raw.STATUS, "hasStatus": _Raw.STATUS}
_XL_KINDS = {
    _Raw.XL_PREFERRED: Says.PREFERRED,
    _Raw.XL_ALTERNATIVE: Says.ALTERNATIVE,
    _Raw.XL_HIDDEN: Says.HIDDEN,
}
_TEXTS = {Says.NAME, Says.PREFERRED, Says.ALTERNATIVE, Says.HIDDEN, Says.NOTATION, _Raw.XL_FORM}

_Columns = tuple[list[str], list[str], list[str | None]]


class SkosGraph:
    """Takes the triples of every file before it draws conclusions, since they may refer to each other."""

    def __init__(self, statements: Statements) -> None:
        self._statements = statements
        self._raw = Statements()
        self._passed_over: set[str] = set()
        self._refines: dict[str, list[str]] = {}

    def add(self, quads: Iterable[Any]) -> None:
        """This loop is most of the time that reading takes, so it calls no Python function for a triple."""
        columns_of: dict[NamedNode, _Columns | None] = {}
        for count, quad in enumerate(quads, 1):
            predicate = quad.predicate
            try:
                columns = columns_of[predicate]
            except KeyError:
                columns = columns_of[predicate] = ([], [], []) if self._meanings(predicate.value) else None
            if columns:
                subject, value = quad.subject, quad.object
                kind = type(value)
                if kind is Literal:
                    columns[1].append(value.value)
                    columns[2].append(value.language or "")
                elif kind is NamedNode or kind is BlankNode:
                    columns[1].append(value.value if kind is NamedNode else BLANK_NODE + value.value)
                    columns[2].append(None)
                else:
                    continue
                columns[0].append(subject.value if type(subject) is NamedNode else BLANK_NODE + subject.value)
            if not count % CHUNK_ROWS:
                self._flush(columns_of)
        self._flush(columns_of)

    def _meanings(self, predicate: str) -> list[tuple[Enum, bool]]:
        """What a predicate says, and whether it says it of the object."""
        found = []
        for name in self._refines.get(predicate, [predicate]):
            if name in _INVERSES:
                found.append((_INVERSES[name], True))
            elif meaning := _MEANINGS.get(name) or _BY_LOCAL_NAME.get(re.split("[/#]", name)[-1]):
                found.append((meaning, False))
        if not found:
            self._passed_over.add(predicate)
        return found

    def _flush(self, columns_of: dict[NamedNode, _Columns | None]) -> None:
        for predicate, columns in columns_of.items():
            if not columns or not columns[0]:
                continue
            uris, values, languages = (pa.array(column, pa.string()) for column in columns)
            for column in columns:
                column.clear()
            for meaning, is_inverse in self._meanings(predicate.value):
                if meaning in _TEXTS:
                    rows = pa.table([_without_base(uris), values, languages], list("uvl")).drop_null().columns
                else:
                    rows = [_without_base(uris), _without_base(values)][:: -1 if is_inverse else 1]
                (self._raw if isinstance(meaning, _Raw) else self._statements).extend(meaning, *rows)

    def learn_subproperties(self) -> bool:
        """Whether triples were passed over that a file declares to be labels or links of a special kind.

        If so, every file must be added again. Keeping all triples just in case would cost much more.
        """
        declared = self._raw[_Raw.SUBPROPERTY]
        # Copies of the SKOS schema make broadMatch a kind of broader, but it points out of the thesaurus.
        declared = declared.filter(pc.invert(pc.starts_with(declared["uri"], _SKOS)))
        special = children_of(declared["uri"], declared["value"])
        for name in sorted({*_MEANINGS, *_INVERSES}.intersection(special)):
            if name.startswith((_SKOS, _XL)):
                for predicate in reach([name], special) & self._passed_over:
                    self._refines.setdefault(predicate, []).append(name)
        return bool(self._refines)

    def conclude(self) -> None:
        statements, raw = self._statements, self._raw
        forms = raw[_Raw.XL_FORM].rename_columns(["value", "text", "language"])
        for link, says in _XL_KINDS.items():
            if (links := raw[link]).num_rows:
                labels = links.select(["uri", "value"]).join(forms, "value", join_type="inner")
                statements.extend(says, labels["uri"], labels["text"], labels["language"])

        types, subclasses = raw[_Raw.TYPE], raw[_Raw.SUBCLASS]
        classes = reach([_SKOS + "Concept"], children_of(subclasses["uri"], subclasses["value"]))
        typed = types["uri"].filter(pc.is_in(types["value"], pa.array(list(classes))))
        statements.extend(Says.CONCEPT, typed)
        statements.extend(Says.CONCEPT, self._untyped_concepts(types["uri"]))

        for flags, pattern in (
            (raw[_Raw.FLAG], r"^\s*(true|1)\s*$"),
            (raw[_Raw.STATUS], r"(^|[/#])deprecated$"),
        ):
            is_set = pc.match_substring_regex(flags["value"], pattern, ignore_case=True)
            statements.extend(Says.DEPRECATED, flags["uri"].filter(is_set))
        # "replaces" is also said of what a concept only partly took over, so it retires nothing by itself.
        if (replaces := raw[_Raw.REPLACES]).num_rows:
            is_concept = pc.is_in(replaces["value"], statements[Says.CONCEPT]["uri"])
            is_deprecated = pc.is_in(replaces["value"], statements[Says.DEPRECATED]["uri"])
            replaces = replaces.filter(pc.or_(is_deprecated, pc.invert(is_concept)))
            statements.extend(Says.REPLACED_BY, replaces["value"], replaces["uri"])

    def _untyped_concepts(self, typed: pa.ChunkedArray) -> pa.ChunkedArray:
        """By the SKOS definitions, what has a broader, narrower or related concept is a concept too."""
        labelled = self._statements[Says.PREFERRED]["uri"]
        untyped = labelled.filter(pc.invert(pc.is_in(labelled, typed)))
        if not len(untyped):
            return untyped
        links = pa.concat_tables([self._statements[Says.BROADER], self._statements[Says.RELATED]])
        ends = [*links["uri"].chunks, *links["value"].chunks, *self._statements[Says.IN_SCHEME]["uri"].chunks]
        return untyped.filter(pc.is_in(untyped, pa.chunked_array(ends, pa.string())))

    def types(self) -> list[str]:
        """The classes that the files use, commonest first."""
        return [name for name, _ in Counter(self._raw[_Raw.TYPE]["value"].to_pylist()).most_common()]


def _without_base(uris: pa.Array) -> pa.Array:
    is_relative = pc.starts_with(uris, BASE)
    if not is_relative.true_count:
        return uris
    return pc.if_else(is_relative, pc.utf8_slice_codeunits(uris, len(BASE)), uris)
