"""Bring suggestions from files together with their documents, in tasks, whatever the order of either."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import (
    group_offsets,
    list_array,
    list_parts,
    members_of,
    numbers,
    pair_keys,
    ranges,
    rows_of,
)
from bnspark.corpus.records import BATCH_ROWS
from bnspark.engine import Dataset, Ledger
from bnspark.errors import BnsparkError
from bnspark.evaluation.indexing import Judge, Ranked
from bnspark.evaluation.suggestion_files import Naming, Piece
from bnspark.hashing import sequence_keys, string_keys
from bnspark.indexer.ranking import Ranking

SHOWN_CHARACTERS = 1500  # of a sample document in a report
_NOTHING = -1  # the concept that stands for an empty list
_ENTRIES = pa.schema(
    {
        "key": pa.uint64(),
        "list": pa.uint64(),
        "concept": pa.int32(),
        "score": pa.float64(),
        "place": pa.int64(),
    }
)


def _keys(names: pa.Array, naming: Naming) -> np.ndarray:
    if naming == "stem":
        names = pc.replace_substring_regex(names, r"^.*/|\.\w+$", "")
    return string_keys(pc.utf8_normalize(pc.utf8_trim_whitespace(names), "NFD"))


def _entries(listed: pa.RecordBatch, piece: Piece, judge: Judge, first_place: int) -> pa.Table:
    """A row for each suggestion, and one for each document's list as a whole."""
    offsets, results = list_parts(listed["results"])
    uris, scores = results.flatten()
    found, known, _ = judge.resolver.resolve(list_array(np.arange(len(uris) + 1), uris))
    # Subjects that the thesaurus lacks get numbers past its end, so that they too can be told apart.
    outside, concepts = len(judge.allowed), np.append(known, 0)[found[:-1]]
    unknown = np.diff(found) == 0
    concepts[unknown] = outside + (string_keys(uris.filter(unknown)) >> np.uint64(34))
    counted = numbers(uris.is_valid()) & np.append(judge.allowed, True)[np.minimum(concepts, outside)]
    for row in rows_of(offsets)[counted & ~np.isfinite(numbers(scores))][:1]:
        raise BnsparkError(
            f"--suggestions has a subject without a score, for {listed['name'][row].as_py()[:80]!r}."
        )
    keys = _keys(listed["name"], piece.naming)
    lists = sequence_keys(offsets, concepts.astype(np.uint64) + np.uint64(1)) * np.uint64(piece.whole)
    owners = np.concatenate([rows_of(offsets)[counted], np.arange(len(keys))])
    columns = [
        keys[owners],
        lists[owners],
        np.append(concepts[counted], np.full(len(keys), _NOTHING)),
        np.append(numbers(scores)[counted], np.zeros(len(keys))),
        first_place + np.arange(len(owners)),
    ]
    return pa.table(columns, schema=_ENTRIES)


def _scatter(table: pa.Table, partitions: int) -> Iterator[tuple[int, pa.Table]]:
    homes = (numbers(table["key"]) % np.uint64(partitions)).astype(np.int64)
    return ((home, table.take(rows)) for home, rows in members_of(homes))


def _rankings(entries: pa.Table, outside: int) -> tuple[np.ndarray, np.ndarray, Ranking, int]:
    """The distinct keys, those that came with differing lists, a ranking for each, and the odd scores."""
    keys, lists, concepts, scores, places = (numbers(column) for column in entries.columns)
    order = np.lexsort((places, -scores, lists, keys))
    keys, lists, concepts, scores = keys[order], lists[order], concepts[order], scores[order]
    distinct, firsts, owners = np.unique(keys, return_index=True, return_inverse=True)
    in_first_list = lists == lists[firsts][owners]
    once = np.zeros(len(keys), bool)  # a subject counts once, at its best score
    once[np.unique(pair_keys(owners, concepts + 1), return_index=True)[1]] = True
    kept = in_first_list & once & (concepts != _NOTHING)
    concepts = np.minimum(concepts, outside)
    ranking = Ranking(
        group_offsets(owners[kept], len(distinct)), concepts[kept], scores[kept].clip(0, 1).astype(np.float32)
    )
    return distinct, keys[~in_first_list], ranking, int(np.sum(scores != scores.clip(0, 1)))


def _taken(ranking: Ranking, rows: np.ndarray) -> Ranking:
    """A row of -1 takes an empty list."""
    offsets, places = ranges(ranking.offsets[rows], np.append(np.diff(ranking.offsets), 0)[rows])
    return Ranking(offsets, ranking.concepts[places], ranking.scores[places])


def match_suggestions(
    documents: Dataset[pa.RecordBatch], pieces: Sequence[Piece], judge: Judge, counts: Ledger
) -> Dataset[Ranked]:
    """A document that the files lack gets no suggestions. Each task tells `counts` what did not match."""
    engine, naming = documents.engine, pieces[0].naming
    shared, partitions = engine.share(judge), documents.partitions + len(pieces)
    outside, shown = len(judge.allowed), (SHOWN_CHARACTERS + 1) * judge.sampling

    def send_documents(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, pa.Table]]:
        for batch in batches:
            columns = {
                "key": _keys(batch["text" if naming == "text" else "id"], naming),
                "id": batch["id"],
                "text": pc.utf8_slice_codeunits(batch["text"], 0, shown),
                "subjects": batch["subjects"],
            }
            yield from _scatter(pa.table(columns), partitions)

    def send_entries(number: int, one: Iterator[Piece]) -> Iterator[tuple[int, pa.Table]]:
        place = number << 40
        for piece in one:
            for listed in piece.read():
                entries = _entries(listed, piece, shared(), place)
                place += len(entries)
                yield from _scatter(entries, partitions)

    def join(number: int, arrived: Iterator[pa.Table]) -> Iterator[Ranked]:
        tables = list(arrived)
        entries = pa.concat_tables([_ENTRIES.empty_table(), *(t for t in tables if t.schema == _ENTRIES)])
        keys, doubled, ranking, odd = _rankings(entries, outside)
        found: dict[str, Any] = {
            "odd_scores": odd,
            "unknown_suggestions": np.count_nonzero(ranking.concepts == outside),
        }
        used, matched, missing = np.zeros(len(keys) + 1, bool), 0, 0
        own = [table for table in tables if table.schema != _ENTRIES]
        for batch in pa.concat_tables(own).combine_chunks().to_batches(BATCH_ROWS) if own else ():
            if naming != "text":  # copies of one text may share any of their lists
                _refuse_doubled(batch, doubled)
            rows = numbers(pc.index_in(batch["key"], pa.array(keys)).fill_null(-1))
            used[rows] = True
            matched, missing = matched + int(np.sum(rows >= 0)), missing + int(np.sum(rows < 0))
            yield batch, _taken(ranking, rows)
        found |= {"matched": matched, "not_in_suggestions": missing, "not_in_corpus": np.sum(~used[:-1])}
        counts.put(number, {name: int(count) for name, count in found.items()})

    sent = documents.map_partitions(send_documents).union(
        engine.distribute(pieces).map_numbered(send_entries)
    )
    return sent.shuffle(partitions).map_numbered(join)


def _refuse_doubled(documents: pa.RecordBatch, doubled: np.ndarray) -> None:
    if ids := documents["id"].filter(np.isin(numbers(documents["key"]), doubled)).to_pylist():
        raise BnsparkError(
            f"--suggestions has differing lists for the document {min(ids)!r}. Give each document an id of "
            "its own, and score one run at a time."
        )
