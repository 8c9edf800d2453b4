"""`evaluate` and `multinet evaluate`: a model, or a file of suggestions, against a labelled corpus."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
import pyarrow as pa
from pyarrow import fs

from bnspark.batch.run import Run
from bnspark.corpus.open import Corpus
from bnspark.engine import Dataset
from bnspark.errors import BnsparkError, UsageError
from bnspark.evaluation import results
from bnspark.evaluation.categories import evaluate_multinet
from bnspark.evaluation.indexing import Evaluation, Judge, evaluate_rankings, rank_documents
from bnspark.evaluation.matching import match_suggestions
from bnspark.evaluation.options import DEPTH, ResultFiles
from bnspark.evaluation.samples import sample
from bnspark.evaluation.suggestion_files import open_suggestions
from bnspark.indexer.model import Indexer
from bnspark.indexer.options import SuggestOptions
from bnspark.multinet.model import Multinet
from bnspark.store.destination import Destination
from bnspark.store.files import absolute, resolve, write_file
from bnspark.store.model import MANIFEST
from bnspark.text.analyzer import Analyzer
from bnspark.text.copies import count_copies
from bnspark.thesaurus.model import Thesaurus
from bnspark.thesaurus.options import ThesaurusOptions
from bnspark.thesaurus.read import read_thesaurus

_USUAL_COPIES = 0.05  # catalogues repeat some titles, whichever way they are split


def load_judged(
    location: str, may_be_thesaurus: bool, language: str | None, options: ThesaurusOptions
) -> tuple[Indexer | None, Thesaurus, Analyzer]:
    """A model. Suggestions in files need only its thesaurus, so for those one will do."""
    store, path = resolve(location)
    if not may_be_thesaurus or store.get_file_info(f"{path}/{MANIFEST}").type == fs.FileType.File:
        indexer = Indexer.load(location)
        if language and Analyzer.for_language(language).language != indexer.analyzer.language:
            raise UsageError(f"{location} is a model for {indexer.analyzer.language}. Leave --language out.")
        return indexer, indexer.thesaurus, indexer.analyzer
    if not language:
        raise UsageError(f"{location} is not a model. If it is a thesaurus, give its --language.")
    analyzer = Analyzer.for_language(language)
    return None, read_thesaurus(location, analyzer.language, options), analyzer


def check_files(files: ResultFiles, overwrite: bool, inputs: Sequence[str]) -> None:
    """Before any work, so that none is lost to a name that is taken."""
    wanted = [location for location in asdict(files).values() if location]
    if len(set(map(absolute, wanted))) < len(wanted):
        raise UsageError("--metrics-file, --results-file and --report each need a name of their own.")
    for location in wanted:
        Destination(location, None, overwrite).check(inputs)


def write_files(run: Run, files: ResultFiles, **contents: Callable[[], bytes]) -> None:
    with run.stage("writing"):
        made = {location: contents[name]() for name, location in asdict(files).items() if location}
        for location, content in made.items():
            write_file(location, content)
    if made:
        run.notes.append(f"Wrote {', '.join(made)}.")


@contextmanager
def accounted(run: Run, stage: str) -> Iterator[None]:
    """An evaluation has no OUT, so it checks its records itself, and its report names those left out."""
    with run.reading(stage):
        yield
    run.check_records()
    if rejected := run.records()[1]:
        run.notes.append(f"Records that could not be read, and were left out: {rejected:,}.")


@contextmanager
def _held_out(run: Run, corpus: Corpus, model: Indexer | Multinet) -> Iterator[Dataset[pa.RecordBatch]]:
    """The documents to evaluate. Afterwards a note says so if the model was trained on many of them."""
    analyzer, keys, ledger = model.analyzer, model.stored.parts["training_keys"], run.engine.ledger()

    def watch(number: int, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        counts = np.zeros(2, np.int64)
        for batch in batches:
            if len(keys):  # a compiled model has none, so its documents need no further analysis
                counts += count_copies(analyzer.tokens(batch).content_keys(), keys)
            yield batch
        ledger.put(number, counts)

    with accounted(run, "evaluating"):
        yield run.read(corpus).map_numbered(watch)
    sampled, copies = np.sum(list(ledger.entries().values()), axis=0)
    if copies > _USUAL_COPIES * sampled:
        run.notes.append(
            f"About {copies / sampled:.0%} of these documents were also trained on, which flatters the "
            "figures. Evaluate on other records, or use `crossvalidate`."
        )


def evaluate_indexer(
    run: Run,
    indexer: Indexer,
    corpus: Corpus,
    options: SuggestOptions,
    files: ResultFiles,
    facts: dict[str, str],
) -> list[str]:
    """Gives the lines to print. `facts` head the report."""
    language, threshold = indexer.analyzer.language, indexer.suggester(options).threshold
    judge = Judge(indexer.thesaurus, language, options, sampling=bool(files.report))
    with _held_out(run, corpus, indexer) as documents:
        evaluation = evaluate_rankings(rank_documents(indexer, options, documents), judge, threshold)
    trained = indexer.report.get("trained_on")
    facts = facts | {
        "Method": f"{indexer.method}, " + (f"trained on {trained:,} documents" if trained else "untrained"),
        "Kept": _kept(options.limit, threshold),
    }
    return _publish(run, evaluation, (indexer.thesaurus, language, indexer), options, files, facts)


def evaluate_suggestions(
    run: Run,
    paths: Sequence[str],
    vocabulary: tuple[Thesaurus, str],
    corpus: Corpus,
    options: SuggestOptions,
    files: ResultFiles,
    facts: dict[str, str],
) -> list[str]:
    if options.threshold == "auto":
        raise UsageError(
            "--threshold auto belongs to a model's own scores. With --suggestions, give a number."
        )
    judge = Judge(*vocabulary, options, sampling=bool(files.report))
    open_suggestions(paths, 1)  # a wrong file is refused before Spark is waited for
    pieces, ledger = open_suggestions(paths, run.engine.parallelism), run.engine.ledger()
    with accounted(run, "evaluating"):
        ranked = match_suggestions(run.read(corpus), pieces, judge, ledger)
        evaluation = evaluate_rankings(ranked, judge, options.threshold)
    counts = sum(map(Counter, ledger.entries().values()), Counter[str]())
    if not counts["matched"]:
        by = {"id": "document_id", "text": "text", "stem": "file name"}[pieces[0].naming]
        raise BnsparkError(
            f"No document of the corpus is in {', '.join(paths)}, going by the {by}. "
            "Give the corpus that these suggestions were made for, with the same --id-column."
        )
    notes = {
        "not_in_suggestions": "Documents that the suggestions lack, and that score zero",
        "not_in_corpus": "Documents of the suggestions that the corpus lacks",
        "unknown_suggestions": "Suggestions that are not in the thesaurus, and count as wrong",
        "odd_scores": "Scores outside 0 to 1, which count as the nearer end for thresholds",
    }
    run.notes += [f"{note}: {counts[name]:,}." for name, note in notes.items() if counts[name]]
    run.notes.append(
        f"The paper's measures read a model's first {DEPTH} suggestions, and here those that the file has."
    )
    facts = facts | {"Kept": _kept(options.limit, options.threshold)}
    return _publish(run, evaluation, (*vocabulary, None), options, files, facts)


def _kept(limit: int, threshold: float) -> str:
    return f"up to {limit} a document" + (f", scoring {threshold:.3g} or more" if threshold else "")


def _publish(
    run: Run,
    evaluation: Evaluation,
    source: tuple[Thesaurus, str, Indexer | None],
    options: SuggestOptions,
    files: ResultFiles,
    facts: dict[str, str],
) -> list[str]:
    thesaurus, language, indexer = source
    measures, labels = evaluation.measures(), thesaurus.display_labels(options.display_language or language)
    if left_out := evaluation.without_subjects:
        run.notes.append(f"Documents with no subject to compare with, which were left out: {left_out:,}.")
    if evaluation.unknown_subjects:
        run.notes.append(
            f"Subjects in the records that the thesaurus lacks, which were left out: "
            f"{evaluation.unknown_subjects:,}. The commonest: {', '.join(evaluation.commonest_unknown)}."
        )

    def report() -> bytes:
        from bnspark.evaluation.report import indexing_report

        samples = [sample(document, labels, indexer, options) for document in evaluation.samples]
        return indexing_report(evaluation, labels, samples, facts, run.notes)

    write_files(
        run,
        files,
        metrics_file=lambda: results.as_json(results.keyed(measures)),
        results_file=lambda: results.subject_results(evaluation, thesaurus.concepts["uri"], labels),
        report=report,
    )
    return results.measure_lines(measures)


def evaluate_categories(
    run: Run, model: Multinet, corpus: Corpus, beta: float, files: ResultFiles, facts: dict[str, str]
) -> list[str]:
    with _held_out(run, corpus, model) as documents:
        evaluation = evaluate_multinet(model, documents, beta)
    (read, rejected), labelled = run.records(), evaluation.documents.sum()
    if read - rejected > labelled:
        run.notes.append(f"Documents without a label, which were left out: {read - rejected - labelled:,}.")
    if strangers := labelled - evaluation.with_tree.sum():
        run.notes.append(
            f"Documents of categories that the model lacks, which count as wrong: {strangers:,}."
        )
    method = f"{model.method}, {model.options.structure}, {len(model.terms):,} terms"

    def report() -> bytes:
        from bnspark.evaluation.report import category_report

        return category_report(evaluation, facts | {"Method": method}, run.notes)

    write_files(
        run,
        files,
        metrics_file=lambda: results.category_metrics(evaluation),
        results_file=lambda: results.category_results(evaluation),
        report=report,
    )
    return results.category_lines(evaluation)
