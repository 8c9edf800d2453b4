"""The corpus formats. To add one, write a module with an `open_source` function and name it here."""

from typing import NamedTuple


class Format(NamedTuple):
    module: str  # in bnspark.corpus; its open_source(file, request) returns a Source
    suffixes: tuple[str, ...] = ()


FORMATS = {
    "parquet": Format("parquet", (".parquet", ".parq", ".pq")),
    "jsonl": Format("json_lines", (".jsonl", ".ndjson")),
    "json": Format("json_file", (".json",)),
    "csv": Format("tables", (".csv",)),
    "tsv": Format("tsv", (".tsv", ".tab")),
    "annif-tsv": Format("annif_tsv"),
    "marc": Format("marc", (".mrc", ".marc", ".mrc8", ".iso2709")),
    "marcxml": Format("marcxml", (".xml", ".marcxml", ".mrcx")),
    "text": Format("documents", (".txt",)),
    "html": Format("documents", (".html", ".htm", ".xhtml")),
}
