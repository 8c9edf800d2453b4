"""The `bnspark` command."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from bnspark import __version__
from bnspark.errors import BnsparkError
from bnspark.imports import without_pandas
from bnspark.store.secrets import without_secrets

# Each command and the module of bnspark.cli that defines it, in the order that --help lists them.
_COMMANDS = {
    "demo": "demo",
    "check": "check",
    "compile": "train",
    "train": "train",
    "index": "index",
    "suggest": "suggest",
    "reindex": "archive",
    "export": "archive",
    "runs": "archive",
    "restore": "archive",
    "evaluate": "evaluate",
    "crossvalidate": "evaluate",
    "multinet": "multinet",
    "tokenize": "tokenize",
    "counts": "statistics",
    "dependencies": "statistics",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(
            import_module(f"bnspark.cli.{_COMMANDS[cmd_name]}"), f"{cmd_name}_command"
        )
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (BnsparkError, OSError) as error:
            click.echo(without_secrets(f"Error: {error}"), err=True)
            sys.exit(getattr(error, "exit_code", 1))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="bnspark")
def cli() -> None:
    """Assign thesaurus subjects to documents, or sort documents into categories."""


def main(arguments: Sequence[str] | None = None) -> None:
    atexit.register(gc.freeze)  # spares the interpreter a last walk over all of numba's objects
    with without_pandas():
        cli(arguments, prog_name="bnspark")


def submit(*command: str) -> None:
    """Run one command with this process's arguments, as the scripts in jobs/ do."""
    main([*command, *sys.argv[1:]])
