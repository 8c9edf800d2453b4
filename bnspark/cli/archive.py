"""The commands of the nightly job: `reindex`, `export`, `runs` and `restore`."""

import json
from dataclasses import asdict

import click

from bnspark.archive.options import KEEP_RUNS, ReindexOptions
from bnspark.batch.options import RunOptions
from bnspark.cli.corpus_options import corpus_options
from bnspark.cli.options import (
    bundled,
    config_option,
    marc_code_option,
    parse_share,
    run_options,
    start_run,
    suggest_options,
)
from bnspark.corpus.options import CorpusOptions
from bnspark.errors import UsageError
from bnspark.indexer.options import SuggestOptions

_reindex_options = bundled(
    "options",
    ReindexOptions,
    click.option("--partial", is_flag=True, help="CORPUS holds only the additions and changes."),
    click.option("--deleted", metavar="FILE", help="With --partial: the ids to remove, one a line."),
    click.option(
        "--decisions", metavar="FILE", help="CSV of document_id and uri: subjects that cataloguers rejected."
    ),
    click.option(
        "--max-removed",
        default=f"{ReindexOptions.max_removed:.0%}",
        metavar="SHARE",
        callback=parse_share,
        help="Fail, and change nothing, if more of the archive's records than this would be removed.",
    ),
    click.option(
        "--keep-runs",
        type=int,
        metavar="N",
        help=f"Keep this many runs. The archive remembers it.  [default: {KEEP_RUNS}]",
    ),
)


@click.command("reindex")
@click.argument("model")
@click.argument("corpus", nargs=-1)
@click.option("--archive", required=True, metavar="DIR", help="The archive. The first run makes it.")
@_reindex_options
@suggest_options
@corpus_options
@run_options
@config_option
def reindex_command(
    model: str,
    corpus: tuple[str, ...],
    archive: str,
    options: ReindexOptions,
    suggest_options: SuggestOptions,
    corpus_options: CorpusOptions,
    run_options: RunOptions,
) -> None:
    """Bring an archive up to date, scoring only what changed."""
    if not (corpus or options.partial):
        raise UsageError("Give a CORPUS. Only --partial can do without.")
    settings = asdict(options) | asdict(suggest_options) | asdict(corpus_options)
    inputs = [model, *corpus, *filter(None, [options.deleted, options.decisions])]
    with start_run("reindex", archive, inputs, run_options, settings, writes="archive") as run:
        with run.stage("loading"):
            from bnspark.archive.log import Archive
            from bnspark.batch.reindex import open_changes, reindex
            from bnspark.corpus.open import open_corpus
            from bnspark.indexer.model import Indexer

            opened, indexer = Archive(archive, create=True), Indexer.load(model)
            suggester = indexer.suggester(suggest_options)
            opener = open_changes if options.partial else open_corpus
            documents = opener(corpus, corpus_options, analyzer=indexer.analyzer)
        reindex(run, opened, suggester, documents, corpus_options, options)


# An archive is updated, and never overwritten.
reindex_command.params = [option for option in reindex_command.params if option.name != "overwrite"]


@click.command("export")
@click.argument("archive")
@click.option(
    "--out",
    required=True,
    metavar="OUT",
    help="A folder of Parquet, or one file if the name ends in .jsonl, .csv or .xml (MARCXML).",
)
@click.option("--changes", is_flag=True, help="Only the subjects that the last run added and removed.")
@click.option(
    "--since", type=click.IntRange(0), metavar="RUN", help="The changes after this run. 0 gives all."
)
@click.option("--run", "number", type=click.IntRange(1), metavar="RUN", help="Take this run as the last.")
@run_options
@marc_code_option
@config_option
def export_command(
    archive: str, out: str, changes: bool, since: int | None, number: int | None, run_options: RunOptions
) -> None:
    """Write an archive's subjects, or their changes, and print the run's number."""
    settings = {"changes": changes or since is not None}
    with start_run("export", out, [archive], run_options, settings) as run:
        with run.stage("loading"):
            from bnspark.archive.log import Archive
            from bnspark.batch.export import export

            opened = Archive(archive)
            opened.refuse_inside(out)
            until = opened.run(number) if number else opened.latest
            start = opened.run(until.previous if since is None else since) if settings["changes"] else None
            if start and start.run > until.run:
                raise UsageError(f"--since {start.run} is later than --run {until.run}.")
        export(run, opened, until, start)
    click.echo(until.run)


export_command.params = [option for option in export_command.params if option.name != "max_rejected"]


@click.command("runs")
@click.argument("archive")
@click.option("--json", "as_json", is_flag=True, help="A line of JSON for each run, with its settings.")
@config_option
def runs_command(archive: str, as_json: bool) -> None:
    """List the runs that an archive keeps."""
    from bnspark.archive.log import Archive

    runs = Archive(archive).runs
    if as_json:
        for record in runs:
            click.echo(json.dumps(asdict(record)))
        return
    counted = ["new", "changed", "removed", "unchanged", "rejected"]
    rows = [["run", "finished", "kind", "records", *counted, "model"]]
    for record in runs:
        kind = f"restore of {record.restored}" if record.restored else record.kind
        counts = [f"{record.counts[name]:,}" if record.counts else "-" for name in counted]
        rows.append(
            [
                str(record.run),
                record.finished,
                kind,
                f"{record.records:,}",
                *counts,
                record.settings["model"][:8],
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))


@click.command("restore")
@click.argument("archive")
@click.argument("number", metavar="RUN", type=click.IntRange(1))
@config_option
def restore_command(archive: str, number: int) -> None:
    """Make an earlier run's subjects current again, as a new run."""
    from bnspark.archive.log import Archive
    from bnspark.archive.retention import restore

    opened = Archive(archive)
    notes = restore(opened, number)
    click.echo(
        "\n".join([f"restore: run {opened.next_run} has the subjects of run {number}.", *notes]), err=True
    )
