"""`demo`."""

from tempfile import TemporaryDirectory

import click

from bnspark.batch.options import RunOptions
from bnspark.cli.options import start_run
from bnspark.cli.suggest import print_suggestions


@click.command("demo")
def demo_command() -> None:
    """Train on a small bundled example, index six new titles on Spark, and print the suggestions."""
    with TemporaryDirectory() as folder:
        out = f"{folder}/subjects"
        with start_run("demo", out, [], RunOptions()) as run:
            from bnspark.batch.demo import EXAMPLE, demo

            click.echo(
                f"Training on the example in {EXAMPLE}. A first run also compiles the kernels.", err=True
            )
            indexed = demo(run, out)
    for text, results in indexed:
        click.echo()
        print_suggestions(results, text)
