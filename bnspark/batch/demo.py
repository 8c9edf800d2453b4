"""The main job, on the bundled example."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bnspark.batch.index import index
from bnspark.batch.run import Run
from bnspark.corpus.open import Corpus, open_corpus
from bnspark.indexer.model import Indexer
from bnspark.indexer.options import SuggestOptions

EXAMPLE = Path(__file__).parent.parent / "example"


def _whole(corpus: Corpus) -> dict[str, list[Any]]:
    batches = (chunk.documents for split in corpus.splits(1) for chunk in split.read())
    columns: dict[str, list[Any]] = pa.Table.from_batches(batches).to_pydict()
    return columns


def demo(run: Run, out: str) -> list[tuple[str, list[dict[str, Any]]]]:
    """Each new document's text and suggestions."""
    old = _whole(open_corpus([str(EXAMPLE / "train.jsonl")], need="subjects"))
    indexer = Indexer.train(EXAMPLE / "thesaurus.ttl", old["text"], old["subjects"], language="en")
    new = open_corpus([str(EXAMPLE / "new.jsonl")])
    index(run, indexer.suggester(SuggestOptions(threshold="auto", explain=True)), new)
    return list(zip(_whole(new)["text"], pq.read_table(out)["results"].to_pylist(), strict=True))
