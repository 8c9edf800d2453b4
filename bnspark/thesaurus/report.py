"""What `bnspark check` says of a thesaurus: what it holds, and what is wrong with it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import numbers
from bnspark.thesaurus.assemble import Reading
from bnspark.thesaurus.graph import Cycle
from bnspark.thesaurus.model import ALTERNATIVE, HIDDEN, PREFERRED, Thesaurus


@dataclass(frozen=True)
class Finding:
    title: str
    count: int
    cases: Iterable[str]  # lazy, since mostly only the first few are shown


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class Names:
    """Concepts as people read them: the URI and the label."""

    def __init__(self, thesaurus: Thesaurus, language: str) -> None:
        self._uris, self._labels = thesaurus.concepts["uri"], thesaurus.display_labels(language)

    def __getitem__(self, concept: int) -> str:
        uri, label = self._uris[concept].as_py(), self._labels[concept].as_py()
        return f"<{uri}>" if label == uri else f"<{uri}> {quoted(label)}"


def contents(reading: Reading, language: str) -> dict[str, str]:
    thesaurus = reading.thesaurus
    count, deprecated = len(thesaurus), len(reading.deprecated)
    kinds = np.bincount(numbers(thesaurus.labels_in(language)["kind"]), minlength=3)
    parents = np.bincount(numbers(thesaurus.broader["concept"]), minlength=count)
    replaced = len(pc.unique(thesaurus.replaced["uri"]))
    found = {"Concepts": f"{count:,}"}
    if deprecated:
        found["Deprecated"] = (
            f"{deprecated:,} more ({count + deprecated:,} in all), {replaced:,} with a replacement"
        )
    return found | {
        "Languages": ", ".join(f"{tag or 'untagged'} ({n:,})" for tag, n in thesaurus.languages().items()),
        f"Labels in {language}": (
            f"{kinds[PREFERRED]:,} preferred, {kinds[ALTERNATIVE]:,} alternative, {kinds[HIDDEN]:,} hidden"
        ),
        "Notations": f"{count - thesaurus.concepts['notation'].null_count:,}",
        "Broader links": f"{len(thesaurus.broader):,}",
        "Top concepts": f"{np.sum(parents == 0):,}",
        "With several broader": f"{np.sum(parents > 1):,}",
        "Related pairs": f"{len(thesaurus.related) // 2:,}",
    }


def groups(thesaurus: Thesaurus) -> Finding:
    sizes = pc.value_counts(thesaurus.groups["uri"]).to_pylist()
    cases = (f"<{size['values']}> ({size['counts']:,})" for size in sorted(sizes, key=lambda s: -s["counts"]))
    return Finding("Schemes and collections, for --include and --exclude", len(sizes), cases)


def problems(reading: Reading, language: str) -> list[Finding]:
    """Those that were found, the gravest first."""
    thesaurus = reading.thesaurus
    names, labels = Names(thesaurus, language), thesaurus.labels_in(language)
    to_deprecated = pc.is_in(reading.dangling["value"], reading.deprecated)
    concepts, is_preferred = numbers(labels["concept"]), numbers(labels["kind"]) == PREFERRED
    unlabelled = np.setdiff1d(np.arange(len(thesaurus)), concepts[is_preferred])
    extra = reading.extra_preferred
    found = [
        Finding(
            "Cycles, each broken at one link", len(reading.cycles), (_cycle(c, names) for c in reading.cycles)
        ),
        _dangling("missing", reading.dangling.filter(pc.invert(to_deprecated))),
        _dangling("deprecated", reading.dangling.filter(to_deprecated)),
        Finding("Concepts without a URI, left out", reading.nameless, ()),
        Finding("Columns of unknown meaning, not read", len(reading.unread_columns), reading.unread_columns),
        Finding(
            f"Concepts without a preferred label in {language}",
            len(unlabelled),
            (names[c] for c in unlabelled),
        ),
        Finding(
            "Second preferred labels in one language, read as alternative",
            len(extra),
            (f"{names[row['concept']]}: {quoted(row['text'])}" for row in _rows(extra)),
        ),
        _ambiguous(labels, names),
    ]
    return [finding for finding in found if finding.count]


def _rows(table: pa.Table) -> Iterator[dict]:
    for batch in table.to_batches(1000):
        yield from batch.to_pylist()


def _cycle(cycle: Cycle, names: Names) -> str:
    dropped = f"dropped the link from {names[cycle.concept]} to"
    if cycle.length == 1:
        return f"{dropped} itself"
    between = [names[concept] for concept in cycle.start[1 : cycle.length - 1]]
    if unshown := cycle.length - 2 - len(between):
        between.append(f"{unshown:,} more")
    way = f", by way of {', '.join(between)}" if between else ""
    return f"{dropped} its broader {names[cycle.broader]}, which is also below it{way}"


def _dangling(kind: str, links: pa.Table) -> Finding:
    cases = (f"<{row['uri']}> {row['link']} <{row['value']}>" for row in _rows(links))
    return Finding(f"Dangling links to {kind} concepts, left out", len(links), cases)


def _ambiguous(labels: pa.Table, names: Names) -> Finding:
    """Labels that several concepts share, whatever the case. The worst are shared as preferred labels."""
    keyed = labels.append_column("key", pc.utf8_lower(labels["text"]))
    keys = numbers(keyed["key"].combine_chunks().dictionary_encode().indices)
    keyed = keyed.filter(np.bincount(keys)[keys] > 1)
    keyed = keyed.append_column("preferred", pc.equal(keyed["kind"], PREFERRED))
    shared = keyed.group_by("key").aggregate([("concept", "distinct"), ("text", "min"), ("preferred", "sum")])
    shared = shared.filter(pc.greater(pc.list_value_length(shared["concept_distinct"]), 1))
    shared = shared.sort_by([("preferred_sum", "descending"), ("key", "ascending")])
    cases = (
        f"{quoted(row['text_min'])}: {listed(names[c] for c in sorted(row['concept_distinct']))}"
        for row in _rows(shared)
    )
    return Finding("Ambiguous labels, shared by several concepts", len(shared), cases)


def listed(items: Iterable[str], most: int = 5) -> str:
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")
