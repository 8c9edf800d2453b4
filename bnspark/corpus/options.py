"""How to read a corpus. This module imports nothing heavy, so the command line can show the defaults."""

import re
from dataclasses import dataclass

from bnspark.corpus.formats import FORMATS
from bnspark.errors import UsageError
from bnspark.store.delimited import delimiter_of


@dataclass(frozen=True)
class CorpusOptions:
    """None, or no text column, takes the usual name or what the file shows."""

    id_column: str | None = None
    text_columns: tuple[str, ...] = ()
    subjects_column: str | None = None
    label_column: str | None = None
    language_column: str | None = None
    subject_separator: str | None = None
    input_format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    marc_text: str = "245abnp,246ab,505at,520ab"
    marc_subjects: str = "650,651"
    marc_label: str | None = None
    marc_source: str | None = None

    def __post_init__(self) -> None:
        if self.input_format is not None and self.input_format not in FORMATS:
            raise UsageError(f"There is no format {self.input_format!r}. Choose from: {', '.join(FORMATS)}.")
        if self.subject_separator == "":
            raise UsageError("--subject-separator cannot be empty.")
        delimiter_of(self.delimiter)
        for fields in (self.marc_text, self.marc_subjects, self.marc_label):
            if fields is not None:
                marc_fields(fields)


def marc_fields(fields: str) -> dict[str, str]:
    """Each tag of a list such as `245ab,520`, and its subfield codes, if any."""
    codes: dict[str, str] = {}
    for field in re.split(r"[\s,]+", fields.replace("$", "").strip()):
        if not re.fullmatch(r"[0-9]{3}[a-z0-9]*", field):
            raise UsageError(
                f"{fields!r} is not a list of MARC tags with subfield codes, such as 245ab,520a."
            )
        codes[field[:3]] = codes.get(field[:3], "") + field[3:]
    return codes
