"""Turn statements into a Thesaurus, and keep account of whatever had to be left out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import numbers, whole
from bnspark.thesaurus.graph import Cycle, children_of, find_cycles, reach
from bnspark.thesaurus.model import (
    ALTERNATIVE,
    CONCEPTS,
    FORMER_LABELS,
    HIDDEN,
    LABELS,
    LINKS,
    NAMED,
    PREFERRED,
    Thesaurus,
    base_language,
)
from bnspark.thesaurus.statements import BLANK_NODE, Says, Statements

_NAME = HIDDEN + 1
_KINDS = {Says.PREFERRED: PREFERRED, Says.ALTERNATIVE: ALTERNATIVE, Says.HIDDEN: HIDDEN, Says.NAME: _NAME}


@dataclass(frozen=True)
class Reading:
    """A thesaurus, and what its files hold beside it."""

    thesaurus: Thesaurus
    deprecated: pa.Array  # URIs, sorted
    cycles: list[Cycle]
    dangling: pa.Table  # uri, link, value: links of which only `uri` is a current concept
    extra_preferred: pa.Table  # LABELS that were a concept's second preferred label under one language tag
    nameless: int  # concepts without a URI
    unread_columns: Sequence[str] = ()

    def omissions(self) -> list[str]:
        counts = {
            "links that closed a cycle": len(self.cycles),
            "links to missing or deprecated concepts": len(self.dangling),
            "concepts without a URI": self.nameless,
            "columns of unknown meaning": len(self.unread_columns),
        }
        return [f"{what} ({count:,})" for what, count in counts.items() if count]


def assemble(statements: Statements) -> Reading:
    successors = statements[Says.REPLACED_BY].filter(pc.field("uri") != pc.field("value"))
    deprecated = _sorted_set(pa.concat_tables([statements[Says.DEPRECATED], successors])["uri"])
    stated = _sorted_set(statements[Says.CONCEPT]["uri"])
    is_nameless = pc.starts_with(stated, BLANK_NODE)
    uris = stated.filter(pc.invert(pc.or_(is_nameless, pc.is_in(stated, deprecated))))

    all_labels = _stated_labels(statements)
    labels, extra_preferred = _labels(all_labels, uris)
    broader, loose_broader = _links(statements[Says.BROADER], uris, "broader", "narrower")
    related, loose_related = _links(statements[Says.RELATED], uris, "related", "related")
    hierarchy = _link_table(broader, len(uris))
    cycles = find_cycles(hierarchy)
    if cycles:
        hierarchy = _link_table(broader, len(uris), without=[(c.concept, c.broader) for c in cycles])
    related = related[:, related[0] != related[1]]
    thesaurus = Thesaurus(
        concepts=pa.table([uris, _notations(statements[Says.NOTATION], uris)], schema=CONCEPTS),
        labels=labels,
        broader=hierarchy,
        related=_link_table(np.hstack([related, related[::-1]]), len(uris)),
        groups=_groups(statements, uris),
        replaced=_replaced(successors, uris),
        former_labels=_former_labels(all_labels, deprecated),
    )
    dangling = _tidy(pa.concat_tables([loose_broader, loose_related]))
    return Reading(thesaurus, deprecated, cycles, dangling, extra_preferred, is_nameless.true_count)


def _sorted_set(values: pa.ChunkedArray) -> pa.Array:
    return pc.unique(values).sort()


def _numbered(column: pa.ChunkedArray, uris: pa.Array) -> np.ndarray:
    """Each URI's concept number, or -1."""
    return numbers(pc.index_in(column, uris).fill_null(-1))


def _changes(*columns: np.ndarray) -> np.ndarray:
    """Marks each row that differs from the one before it."""
    marks = np.ones(len(columns[0]), bool)
    marks[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return marks


def _plain(table: pa.Table) -> pa.Table:
    """The same rows in fresh buffers, which hold no trace of how they were made."""
    columns = [pa.concat_arrays([pa.array([], column.type), *column.chunks]) for column in table.columns]
    return pa.table(columns, schema=table.schema)


def _tidy(table: pa.Table) -> pa.Table:
    """Sorted, and without repeats."""
    table = table.sort_by([(name, "ascending") for name in table.column_names])
    codes = [numbers(whole(column).dictionary_encode().indices) for column in table.columns]
    return _plain(table.filter(_changes(*codes)))


def _single_spaced(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """A label that runs over two lines of its file is the same label, and must fit one cell of a TSV."""
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, r"[\x00- ]{2,}|[\x00-\x1f]", " "))


def _stated_labels(statements: Statements) -> pa.Table:
    """uri, text, tag (in lower case), language (its first part) and kind."""
    tables = [statements[says] for says in _KINDS]
    stated = pa.concat_tables(tables)
    kinds = np.repeat(np.array(list(_KINDS.values()), np.int8), [table.num_rows for table in tables])
    tags = whole(stated["language"]).dictionary_encode()
    languages = pa.array([base_language(tag) for tag in tags.dictionary.to_pylist()], pa.string())
    table = pa.table(
        {
            "uri": stated["uri"],
            "text": _single_spaced(stated["value"]),
            "tag": pc.utf8_lower(tags.dictionary).take(tags.indices),
            "language": languages.take(tags.indices),
            "kind": kinds,
        }
    )
    return table.filter(pc.not_equal(table["text"], ""))


