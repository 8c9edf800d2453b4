"""Say why each concept was suggested, by walking the arcs that made its score."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import group_offsets, list_array, rows_of, struct_array
from bnspark.indexer.ranking import Ranking, offer
from bnspark.indexer.tables import Table
from bnspark.jit import kernel
from bnspark.text.passages import Passages
from bnspark.text.tokens import Tokens

MATCHES, NEIGHBOURS, TERMS = 5, 3, 3  # how many of each an explanation has at most
# What the supporting concept is to the suggested one.
RELATIONS = ("narrower", "broader", "related", "often assigned together")


class Contributions(NamedTuple):
    """The strongest arcs into each suggestion, ordered by suggestion and then by strength."""

    suggestions: np.ndarray
    entries: np.ndarray  # in the documents' rows
    arcs: np.ndarray  # in the table
    amounts: np.ndarray


class Reasons(NamedTuple):
    """The first array of `matches`, `neighbours` and `terms` has the suggestion that each item is for."""

    labels: np.ndarray  # per suggestion: a label's number, or -1
    partial: np.ndarray  # per suggestion: the text has only some of the label's words, or has them apart
    matches: tuple[np.ndarray, np.ndarray]  # and their first and last tokens
    neighbours: tuple[np.ndarray, np.ndarray, np.ndarray]  # and their concepts and relations
    terms: tuple[np.ndarray, np.ndarray, np.ndarray]  # and their first and last tokens, and weights


def contributions(
    rows: Table, table: Table, offsets: np.ndarray, targets: np.ndarray, limit: int
) -> Contributions:
    """Which of each document's entries add most to each of its targets. A target of -1 gets none."""
    width = max(int(table.columns.max(initial=0)), int(targets.max(initial=0))) + 1
    found, amounts = np.full((len(targets), limit), -1, np.int64), np.zeros((len(targets), limit), np.float32)
    _contributions(
        rows, table, offsets, targets.astype(np.int32), np.full(width + 1, -1, np.int32), found, amounts
    )
    kept = found >= 0
    return Contributions(np.nonzero(kept)[0], found[kept] >> 32, found[kept] & 0xFFFFFFFF, amounts[kept])


@kernel
def _contributions(
    rows: Table,
    table: Table,
    offsets: np.ndarray,
    targets: np.ndarray,
    place: np.ndarray,
    found: np.ndarray,
    amounts: np.ndarray,
) -> None:
    counts = np.zeros(len(targets), np.int64)
    for document in range(len(offsets) - 1):
        for i in range(offsets[document], offsets[document + 1]):
            place[targets[i]] = i
        for entry in range(rows.offsets[document], rows.offsets[document + 1]):
            source = rows.columns[entry]
            for arc in range(table.offsets[source], table.offsets[source + 1]):
                i, amount = place[table.columns[arc]], rows.values[entry] * table.values[arc]
                if i >= 0 and amount > 0:
                    counts[i] = offer(
                        found[i], amounts[i], counts[i], int(np.int64(entry) << 32 | np.int64(arc)), amount
                    )
        for i in range(offsets[document], offsets[document + 1]):
            place[targets[i]] = -1


def explanations(
    reasons: Reasons, ranking: Ranking, tokens: Tokens, labels: pa.Array, uris: pa.Array, names: pa.Array
) -> pa.StructArray:
    """One explanation for each suggestion. `labels` are the labels' texts, and `names` the concepts'."""
    passages, documents = Passages(tokens), rows_of(ranking.offsets)

    def lists(suggestions: np.ndarray, fields: dict[str, pa.Array | np.ndarray]) -> pa.Array:
        offsets = group_offsets(suggestions, len(documents))
        return list_array(offsets, struct_array(fields).take(np.argsort(suggestions, kind="stable")))

    matched, spans = reasons.matches
    in_text_order = np.argsort(spans[:, 0], kind="stable")
    matched, spans = matched[in_text_order], spans[in_text_order]
    supported, concepts, relations = reasons.neighbours
    neighbours = {"uri": uris.take(concepts), "label": names.take(concepts)}
    weighted, term_spans, weights = reasons.terms
    return struct_array(
        {
            "label": labels.take(pa.array(reasons.labels, mask=reasons.labels < 0)),
            "partial": pa.array(reasons.partial, mask=reasons.labels < 0),
            "matches": lists(matched, passages.fields(documents[matched], spans)),
            "neighbours": lists(supported, neighbours | {"relation": pa.array(RELATIONS).take(relations)}),
            "terms": lists(weighted, passages.fields(documents[weighted], term_spans) | {"weight": weights}),
        }
    )
