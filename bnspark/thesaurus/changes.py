"""What changed between two releases of a thesaurus. Concepts are matched by URI."""

from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from bnspark.thesaurus.assemble import Reading
from bnspark.thesaurus.graph import children_of
from bnspark.thesaurus.model import PREFERRED, Thesaurus, base_language
from bnspark.thesaurus.report import Finding, Names, listed

_Facts = set[tuple[str, str]]  # a concept's URI, and something said of it as it is printed


def changes(old: Reading, new: Reading, language: str) -> list[Finding]:
    """Those that were found. Labels and links are compared for the concepts that both releases have."""
    before, after = _numbers(old.thesaurus), _numbers(new.thesaurus)
    old_names, names = Names(old.thesaurus, language), Names(new.thesaurus, language)
    was_deprecated, is_deprecated = set(old.deprecated.to_pylist()), set(new.deprecated.to_pylist())
    gone, come = before.keys() - after.keys(), after.keys() - before.keys()
    successors = children_of(new.thesaurus.replaced["concept"], new.thesaurus.replaced["uri"])

    def retired(uri: str) -> str:
        return f"{old_names[before[uri]]}, replaced by {listed(names[c] for c in successors[uri])}"

    def some(title: str, uris: Iterable[str], shown: Names, numbers: dict[str, int]) -> Finding:
        ordered = sorted(uris)
        return Finding(title, len(ordered), (shown[numbers[uri]] for uri in ordered))

    replaced = sorted(gone & successors.keys())
    found = [
        some("Concepts added", come - was_deprecated, names, after),
        some("Concepts no longer deprecated", come & was_deprecated, names, after),
        Finding("Concepts deprecated and replaced", len(replaced), map(retired, replaced)),
        some(
            "Concepts deprecated without a replacement",
            (gone & is_deprecated) - set(replaced),
            old_names,
            before,
        ),
        some("Concepts removed", gone - is_deprecated, old_names, before),
    ]
    kept = before.keys() & after.keys()
    old_facts, new_facts = _facts(old.thesaurus, language), _facts(new.thesaurus, language)
    for what in new_facts:
        differences = _differences(old_facts[what], new_facts[what], kept)
        cases = [f"{names[after[uri]]}: {difference}" for uri, difference in differences]
        found.append(Finding(f"Concepts with other {what}", len(cases), cases))
    moved = _differences(_successors(old.thesaurus), _successors(new.thesaurus), was_deprecated - come)
    found.append(
        Finding("Deprecated concepts with other replacements", len(moved), [f"<{u}>: {d}" for u, d in moved])
    )
    return [finding for finding in found if finding.count]


def _numbers(thesaurus: Thesaurus) -> dict[str, int]:
    return {uri: number for number, uri in enumerate(thesaurus.concepts["uri"].to_pylist())}


def _pairs(uris: pa.ChunkedArray, *parts: str | pa.ChunkedArray) -> _Facts:
    texts = pc.binary_join_element_wise(*parts, "")
    return {(uri, text) for uri, text in zip(uris.to_pylist(), texts.to_pylist(), strict=True) if text}


def _successors(thesaurus: Thesaurus) -> _Facts:
    replaced = thesaurus.replaced
    return _pairs(replaced["uri"], "<", thesaurus.concepts["uri"].take(replaced["concept"]), ">")


def _facts(thesaurus: Thesaurus, language: str) -> dict[str, _Facts]:
    uris, labels, groups = thesaurus.concepts["uri"], thesaurus.labels, thesaurus.groups
    is_ours = pc.field("language").isin([base_language(language), ""])
    is_preferred = pc.field("kind") == PREFERRED

    def texts(table: pa.Table, *tag: str | pa.ChunkedArray) -> _Facts:
        return _pairs(uris.take(table["concept"]), '"', table["text"], '"', *tag)

    def links(table: pa.Table) -> _Facts:
        return _pairs(uris.take(table["concept"]), "<", uris.take(table["other"]), ">")

    foreign = labels.filter(~is_ours)
    return {
        "preferred labels": texts(labels.filter(is_ours & is_preferred)),
        "synonyms": texts(labels.filter(is_ours & ~is_preferred)),
        "broader concepts": links(thesaurus.broader),
        "related concepts": links(thesaurus.related),
        "notations": _pairs(uris, thesaurus.concepts["notation"]),
        "schemes or collections": _pairs(uris.take(groups["concept"]), "<", groups["uri"], ">"),
        "labels in the remaining languages": texts(foreign, "@", foreign["language"]),
    }


def _differences(old: _Facts, new: _Facts, uris: set[str]) -> list[tuple[str, str]]:
    sides: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for verb, facts in (("lost", old - new), ("gained", new - old)):
        for uri, fact in sorted(facts):
            if uri in uris:
                sides[uri][verb].append(fact)
    return [
        (uri, "; ".join(f"{verb} {', '.join(facts)}" for verb, facts in sides[uri].items()))
        for uri in sorted(sides)
    ]