def _ranks(texts: pa.ChunkedArray) -> np.ndarray:
    """Numbers that sort as the texts do."""
    encoded = whole(texts).dictionary_encode()
    return numbers(pc.rank(encoded.dictionary), np.int32)[numbers(encoded.indices)]


def _labels(stated: pa.Table, uris: pa.Array) -> tuple[pa.Table, pa.Table]:
    """LABELS with one preferred label for a concept and language, and those that had to give way."""
    concepts = _numbered(stated["uri"], uris)
    stated, concepts = stated.drop_columns("uri").filter(concepts >= 0), concepts[concepts >= 0]
    language, tag, text = (_ranks(stated[name]) for name in ("language", "tag", "text"))
    kind = numbers(stated["kind"])

    def table(rows: np.ndarray) -> pa.Table:
        columns = [concepts[rows], stated["text"].take(rows), stated["language"].take(rows), kind[rows]]
        return _plain(pa.table(columns, schema=LABELS))

    # "en" sorts before "en-gb", so a regional label is the preferred one only where there is no plain one.
    rows = np.flatnonzero((kind == PREFERRED) | (kind == _NAME))
    rows = rows[np.lexsort((text[rows], tag[rows], kind[rows], language[rows], concepts[rows]))]
    is_first = _changes(concepts[rows], language[rows])
    is_extra = ~_changes(concepts[rows], tag[rows]) & _changes(text[rows]) & (kind[rows] == PREFERRED)
    kind[kind == PREFERRED] = ALTERNATIVE
    kind[rows[is_first]] = PREFERRED

    kept = np.flatnonzero(kind != _NAME)
    kept = kept[np.lexsort((kind[kept], text[kept], language[kept], concepts[kept]))]
    kept = kept[_changes(concepts[kept], language[kept], text[kept])]
    kept = kept[np.lexsort((kind[kept], language[kept], concepts[kept]))]
    return table(kept), table(rows[is_extra])


def _former_labels(stated: pa.Table, deprecated: pa.Array) -> pa.Table:
    former = stated.filter(pc.is_in(stated["uri"], deprecated))
    former = former.filter(np.isin(numbers(former["kind"]), (PREFERRED, _NAME)))
    return _tidy(former.select(FORMER_LABELS.names))


def _notations(stated: pa.Table, uris: pa.Array) -> pa.Array:
    """Each concept's first notation in alphabetical order, or null."""
    stated = pa.table({"uri": stated["uri"], "value": _single_spaced(stated["value"])})
    stated = stated.filter(pc.not_equal(stated["value"], "")).sort_by("value")
    return whole(stated["value"]).take(pc.index_in(uris, whole(stated["uri"])))


def _links(stated: pa.Table, uris: pa.Array, name: str, inverse: str) -> tuple[np.ndarray, pa.Table]:
    """The links between concepts as two rows of numbers, and the links that have one end outside."""
    ends = np.array([_numbered(stated["uri"], uris), _numbered(stated["value"], uris)])
    known = ends >= 0
    loose = []
    for inside, link, columns in ((0, name, ["uri", "value"]), (1, inverse, ["value", "uri"])):
        rows = stated.filter(known[inside] & ~known[1 - inside]).select(columns)
        loose.append(rows.rename_columns(["uri", "value"]).add_column(1, "link", pa.repeat(link, len(rows))))
    return ends[:, known.all(axis=0)], pa.concat_tables(loose)


def _link_table(ends: np.ndarray, count: int, without: list[tuple[int, int]] | None = None) -> pa.Table:
    keys = np.sort(ends[0].astype(np.int64) * count + ends[1])
    keys = keys[_changes(keys)]
    if without:
        keys = keys[~np.isin(keys, [concept * count + other for concept, other in without])]
    return pa.table([part.astype(np.int32) for part in np.divmod(keys, max(count, 1))], schema=LINKS)


def _named_table(names: pa.ChunkedArray, members: pa.ChunkedArray, uris: pa.Array) -> pa.Table:
    table = pa.table([names, pc.index_in(members, uris)], schema=NAMED).drop_null()
    return _tidy(table.filter(pc.invert(pc.starts_with(table["uri"], BLANK_NODE))))


def _strings(values: list[str]) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(values, pa.string())])


def _groups(statements: Statements, uris: pa.Array) -> pa.Table:
    schemes, collections = statements[Says.IN_SCHEME], statements[Says.IN_COLLECTION]
    members = children_of(collections["uri"], collections["value"])
    names: list[str] = []
    inside: list[str] = []
    for collection in members:
        if not collection.startswith(BLANK_NODE):
            found = reach(members[collection], members)
            names.extend([collection] * len(found))
            inside.extend(found)
    stated = pa.concat_tables(
        [schemes.select(["value", "uri"]), pa.table({"value": _strings(names), "uri": _strings(inside)})]
    )
    return _named_table(stated["value"], stated["uri"], uris)


def _replaced(successors: pa.Table, uris: pa.Array) -> pa.Table:
    """Follows each chain of replacements back from the current concept that ends it."""
    predecessors = children_of(successors["uri"], successors["value"])
    pairs: dict[str, list[str]] = defaultdict(list)
    for current in uris.filter(pc.is_in(uris, whole(successors["value"]))).to_pylist():
        found = reach(predecessors[current], predecessors)
        pairs["old"].extend(found)
        pairs["new"].extend([current] * len(found))
    return _named_table(_strings(pairs["old"]), _strings(pairs["new"]), uris)
