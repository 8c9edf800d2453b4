"""The subject indexing sets, loaded in process."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from benchmarks.common import Folders
from bnspark.corpus.open import open_corpus
from bnspark.corpus.source import Need
from bnspark.hashing import string_keys
from bnspark.text.analyzer import Analyzer
from bnspark.thesaurus.model import Thesaurus
from bnspark.thesaurus.read import read_thesaurus
from bnspark.thesaurus.subjects import SubjectResolver

LANGUAGES = {"eurlex": "en", "medline": "en", "gnd": "de", "fao": "en"}


def thesaurus_of(folders: Folders, name: str) -> Thesaurus:
    return read_thesaurus(str(folders.data(name, "thesaurus.*")), LANGUAGES[name])


def documents_of(folders: Folders, name: str, pattern: str, need: Need = "subjects") -> pa.RecordBatch:
    """A file's documents, in the file's order."""
    corpus = open_corpus([str(folders.data(name, pattern))], need=need)
    return pa.concat_batches([chunk.documents for split in corpus.splits(1) for chunk in split.read()])


def shuffled_training(folders: Folders, name: str) -> pa.RecordBatch:
    documents = documents_of(folders, name, "train.*")
    return documents.take(string_keys(documents["id"]).argsort())


def parquet_file(folders: Folders, name: str, make: Callable[[], pa.RecordBatch | pa.Table]) -> Path:
    """Documents as one Parquet file in the work folder, made on first use."""
    path = folders.work / f"{name}.parquet"
    if not path.exists():
        pq.write_table(pa.table(make()).select(["id", "text", "subjects"]), path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


def repeated(documents: pa.RecordBatch, times: int) -> pa.Table:
    table = pa.Table.from_batches([documents] * times)
    return table.set_column(0, "id", pa.array(np.arange(len(table))).cast(pa.string()))


def subjects_of(documents: pa.RecordBatch, thesaurus: Thesaurus, analyzer: Analyzer) -> csr_array:
    offsets, concepts, _ = SubjectResolver(thesaurus, analyzer.language).resolve(documents["subjects"])
    return csr_array((np.ones(len(concepts)), concepts, offsets), (len(documents), len(thesaurus)))
