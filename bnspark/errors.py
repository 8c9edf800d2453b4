"""Errors that a user can mend. The command line prints them without a traceback."""


class BnsparkError(Exception):
    """The message names the file, the line where there is one, and the remedy."""

    exit_code = 1


class UsageError(BnsparkError):
    """The options are wrong, whatever the files hold."""

    exit_code = 2


def refuse_newer_format(location: object, kind: str, version: int, written_by: str, newest: int) -> None:
    if version > newest:
        raise BnsparkError(
            f"{location} has {kind} format {version}, from {written_by}. "
            f"This release reads formats up to {newest}: upgrade bnspark."
        )
