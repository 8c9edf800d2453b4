"""Write out an archive's subjects, or what changed in them."""

from bnspark.archive.changes import changes, changes_schema, current, current_schema
from bnspark.archive.log import Archive, RunRecord
from bnspark.batch.run import Run


def export(run: Run, archive: Archive, until: RunRecord, since: RunRecord | None = None) -> None:
    """The subjects as they stood after one run or, given an earlier run too, the changes between them."""
    explain, number = until.settings["explain"], until.run
    facts = {"run": number} | ({"since": since.run} if since else {})
    run.counts |= facts
    if since is None:
        schema, buckets = current_schema(explain), archive.buckets(number, until.buckets)
        rows = run.engine.distribute(buckets).map_partitions(lambda one: current(next(one), explain))
    else:
        schema, count = changes_schema(explain), max(since.buckets, until.buckets)
        pairs = zip(archive.buckets(since.run, count), archive.buckets(number, count), strict=True)
        touched = run.engine.distribute([(old, new) for old, new in pairs if old.files != new.files])
        rows = touched.map_partitions(lambda one: changes(*next(one), explain, number))
    described = schema.with_metadata({f"bnspark.{name}": str(value) for name, value in facts.items()})
    run.write(rows, described, "Exporting")
