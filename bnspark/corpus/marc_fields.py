"""The document that a MARC 21 record stands for, however the record was stored."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa
from pymarc import Field, Record

from bnspark.corpus.options import marc_fields
from bnspark.corpus.records import document_batch
from bnspark.corpus.source import Request
from bnspark.corpus.values import as_languages
from bnspark.errors import UsageError

Decode = Callable[[Any], str]  # only what is used gets decoded, since MARC-8 is slow

# The marks around "The " that keep it out of the sort order.
_NON_SORTING = dict.fromkeys([0x88, 0x89, 0x98, 0x9C])


class MarcDocument(NamedTuple):
    id: str
    text: str
    subjects: list[str] | None
    label: str | None
    language: str | None


@dataclass(frozen=True)
class MarcFields:
    """Tags, each with its subfield codes. Subjects and label are empty unless they are wanted."""

    text: dict[str, str]
    subjects: dict[str, str]
    label: dict[str, str]
    source: str | None

    @classmethod
    def of(cls, request: Request, location: str) -> "MarcFields":
        options = request.options
        if request.need == "label" and not options.marc_label:
            raise UsageError(
                f"{location} is MARC: name the category's field with --marc-label, such as 084a."
            )
        return cls(
            marc_fields(options.marc_text),
            marc_fields(options.marc_subjects) if request.wants("subjects") else {},
            marc_fields(options.marc_label) if options.marc_label and request.wants("label") else {},
            options.marc_source,
        )

    @property
    def roles(self) -> frozenset[str]:
        return frozenset(["id"] + ["subjects"] * bool(self.subjects) + ["label"] * bool(self.label))

    def document(self, record: Record, decode: Decode) -> MarcDocument:
        """Raises ValueError."""
        id = control_number(record, decode)
        if not id:
            raise ValueError("it has no id in field 001")
        texts = [
            " ".join(_values(field, self.text[field.tag], decode)) for field in _fields(record, self.text)
        ]
        labels = [
            value
            for field in _fields(record, self.label)
            for value in _values(field, self.label[field.tag] or "a", decode)
        ]
        subjects = self._subjects(record, decode) if self.subjects else None
        text = "\n\n".join(filter(None, texts))
        return MarcDocument(id, text, subjects, labels[0] if labels else None, _language(record, decode))

    def _subjects(self, record: Record, decode: Decode) -> list[str]:
        # An 883 points at fields through $8. Its first indicator is 2 when no machine took part.
        provenance = [field for field in record.get_fields("883") if field.indicator1 != "2"]
        by_machine = {link for field in provenance for link in _links(field, decode)}
        subjects = []
        for field in _fields(record, self.subjects):
            if by_machine & _links(field, decode):
                continue
            if self.source and self.source not in _source_codes(field, decode):
                continue
            heading = " ".join(_values(field, self.subjects[field.tag] or "a", decode)).rstrip(" .,;:")
            subjects += _values(field, "0", decode) or [heading] * bool(heading)
        return subjects


def _fields(record: Record, tags: dict[str, str]) -> list[Field]:
    return [field for field in record.fields if field.tag in tags]


def _values(field: Field, codes: str, decode: Decode) -> list[str]:
    """Without codes, every subfield that has a letter: those with a digit are for machines."""
    if field.control_field:
        values = [field.data or ""]
    else:
        values = [value for code, value in field.subfields if (code in codes if codes else code.isalpha())]
    return [text for value in values if value and (text := decode(value).translate(_NON_SORTING).strip())]


def _links(field: Field, decode: Decode) -> set[str]:
    """The link numbers in $8, as in 1.2\\p."""
    return {re.split(r"[.\\]", link)[0].lstrip("0") for link in _values(field, "8", decode)}


def _source_codes(field: Field, decode: Decode) -> list[str]:
    """$2, also without its language as in yso/fin, or the thesaurus that the second indicator names."""
    codes = _values(field, "2", decode) or [{"0": "lcsh", "2": "mesh"}.get(field.indicator2, "")]
    return codes + [code.partition("/")[0] for code in codes]


def control_number(record: Record, decode: Decode) -> str | None:
    return next((value for field in record.get_fields("001") for value in _values(field, "", decode)), None)


def _language(record: Record, decode: Decode) -> str | None:
    fixed = [decode(field.data)[35:38] for field in record.get_fields("008") if field.data]
    listed = [code[:3] for field in record.get_fields("041") for code in _values(field, "a", decode)]
    return next((code for code in fixed + listed if code.isalpha()), None)


def marc_batch(documents: Sequence[MarcDocument]) -> pa.RecordBatch:
    ids, texts, subjects, labels, languages = zip(*documents, strict=True) if documents else [()] * 5
    codes = as_languages(pa.array(languages, pa.string()))
    return document_batch(texts, ids=ids, subjects=subjects, labels=labels, languages=codes)
