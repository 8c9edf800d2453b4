"""The `dependencies` job: each term's strongest partners, in the whole corpus or in each category."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, vstack

from bnspark.arrays import members_of, numbers, offsets_of, rows_of, whole
from bnspark.batch.run import Run
from bnspark.corpus.open import Corpus
from bnspark.hashing import draws_of
from bnspark.matrices import presence, renumbered
from bnspark.multinet.bags import Bags, Reading
from bnspark.multinet.counts import concept_sizes
from bnspark.multinet.options import DependencyOptions
from bnspark.multinet.partners import PARTNERS, strongest_partners
from bnspark.text.analyzer import Analyzer


class _Piece(NamedTuple):
    matrix: csr_array
    terms: pa.Array  # the names of its columns


def _joined(pieces: list[_Piece], min_documents: int) -> _Piece:
    """One matrix, whose columns are in order of name, so that ties fall the same way in every run."""
    names = pc.unique(pa.chunked_array([piece.terms for piece in pieces])).sort()
    columns = numbers(pc.index_in(pa.chunked_array([piece.terms for piece in pieces]), names), np.int32)
    starts = offsets_of(np.array([len(piece.terms) for piece in pieces]))
    parts = [renumbered(piece.matrix, columns[starts[i] :], len(names)) for i, piece in enumerate(pieces)]
    matrix = vstack(parts, format="csr")
    common = np.bincount(matrix.indices, minlength=len(names)) >= min_documents
    columns = np.where(common, np.arange(len(names), dtype=np.int32), -1)
    return _Piece(renumbered(matrix, columns, len(names)), names.cast(pa.string()))


def dependencies(run: Run, analyzer: Analyzer, corpus: Corpus, options: DependencyOptions) -> None:
    def read(batch: pa.RecordBatch) -> Bags:
        groups = batch["label"] if options.per_category else pa.repeat("all", len(batch))
        return Bags.of(analyzer.tokens(batch), Reading(), groups)

    bags = run.read(corpus).map(read).cache()
    with run.stage("reading"):
        sizes = concept_sizes(bags).sort_by([("entries", "descending"), ("concept", "ascending")])
    run.check_records()
    groups, entries = whole(sizes["concept"]), np.maximum(numbers(sizes["entries"]), 1)
    rates = options.max_postings / entries
    # A group's tasks all get its postings, and each takes a block of its terms.
    blocks = np.ceil(entries / entries.sum() * run.engine.parallelism).astype(np.int64)
    first_task = offsets_of(blocks)
    group_of = rows_of(first_task)

    def scatter(batches: Iterator[Bags]) -> Iterator[tuple[int, _Piece]]:
        for batch in batches:
            rows, present = rows_of(batch.concepts.indptr), presence(batch.amounts, bool)
            own = batch.concept_numbers(groups)[batch.concepts.indices]
            sampled = draws_of(batch.keys[rows]) < rates[own]
            rows = rows[sampled]
            for group, members in members_of(own[sampled]):
                matrix = present[rows[members]]
                used = np.unique(matrix.indices)
                piece = _Piece(matrix[:, used], batch.terms.take(used))
                yield from ((task, piece) for task in range(first_task[group], first_task[group + 1]))

    def rank(task: int, arrived: Iterator[_Piece]) -> Iterator[pa.RecordBatch]:
        group = group_of[task]
        if pieces := list(arrived):
            share = task - first_task[group], blocks[group]
            matrix, names = _joined(pieces, options.min_documents)
            pieces.clear()
            for rows in strongest_partners(matrix, names, options.dependence, options.top, *share):
                category = pa.repeat(groups[group], len(rows))
                yield rows.add_column(0, "category", category) if options.per_category else rows

    if (rates < 1).any():
        whose = f" of {(rates < 1).sum()} of the categories" * options.per_category
        run.notes.append(
            f"The figures{whose} come from a sample. --max-postings {entries.max()} counts every document, "
            "with more memory."
        )
    if options.per_category:
        read_count, rejected = run.records()
        unlabelled = read_count - rejected - int(numbers(sizes["documents"]).sum())
        run.counts |= {"without_label": unlabelled, "categories": len(groups)}
    schema = PARTNERS.insert(0, pa.field("category", pa.string())) if options.per_category else PARTNERS
    tasks = bags.map_partitions(scatter).shuffle(max(len(group_of), 1))
    run.write(tasks.map_numbered(rank) if len(groups) else run.engine.distribute([]), schema, "Ranking")
    bags.release()
