"""Errors that a user can mend. The command line prints them without a traceback."""


class BnsparkError(Exception):
    """The message names the file, the line where there is one, and the remedy."""

    exit_code = 1


class UsageError(BnsparkError):
    """The options are wrong, whatever the files hold."""

    exit_code = 2
