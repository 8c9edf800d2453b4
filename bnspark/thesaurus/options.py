"""How a thesaurus's files are read. This module imports nothing heavy, for the command line's sake."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ThesaurusOptions:
    """None leaves a setting to be found from the file."""

    thesaurus_files: tuple[str, ...] = ()  # further files, for commands that take one THESAURUS argument
    thesaurus_encoding: str | None = None
    thesaurus_delimiter: str | None = None
