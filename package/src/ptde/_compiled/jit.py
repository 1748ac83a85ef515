"""How kernels are compiled and cached, and the array types that they take."""

import logging
import os
import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
_njit: Any = numba.njit  # its stubs lack the options used here
Function = TypeVar("Function", bound=Callable[..., Any])

# Reassociation lets sums vectorise. The other fast-math flags would hide NaN.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}


_PACKAGE = Path(__file__).parents[1]


@cache
def _sources(module: str) -> frozenset[Path]:
    """The file of one of our modules, and those of all that it imports, however indirectly."""
    path = _PACKAGE.parent / module.replace(".", "/")
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    imported = re.findall(r"^from (ptde\.[\w.]+) import", path.read_text("utf-8"), re.MULTILINE)
    return frozenset([path]).union(*map(_sources, imported))


@cache
def _cache_folder(module: str) -> str:
    # numba misses edits to a callee in another file, so all the source goes into the name.
    source = b"".join(path.read_bytes() for path in sorted(_sources(module)))
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache
    return os.path.join(root, "ptde", f"{zlib.crc32(source):08x}")


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = _njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    config: Any = numba.config
    others, config.CACHE_DIR = config.CACHE_DIR, _cache_folder(function.__module__)
    try:
        compiled.enable_caching()
    except RuntimeError:
        _Announcer.can_keep = False  # no folder is writable
    finally:
        config.CACHE_DIR = others
    return cast(Function, compiled)


def routine(function: Function) -> Function:
    """Compile a function that kernels call."""
    return cast(Function, _njit(**_INTERNAL)(function))


def shared(function: Function) -> Function:
    """Compile a function that hot loops call. It counts no references, so it can neither allocate
    nor return an array."""
    return cast(Function, _njit(_nrt=False, **_INTERNAL)(function))


def inner(function: Function) -> Function:
    """As `shared`, and always inlined."""
    return cast(Function, _njit(_nrt=False, forceinline=True, **_INTERNAL)(function))


# An unsigned index spares numba the check for a negative one, which blocks vectorisation.
at: Any = np.uint64
wide: Any = np.int64  # numba keeps narrower integers, and compiles a function for each type


class _Announcer(event.Listener):
    has_spoken, can_keep = False, True

    def on_start(self, event: Any) -> None:
        if not self.has_spoken and event.data["dispatcher"].py_func.__module__.startswith("ptde"):
            self.has_spoken = True
            logging.getLogger("ptde").warning(
                "Compiling ptde for this machine. This takes about 25 seconds the first time, and "
                "a few more for each new kind of matrix."
                if self.can_keep
                else "Compiling ptde, which takes about 25 seconds. The result cannot be kept: set "
                "NUMBA_CACHE_DIR to a folder that you can write to."
            )

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
