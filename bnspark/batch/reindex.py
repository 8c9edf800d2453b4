"""The nightly job: bring an archive up to date, and score only what has changed."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from bnspark import __version__
from bnspark.archive import sifting
from bnspark.archive.buckets import DataFile
from bnspark.archive.digests import content_hashes, settings_hash
from bnspark.archive.lists import decision_items, deleted_items, open_decisions, open_deleted
from bnspark.archive.log import Archive, RunRecord
from bnspark.archive.options import ReindexOptions
from bnspark.archive.retention import discard, drafting, publish
from bnspark.archive.routing import Item, bucket_capacity, bucket_count, route, trimmed
from bnspark.archive.update import NAMED, Night, Outcome, update
from bnspark.batch.index import report_fit
from bnspark.batch.run import Run
from bnspark.corpus.open import Corpus, EmptyCorpus, open_corpus
from bnspark.corpus.options import CorpusOptions
from bnspark.corpus.records import document_batch
from bnspark.engine import Dataset
from bnspark.errors import BnsparkError
from bnspark.indexer.suggester import Suggester
from bnspark.text.analyzer import Analyzer

_SHOWN = 10
_COUNTS = ("records", "new", "changed", "removed", "unchanged", "decided")
_FAULTS = {
    "duplicate_ids": "ids stand on more than one record of the corpus: {}. Give each record its own id",
    "deleted_and_given": "ids are both in the corpus and in the --deleted file: {}. Take each out of one",
}
_NOTES = {
    "unknown_deleted": "ids in the --deleted file are not in the archive: {}.",
    "unknown_decided": "ids in the --decisions file are not in the archive: {}.",
    "unknown_subjects": "subjects in the --decisions file are not in the thesaurus, on the lines {}.",
}


def open_changes(paths: Sequence[str], reading: CorpusOptions, analyzer: Analyzer) -> Corpus:
    """The corpus of a partial night, which may have nothing in it."""
    try:
        return open_corpus(paths, reading, analyzer=analyzer)
    except EmptyCorpus:
        return Corpus([], [], [])


def result_settings(suggester: Suggester, reading: CorpusOptions) -> dict[str, Any]:
    """All that a record's subjects depend on, besides the record. Any release may score differently."""
    options = suggester.options
    settings = asdict(options) | {
        "model": suggester.indexer.fingerprint,
        "release": __version__,
        "threshold": float(suggester.threshold),
        "include": sorted(set(options.include)),
        "exclude": sorted(set(options.exclude)),
        "text_columns": reading.text_columns,
        "language_column": reading.language_column,
        "marc_text": reading.marc_text,
    }
    return dict(json.loads(json.dumps(settings)))  # as they come back from the archive


def reindex(
    run: Run,
    archive: Archive,
    suggester: Suggester,
    corpus: Corpus,
    reading: CorpusOptions,
    options: ReindexOptions,
) -> None:
    last, settings = archive.latest, result_settings(suggester, reading)
    run.settings |= {"model_fingerprint": settings["model"], "threshold_used": settings["threshold"]}
    _check_start(run, archive, corpus, settings, options)
    size = sum(source.size for source in corpus.sources)
    guess = int(size / last.record_bytes) + last.records * options.partial
    capacity = bucket_capacity(suggester.options.limit, suggester.options.explain)
    items = _items(
        run, archive, suggester, corpus, reading, options, max(last.buckets, bucket_count(guess, capacity))
    )
    count, cached = last.buckets, None
    if settings != last.settings or max(guess, last.records) > 2 * count * capacity:
        # Only a count of the records says how many buckets they need, so what was scored waits on disk.
        items = cached = items.cache()
        with run.stage("indexing"):
            items.map_partitions(lambda _: ()).collect("Indexing")
        run.check_records(allow_empty=options.partial)
        read = run.records()[0]
        needed = bucket_count(read + last.records if options.partial else max(read, last.records), capacity)
        count = needed if settings != last.settings or needed > 2 * count else count
    with drafting(archive) as attempt:
        night = Night(archive.next_run, attempt, suggester.options.explain, options.partial)
        files, counts = _update(run, archive, route(items, count), night, options)
    if cached:
        cached.release()
    if not any(counts[name] for name in ("new", "changed", "removed", "decided")):
        discard(archive, attempt)  # new buckets can wait for a night with changes
        files, count = archive.files(last.run), last.buckets
    read, rejected = run.records()
    record = RunRecord(
        kind="partial" if options.partial else "whole",
        attempt=attempt,
        records=counts["records"],
        counts={name: counts[name] for name in _COUNTS[1:]} | {"rejected": rejected},
        settings=settings,
        decisions=counts["decisions"],
        buckets=count,
        record_bytes=last.record_bytes if options.partial else size / read,
    )
    with run.stage("publishing"):
        run.notes += publish(archive, record, files, options.keep_runs)
    run.counts = {"run": night.run, **{name: counts[name] for name in _COUNTS}, **run.counts}
    report_fit(run, run.counters()["scored"], suggester.indexer.analyzer.language)
    run.counts.setdefault("scored", 0)


