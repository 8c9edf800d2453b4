"""Counts for each subject, and the break-even points, which move one threshold across all documents.

Each subject's suggestions are counted by level of score, and the counts meet in one task.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bnspark.arrays import numbers, pair_keys
from bnspark.counting import add_up
from bnspark.evaluation.options import DEPTH
from bnspark.evaluation.tally import Marked, ratio

_STEPS = 64  # levels for each unit of log-odds, so a level spans odds that differ by 1.6%
_END = 128 * _STEPS  # past the log-odds of every float32 between 0 and 1
# Levels that hold a subject's other counts. Levels of scores ascend from 0 as the score falls.
_WANTED, _KEPT, _FIRST_FIVE = -1, -2, -3


def _levels(scores: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Scores of exactly 1, or 0, say nothing across documents, so those go by their rank in their own."""
    with np.errstate(divide="ignore"):
        steps = np.rint((np.log1p(-scores) - np.log(scores)) * _STEPS)
    tied = np.where(np.isinf(steps), np.minimum(ranks, DEPTH), 0)
    return (np.clip(steps, -_END, _END) + _END + tied).astype(np.int32)


def level_counts(marked: Marked) -> pa.Table:
    """Rows to add up by concept and level."""
    concepts, right = marked.ranking.concepts, marked.right
    parts: list[tuple[Any, ...]] = [
        (concepts, _levels(marked.ranking.scores, marked.ranks), right),
        (marked.subjects, _WANTED, 0),
    ]
    for level, chosen in ((_KEPT, marked.kept), (_FIRST_FIVE, marked.ranks < 5)):
        parts.append((concepts[chosen], level, right[chosen]))
    # One sort of packed keys is several times faster than grouping them by hash.
    keys = np.concatenate([pair_keys(c, (level + 3) << 1 | hit) for c, level, hit in parts])
    keys.sort()
    starts = np.flatnonzero(np.diff(keys >> 1, prepend=-1))
    return pa.table(
        {
            "concept": (keys[starts] >> 32).astype(np.int32),
            "level": ((keys[starts] & 0xFFFFFFFF) >> 1).astype(np.int32) - 3,
            "count": np.diff(starts, append=len(keys)),
            "right": np.add.reduceat(keys & 1, starts),
        }
    )


def _right_among_best(
    groups: np.ndarray, counts: np.ndarray, right: np.ndarray, best: np.ndarray
) -> np.ndarray:
    """For each group, whose levels are in order, how many of its `best` suggestions are right.

    The level that straddles the cut counts in proportion, as it would on average if ties were drawn by lot.
    """
    before = np.cumsum(counts) - counts
    before -= before[np.searchsorted(groups, groups)]
    return np.bincount(groups, right * np.clip((best[groups] - before) / counts, 0, 1), len(best))


def summarize(counts: pa.Table) -> tuple[pa.Table, pa.Table]:
    """From all the counts of some subjects: a row for each subject, and one for each level."""
    concepts, levels = numbers(counts["concept"], np.int64), numbers(counts["level"])
    order = np.argsort(pair_keys(concepts, levels + 3))
    concepts, levels = concepts[order], levels[order]
    count, right = numbers(counts["count"])[order], numbers(counts["right"])[order]
    first = np.diff(concepts, prepend=-1) != 0
    groups, size = np.cumsum(first) - 1, first.sum()

    def at(level: int, values: np.ndarray) -> np.ndarray:
        found = np.zeros(size, np.int64)
        found[groups[levels == level]] = values[levels == level]
        return found

    wanted, scored = at(_WANTED, count), levels >= 0
    subjects = {
        "concept": concepts[first],
        "wanted": wanted,
        "suggested": at(_KEPT, count),
        "right": at(_KEPT, right),
        "suggested_in_five": at(_FIRST_FIVE, count),
        "right_in_five": at(_FIRST_FIVE, right),
        "break_even": ratio(_right_among_best(groups[scored], count[scored], right[scored], wanted), wanted),
    }
    pooled = pa.table({"level": levels[scored], "count": count[scored], "right": right[scored]})
    return pa.table(subjects), add_up([pooled], ["level"])


@dataclass(frozen=True)
class SubjectCounts:
    """Each array has an entry for every concept of the thesaurus."""

    wanted: np.ndarray
    suggested: np.ndarray
    right: np.ndarray
    suggested_in_five: np.ndarray
    right_in_five: np.ndarray
    break_even: np.ndarray
    micro_break_even: float

    @classmethod
    def of(cls, summaries: list[tuple[pa.Table, pa.Table]], concept_count: int) -> "SubjectCounts":
        subjects = pa.concat_tables(table for table, _ in summaries)
        columns = {}
        for name in subjects.column_names[1:]:
            values = numbers(subjects[name])
            columns[name] = np.zeros(concept_count + 1, values.dtype)  # the last is for unknown subjects
            columns[name][numbers(subjects["concept"])] = values
        levels = add_up((table for _, table in summaries), ["level"]).sort_by("level")
        wanted = columns["wanted"].sum(keepdims=True)
        one_group = np.zeros(len(levels), np.int64)
        right = _right_among_best(one_group, numbers(levels["count"]), numbers(levels["right"]), wanted)
        arrays = {name: values[:-1] for name, values in columns.items()}
        return cls(**arrays, micro_break_even=float(ratio(right, wanted)[0]))
