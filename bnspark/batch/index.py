"""The main job: suggest subjects for every document of a corpus."""

from bnspark.batch.run import Run
from bnspark.corpus.open import Corpus
from bnspark.indexer.suggester import Suggester


def index(run: Run, suggester: Suggester, corpus: Corpus) -> None:
    run.settings |= {
        "model_fingerprint": suggester.indexer.fingerprint,
        "threshold_used": suggester.threshold,
    }
    run.notes += corpus.id_notes()
    schema = suggester.schema  # also compiles the kernels, if need be, once for all workers on this machine
    shared = run.engine.share(suggester)
    documents = run.read(corpus).map_partitions(lambda batches: shared().slices(batches))
    rows = run.counted(documents, lambda batch: shared().suggest(batch))
    report_fit(run, run.write(rows, schema, "Indexing"), suggester.indexer.analyzer.language)


def report_fit(run: Run, scored: int, language: str) -> None:
    """Say in the summary how many of the records that were scored the model is not made for."""
    counters = run.counters()
    run.counts |= counters
    for name in ("unfamiliar", "other_language"):
        run.counts[f"{name}_share"] = round(counters[name] / max(scored, 1), 6)
    if counters["unfamiliar"]:
        run.notes.append(
            f"{counters['unfamiliar']:,} of the records ({run.counts['unfamiliar_share']:.1%}) are mostly in "
            "words that the model does not know, so their confidence is low."
        )
    if counters["other_language"]:
        run.notes.append(
            f"{counters['other_language']:,} of the records ({run.counts['other_language_share']:.1%}) are "
            f"marked as being in another language than {language}, so they have no suggestions."
        )