def _check_start(
    run: Run, archive: Archive, corpus: Corpus, settings: dict[str, Any], options: ReindexOptions
) -> None:
    last = archive.latest
    if not corpus.has_stable_ids:
        raise BnsparkError(
            "The corpus has records without ids. Ids made from line numbers shift when a line is inserted, "
            "so reindex cannot use them. Give each record an id, and name its column with --id-column."
        )
    if options.partial and not last.run:
        raise BnsparkError(f"{archive.name} has no run yet. Give the whole corpus, without --partial.")
    if last.run and settings != last.settings:
        names = ", ".join(
            name.replace("_", " ") for name in settings if settings[name] != last.settings.get(name)
        )
        if options.partial:
            raise BnsparkError(
                f"This differs from run {last.run} in: {names}. So every record must be scored again, which "
                "--partial cannot do. Give the whole corpus, without --partial."
            )
        run.notes.append(f"Every record is scored again, as this differs from run {last.run} in: {names}.")
    if last.decisions and not options.decisions:
        raise BnsparkError(
            f"Run {last.run} kept out {last.decisions:,} rejected subjects, which would now come back. Give "
            "--decisions again. To withdraw them all, give a file that has only its header."
        )


def _items(
    run: Run,
    archive: Archive,
    suggester: Suggester,
    corpus: Corpus,
    reading: CorpusOptions,
    options: ReindexOptions,
    survey_buckets: int,
) -> Dataset[Item]:
    """Every record's id and hash, the subjects of those that changed, and the lists' rows."""
    last, settings = archive.latest, result_settings(suggester, reading)
    hasher = partial(content_hashes, settings=settings_hash(settings), html=suggester.indexer.analyzer.html)
    language = suggester.indexer.analyzer.language
    with run.stage("preparing"):  # while Java starts
        deleted = options.deleted and open_deleted(options.deleted, language, reading)
        decisions = options.decisions and open_decisions(options.decisions, language, reading)
        compared = settings == last.settings and not options.partial
        large = compared and last.records > sifting.MAX_SHARED_HASHES
        known = np.zeros(0, np.int64)
        if compared and not large:
            known = sifting.stored_hashes(archive.buckets(last.run, last.buckets))
        # Compiles the kernels, if need be, once for all workers on this machine.
        hasher(document_batch([""])), suggester.schema
    engine = run.engine
    if not corpus.sources:
        items: Dataset[Item] = engine.distribute([])
    elif large:
        buckets = archive.buckets(last.run, survey_buckets)
        items = sifting.sift_twice(
            run.read_chunks(corpus), corpus.splits(engine.parallelism), hasher, buckets
        )
    else:
        items = sifting.sift_once(run.read_chunks(corpus), hasher, known)
    shared = engine.share(suggester)

    def score(item: Item) -> tuple[Item, Counter[str]]:
        kind, documents = item
        if kind != "stale":
            return item, Counter()
        rows, counts = shared().suggest(documents)
        counts["scored"] = len(rows)
        return ("scored", trimmed(rows).append_column("content_hash", documents["content_hash"])), counts

    def sliced(items: Iterator[Item]) -> Iterator[Item]:
        for kind, documents in items:
            if kind == "stale":
                yield from ((kind, part) for part in shared().slices([documents]))
            else:
                yield kind, documents

    items = run.counted(items.map_partitions(sliced), score)
    if deleted:
        items = engine.distribute([deleted]).map_partitions(lambda one: deleted_items(next(one))).union(items)
    if decisions:
        items = (
            engine.distribute([decisions])
            .map_partitions(lambda one: decision_items(next(one), shared().indexer.thesaurus))
            .union(items)
        )
    return items


def _update(
    run: Run, archive: Archive, items: Dataset[Item], night: Night, options: ReindexOptions
) -> tuple[list[DataFile], Counter[str]]:
    """Write each bucket's files, and make the checks that stand between them and the commit."""
    buckets = run.engine.share(archive.buckets(archive.latest.run, items.partitions))

    def attempt(night: Night) -> tuple[list[Outcome], Counter[str]]:
        with run.stage("updating"):
            updated = items.map_numbered(lambda number, part: [update(buckets()[number], part, night)])
            outcomes = updated.collect("Updating")
        return outcomes, sum((outcome.counts for outcome in outcomes), Counter())

    outcomes, counts = attempt(night)
    run.check_records(allow_empty=options.partial)
    for fault in _findings(run, outcomes, counts, _FAULTS):
        raise BnsparkError(f"{fault}. The archive is unchanged.")
    if counts["without_id"]:
        if counts["removed"]:  # rare enough to write twice: no bucket could know what the others saw
            discard(archive, night.attempt)
            outcomes, counts = attempt(replace(night, removing=False))
        run.notes.append(
            f"Nothing was removed, because {counts['without_id']:,} rejected records have no readable id. "
            f"{counts['missing']:,} records stay that would have gone."
            + " Give their ids again in a later --deleted file."
            * bool(options.partial and counts["missing"])
        )
    run.counts["removals_held_back"] = counts["missing"] - counts["removed"]
    before = archive.latest.records
    if counts["removed"] and counts["removed"] / before > options.max_removed:
        raise BnsparkError(
            f"This run would remove {counts['removed']:,} of the archive's {before:,} records, which is more "
            f"than the {options.max_removed * 100:g}% that --max-removed allows. The archive is unchanged. "
            f"If the input is complete, give --max-removed {-(-100 * counts['removed'] // before)}%."
        )
    run.notes += _findings(run, outcomes, counts, _NOTES)
    return [file for outcome in outcomes for file in outcome.files], counts


def _findings(
    run: Run, outcomes: list[Outcome], counts: Counter[str], sentences: dict[str, str]
) -> list[str]:
    """A sentence for each kind that was found. The summary file names more cases than the sentence."""
    found = []
    for name, sentence in sentences.items():
        if counts[name]:
            cases = sorted(case for outcome in outcomes for case in outcome.examples.get(name, ()))[:NAMED]
            run.counts |= {name: counts[name], f"{name}_examples": cases}
            shown = ", ".join(map(repr, cases[:_SHOWN])) + ", ..." * (counts[name] > _SHOWN)
            found.append(f"{counts[name]:,} {sentence.format(shown)}")
    return found
