"""Compile hot loops with numba, and cache them under a key that covers what they call."""

import hashlib
import inspect
import os
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import UserProvidedCacheLocator
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])

_IMPORT = re.compile(r"^from (bnspark[\w.]*) import (\w*)", re.MULTILINE)


@cache
def _source_key(name: str) -> str:
    """Digest a module and all that it imports from this package: numba watches the one file only."""
    if name not in sys.modules:  # an imported name that is not a module
        return ""
    source = inspect.getsource(sys.modules[name])
    imported = (_source_key(home) + _source_key(f"{home}.{part}") for home, part in _IMPORT.findall(source))
    return hashlib.sha256("".join([numba.__version__, source, *imported]).encode()).hexdigest()[:16]


@cache
def _cache_root() -> Path:
    """Find a folder that only this user writes: executors often have no home, and a read-only package."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    chosen = os.environ.get("NUMBA_CACHE_DIR") or Path(home, "bnspark")
    for folder in (Path(chosen), Path(tempfile.gettempdir(), f"bnspark-{os.getuid()}")):
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        if folder.stat().st_uid == os.getuid() and os.access(folder, os.W_OK):
            return folder
    return Path(tempfile.mkdtemp(prefix="bnspark-"))


class Locator(UserProvidedCacheLocator):
    """Ignores a file's path and time, which change whenever Spark unpacks the environment anew."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return "kernels"

    def get_source_stamp(self) -> int:
        return 0


def _compiler(**options: Any) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        # numba reads these global settings once, as it wraps the function.
        config: Any = numba.config
        users = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
        config.CACHE_DIR = str(_cache_root() / _source_key(function.__module__))
        config.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator"
        try:
            return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
        finally:
            config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = users

    return decorate


kernel = _compiler(no_cfunc_wrapper=True)
# For functions that allocate nothing. A call copies every array's description, so they are inlined.
leaf = _compiler(_nrt=False, forceinline=True, no_cfunc_wrapper=True)
# A leaf whose sums may be reordered, so that they run in vector registers.
vector_leaf = _compiler(_nrt=False, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _prefetch(_: Any, array: Any, index: Any) -> tuple[Any, Callable[..., None]]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        place = builder.gep(data, [context.cast(builder, arguments[1], index, numba.intp)])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(place, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))])

    return numba.void(array, index), emit


# In a kernel, prefetch(array, i) starts loading array[i] into the cache, and does not wait for it.
prefetch: Any = intrinsic(_prefetch)
