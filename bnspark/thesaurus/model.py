"""A thesaurus as a few Arrow tables. A concept's number is its row, and rows are in URI order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import numbers, whole
from bnspark.errors import BnsparkError, UsageError
from bnspark.thesaurus.graph import children_of, reach

PREFERRED, ALTERNATIVE, HIDDEN = 0, 1, 2

CONCEPTS = pa.schema([("uri", pa.string()), ("notation", pa.string())])
# language is the tag's first part in lower case ("en" for en-GB), or "" for an untagged label.
LABELS = pa.schema(
    [("concept", pa.int32()), ("text", pa.string()), ("language", pa.string()), ("kind", pa.int8())]
)
LINKS = pa.schema([("concept", pa.int32()), ("other", pa.int32())])
NAMED = pa.schema([("uri", pa.string()), ("concept", pa.int32())])
FORMER_LABELS = pa.schema([("uri", pa.string()), ("text", pa.string()), ("language", pa.string())])

_PART_PREFIX = "thesaurus_"
_SUBTREE = "subtree:"


def base_language(tag: str) -> str:
    return tag.strip().lower().replace("_", "-").partition("-")[0]


def without_brackets(uri: str) -> str:
    uri = uri.strip()
    return uri[1:-1].strip() if uri.startswith("<") and uri.endswith(">") else uri


@dataclass(frozen=True)
class Thesaurus:
    """Every table is sorted and free of repeats, so equal thesauri are equal byte for byte."""

    concepts: pa.Table  # CONCEPTS: those that may be suggested, so none is deprecated
    labels: pa.Table  # LABELS, in every language; a concept has at most one preferred label in each
    broader: pa.Table  # LINKS from a concept to a broader one, with no cycle
    related: pa.Table  # LINKS, in both directions
    groups: pa.Table  # NAMED: a scheme or collection, and each concept in it
    replaced: pa.Table  # NAMED: a deprecated URI, and each concept that replaces it
    # FORMER_LABELS: the preferred labels of deprecated concepts, which old records still carry
    former_labels: pa.Table = field(default_factory=FORMER_LABELS.empty_table)

    def __len__(self) -> int:
        return self.concepts.num_rows

    def to_parts(self) -> dict[str, pa.Table]:
        """The tables, under the names that they have in a model."""
        return {_PART_PREFIX + table.name: getattr(self, table.name) for table in fields(self)}

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any]) -> "Thesaurus":
        """Picks the thesaurus out of all the parts of a model."""
        return cls(*(parts[_PART_PREFIX + table.name] for table in fields(cls)))

    def languages(self) -> dict[str, int]:
        """How many concepts have a label in each language, commonest first. Untagged labels are under ""."""
        counts = self.labels.group_by("language").aggregate([("concept", "count_distinct")])
        found = zip(counts["language"].to_pylist(), counts["concept_count_distinct"].to_pylist(), strict=True)
        return dict(sorted(found, key=lambda pair: (-pair[1], pair[0])))

    def require_language(self, language: str) -> None:
        if pc.any(pc.equal(self.labels["language"], base_language(language))).as_py():
            return
        present = self.languages()
        # A few untagged codes or Latin names do not make an English thesaurus a German one.
        if present and 2 * present.get("", 0) >= max(present.values()):
            return
        listed = ", ".join(f"{tag or 'untagged'} ({count:,})" for tag, count in present.items())
        raise BnsparkError(
            f"The thesaurus has no labels in the language {language!r}. "
            + (f"Its concepts are labelled in: {listed}." if present else "It has no labels at all.")
        )

    def labels_in(self, language: str) -> pa.Table:
        """LABELS: those tagged with the language, and the untagged ones."""
        self.require_language(language)
        return self.labels.filter(pc.is_in(self.labels["language"], pa.array([base_language(language), ""])))

    def display_labels(self, language: str) -> pa.StringArray:
        """One label for each concept: in the language, else untagged, English, any other, or its URI."""
        self.require_language(language)
        labels = self.labels.filter(pc.not_equal(self.labels["kind"], HIDDEN))
        choices = pa.array([base_language(language), "", "en"])
        choice = numbers(pc.index_in(labels["language"], choices).fill_null(len(choices)))
        concepts = numbers(labels["concept"])
        order = np.lexsort((choice, numbers(labels["kind"]), choice >= 2, concepts))
        labelled, first = np.unique(concepts[order], return_index=True)
        rows = np.full(len(self), -1)
        rows[labelled] = order[first]
        return whole(pc.coalesce(labels["text"].take(pa.array(rows, mask=rows < 0)), self.concepts["uri"]))

    def select(self, include: Sequence[str] = (), exclude: Sequence[str] = ()) -> np.ndarray:
        """For each concept, whether `include` names it (or is empty) and `exclude` does not.

        A name is the URI of a concept, scheme or collection, or "subtree:URI" for a concept and all below it.
        """
        chosen = np.full(len(self), not include)
        if include:
            chosen[self._named(include, "--include")] = True
        if exclude:
            chosen[self._named(exclude, "--exclude")] = False
        if not chosen.any():
            raise UsageError("--include and --exclude leave no concept to suggest.")
        return chosen

    def _named(self, names: Sequence[str], option: str) -> list[int]:
        number = {uri: row for row, uri in enumerate(self.concepts["uri"].to_pylist())}
        found: list[int] = []
        roots: list[int] = []
        for name in names:
            is_subtree = name.startswith(_SUBTREE)
            uri = without_brackets(name.removeprefix(_SUBTREE))
            members = [number[uri]] if uri in number else _concepts_named(self.groups, uri)
            if not members:
                raise UsageError(f"{option} {name}: {self._why_unknown(uri)}")
            (roots if is_subtree else found).extend(members)
        if roots:
            found.extend(reach(roots, children_of(self.broader["concept"], self.broader["other"])))
        return found

    def _why_unknown(self, uri: str) -> str:
        if successors := _concepts_named(self.replaced, uri):
            uris = ", ".join(self.concepts["uri"].take(successors).to_pylist())
            return f"this concept is deprecated. Name what replaces it: {uris}"
        groups = pc.unique(self.groups["uri"]).to_pylist()
        example = f"A concept's URI looks like {self.concepts['uri'][0]}"
        if groups:
            example += f" and a scheme's or collection's like {groups[0]}"
        return f"the thesaurus has no current concept, scheme or collection with this URI. {example}"


def _concepts_named(table: pa.Table, uri: str) -> list[int]:
    concepts: list[int] = table["concept"].filter(pc.equal(table["uri"], uri)).to_pylist()
    return concepts
