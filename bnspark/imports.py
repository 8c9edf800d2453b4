"""Keep a slow import out of processes that have no use for it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("bnspark's commands run without pandas", name=name)


@contextmanager
def without_pandas() -> Iterator[None]:
    """pyarrow imports pandas, where it is installed, only to ask whether a list is a Series."""
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
