"""Subject indexing from a thesaurus, and text classification, with Bayesian networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bnspark.errors import BnsparkError

if TYPE_CHECKING:
    from bnspark.indexer.model import Indexer
    from bnspark.multinet.model import Multinet

__version__ = "0.1.0"
__all__ = ["BnsparkError", "Indexer", "Multinet"]

# Imported on first use, so that `bnspark --help` loads neither Arrow nor numba.
_HOMES = {"Indexer": "bnspark.indexer.model", "Multinet": "bnspark.multinet.model"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'bnspark' has no attribute {name!r}")
