"""Stop words: the short Snowball lists that Spark ships. Longer lists drop words such as "computer"."""

import os
import zipfile
from importlib.util import find_spec
from pathlib import Path

from bnspark.errors import BnsparkError

_LISTS = {
    "da": "danish",
    "de": "german",
    "en": "english",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "it": "italian",
    "nl": "dutch",
    "no": "norwegian",
    "pt": "portuguese",
    "ru": "russian",
    "sv": "swedish",
    "tr": "turkish",
}


def stop_words(language: str) -> tuple[str, ...]:
    """Read once, when a model is made: the model carries its own copy."""
    if language not in _LISTS:
        return ()
    package = find_spec("pyspark")
    # Under spark-submit, pyspark is a zip file and the jars lie in SPARK_HOME.
    homes = [Path(package.origin).parent] if package and package.origin else []
    for home in [*homes, Path(os.environ.get("SPARK_HOME", "/"))]:
        for jar in home.glob("jars/spark-mllib_*.jar"):
            words = zipfile.Path(jar, f"org/apache/spark/ml/feature/stopwords/{_LISTS[language]}.txt")
            return tuple(sorted(set(words.read_text(encoding="utf-8").split())))
    raise BnsparkError(
        "Spark's stop word lists were not found. Install pyspark from PyPI, or set SPARK_HOME."
    )
