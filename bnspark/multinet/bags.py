"""Documents as bags of terms: the one pass over the text that counting and learning share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from bnspark.arrays import list_parts, numbers, rows_of
from bnspark.jit import kernel
from bnspark.text.tokens import Tokens
from bnspark.text.words import STOP


class Reading(NamedTuple):
    """How words are counted. The word at position i counts 1 + lead * span / (span + i) times."""

    stop_words: bool = False  # whether they count too
    lead: float = 0.0
    span: float = 1.0


@kernel
def _count_terms(
    tokens: tuple[np.ndarray, np.ndarray, np.ndarray], width: int, skip: int, lead: float, span: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets, columns, flags = tokens
    row_offsets = np.zeros(len(offsets), np.int32)
    terms, amounts = np.empty(len(columns), np.int32), np.empty(len(columns), np.float32)
    places, count = np.full(width, -1), 0
    for row in range(len(offsets) - 1):
        for token in range(offsets[row], offsets[row + 1]):
            column = columns[token]
            if column >= 0 and not flags[token] & skip:
                if places[column] < row_offsets[row]:
                    places[column], terms[count], amounts[count] = count, column, 0
                    count += 1
                amounts[places[column]] += 1 + lead * span / (span + token - offsets[row])
        row_offsets[row + 1] = count
    return amounts[:count], terms[:count], row_offsets


def count_terms(tokens: Tokens, reading: Reading, columns: np.ndarray, width: int) -> csr_array:
    """Documents by terms. `columns` has the column of each token, or -1.

    A row keeps its document's order of first use, so sums along it do not depend on the rest of the batch.
    """
    skip = 0 if reading.stop_words else STOP
    parts = _count_terms((tokens.offsets, columns, tokens.flags), width, skip, reading.lead, reading.span)
    return csr_array(parts, shape=(len(tokens), width))


@dataclass(frozen=True)
class Bags:
    """A batch of documents, with its own numbering of terms and of concepts (subjects or categories)."""

    keys: np.ndarray  # uint64 per document, from its content
    amounts: csr_array  # documents by terms
    terms: pa.Array
    concepts: csr_array  # documents by concepts
    concept_names: pa.Array

    @classmethod
    def of(cls, tokens: Tokens, reading: Reading, concepts: pa.Array) -> "Bags":
        """`concepts` has a string, or a list of them, for each document. Null and "" are no concept."""
        listed = pa.types.is_list(concepts.type)
        offsets, names = list_parts(concepts) if listed else (np.arange(len(concepts) + 1), concepts)
        named = numbers(pc.not_equal(names, "").fill_null(False))
        coded = names.filter(named).dictionary_encode()
        entries = (np.ones(len(coded), bool), (rows_of(offsets)[named], numbers(coded.indices)))
        return cls(
            tokens.content_keys(),
            count_terms(tokens, reading, tokens.term, len(tokens.terms)),
            tokens.terms,
            csr_array(entries, shape=(len(tokens), len(coded.dictionary))),
            coded.dictionary,
        )

    def concept_numbers(self, names: pa.Array) -> np.ndarray:
        """Where each of the batch's concepts stands among all of them."""
        return numbers(pc.index_in(self.concept_names, names), np.int32)
