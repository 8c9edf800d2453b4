"""Analyze a corpus once, and keep its tokens for later jobs."""

import pyarrow as pa

from bnspark.batch.run import Run
from bnspark.corpus.open import Corpus
from bnspark.corpus.records import DOCUMENTS
from bnspark.corpus.tokens import TOKENS, token_metadata
from bnspark.text.analyzer import Analyzer


def tokenize(run: Run, corpus: Corpus, analyzer: Analyzer) -> None:
    roles = ["text", *filter(corpus.has, ("subjects", "label"))] + ["id"] * corpus.has_stable_ids
    schema = DOCUMENTS.append(TOKENS).with_metadata(token_metadata(analyzer, roles))

    def with_tokens(documents: pa.RecordBatch) -> tuple[pa.RecordBatch, dict[str, int]]:
        tokens = analyzer.tokens(documents)
        columns = {name: documents[name] for name in DOCUMENTS.names}
        columns |= {"text": tokens.text, TOKENS.name: tokens.to_column()}
        return pa.RecordBatch.from_pydict(columns, schema), {"tokens": len(tokens.term)}

    run.write(run.counted(run.read(corpus), with_tokens), schema, "Tokenizing")
