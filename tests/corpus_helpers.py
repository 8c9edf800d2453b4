"""Reading a corpus to its end, whole or in very small pieces."""

import json
import pickle
from contextlib import contextmanager

import pytest

from bnspark.corpus.open import open_corpus
from bnspark.corpus.options import CorpusOptions
from bnspark.errors import BnsparkError


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(*paths, need="any", parallelism=1, analyzer=None, **options):
    """The documents and the rejected records, as lists of dicts."""
    documents, rejected = [], []
    for split in open_corpus(paths, CorpusOptions(**options), need, analyzer).splits(parallelism):
        for chunk in pickle.loads(pickle.dumps(split)).read():
            chunk.documents.validate(full=True)
            documents += chunk.documents.to_pylist()
            rejected += chunk.rejected.to_pylist()
    return documents, rejected


def clean(*paths, columns="id text subjects", **options):
    """Some columns of a corpus that has no broken record."""
    documents, rejected = read(*paths, **options)
    assert rejected == []
    return pick(documents, columns)


def pick(rows, columns):
    names = columns.split()
    return [tuple(row[name] for name in names) if len(names) > 1 else row[columns] for row in rows]


def refusal(*paths, need=None, analyzer=None, **options):
    """The message with which a corpus is refused before any of it is read."""
    with pytest.raises(BnsparkError) as raised:
        open_corpus(paths, CorpusOptions(**options), need, analyzer)
    return str(raised.value)


@contextmanager
def in_small_pieces(block_bytes=64):
    """Make a file of a few lines go through many splits and blocks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bnspark.corpus.splits.MIN_SPLIT_BYTES", 1)
        patch.setattr("bnspark.corpus.text_file.BLOCK_BYTES", block_bytes)
        patch.setattr("bnspark.corpus.marcxml._BLOCK_BYTES", block_bytes)
        yield


def written(tokens, document, first, last):
    """The words from token `first` to token `last` of the batch, as the document has them."""
    return tokens.text[document].as_py().encode()[tokens.starts[first] : tokens.ends[last]].decode()
