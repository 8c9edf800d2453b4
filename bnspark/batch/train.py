"""`compile` and `train`: a thesaurus, and perhaps documents, to a published model."""

from collections.abc import Sequence

from bnspark.batch.run import Run
from bnspark.corpus.open import open_corpus
from bnspark.corpus.options import CorpusOptions
from bnspark.corpus.source import Need
from bnspark.indexer.options import TrainOptions
from bnspark.indexer.training import compile_indexer, train_indexer
from bnspark.text.analyzer import Analyzer
from bnspark.thesaurus.options import ThesaurusOptions
from bnspark.thesaurus.read import read_thesaurus


def build_indexer(
    run: Run,
    thesaurus_path: str,
    thesaurus_options: ThesaurusOptions,
    corpus_paths: Sequence[str],
    corpus_options: CorpusOptions,
    language: str,
    html: bool,
    options: TrainOptions,
    *,
    labelled: bool,
) -> None:
    """Train on the corpus if it is labelled. Otherwise it is background text, and may be left out."""
    analyzer = Analyzer.for_language(language, html)
    need: Need = "subjects" if labelled else None
    corpus = open_corpus(corpus_paths, corpus_options, need, analyzer) if corpus_paths else None
    with run.stage("reading the thesaurus"):
        thesaurus = read_thesaurus(thesaurus_path, analyzer.language, thesaurus_options)
    documents = run.read(corpus) if corpus else None
    with run.reading("training" if labelled else "compiling"):
        if labelled and documents:
            model = train_indexer(thesaurus, analyzer, documents, options)
        else:
            model = compile_indexer(thesaurus, analyzer, options, documents)
    run.counts |= model.settings["report"]
    if unknown := run.counts.get("commonest_unknown_subjects"):
        listed = ", ".join(f"{subject} ({count:,})" for subject, count in unknown.items())
        run.notes.append(f"The commonest subjects that the thesaurus lacks: {listed}.")
    run.write_model(model)
