"""Keep compiled kernels on disk, in one file each, named after all that the code depends on.

numba's own cache misses edits to other files, shares an index between processes and raises an error
on damage. Replacing it takes private names of numba, which test_cache.py guards. The cache only
saves time: whatever cannot be read or written, for any reason, is compiled again.
"""

import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np

from ptde._compiled import aside
from ptde._compiled.fingerprint import source_digest

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# What numba takes from the environment that changes the code it makes.
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")


class KernelCache:
    """numba asks it for each signature before compiling, and hands it the result afterwards."""

    cache_path = None

    def __init__(self, function: Callable[..., Any]) -> None:
        if function.__closure__:
            raise TypeError("A kernel cannot be a closure, as its cache sees only the source.")
        self._name = f"{function.__module__}.{function.__qualname__}"
        # Read now: by the first call, an upgrade may have replaced the source that is running.
        self._source = source_digest(function.__module__, Path(function.__globals__["__file__"]))

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            read = partial(_read, self._path(signature, context.codegen()))
            if (payload := read()) is None:
                _say_once(
                    "Compiling ptde for this machine. This takes about 15 seconds the first time "
                    "(30 on one core), and a few for each feature that you have not used yet."
                )
                _root().mkdir(parents=True, exist_ok=True)
                if os.access(_root(), os.W_OK):
                    payload = aside.wait_for(self._name, read)
            if payload is not None:
                numba.core.runtime.rtsys.initialize(context)
                return numba.core.compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            if not compiled.library.has_dynamic_globals:  # addresses, valid in this process only
                path = self._path(signature, compiled.codegen)
                payload = numba.core.serialize.dumps(compiled._reduce())
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(hashlib.sha256(payload).digest() + payload)
        except OSError as error:
            _say_once(
                f"The compiled code cannot be kept in {_root()} ({error.strerror}), so the next "
                "run will compile again. Set NUMBA_CACHE_DIR to a folder that you can write to."
            )
        except Exception:
            _say_once(
                f"ptde cannot keep the code that numba {numba.__version__} compiles, so the next "
                "run will compile again. Upgrade ptde, or install an older numba."
            )

    def _path(self, signature: Any, codegen: Any) -> Path:
        system, processor, features = codegen.magic_tuple()
        versions = (sys.implementation.cache_tag, np.__version__, llvmlite.__version__)
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        machine = _digest(system, features, getattr(sys, "abiflags", ""), versions, settings)
        code = _digest(self._source, [_described(argument) for argument in signature])
        return _root() / f"numba-{numba.__version__}-{processor}-{machine}" / f"{self._name}-{code}"


def _read(path: Path) -> bytes | None:
    """None if the file is missing, half written or damaged. Damaged code could miscount."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return payload if hashlib.sha256(payload).digest() == checksum else None


def _described(argument: Any) -> object:
    """A type in full. Its name omits a named tuple's module, and the order of its fields."""
    members = [_described(member) for member in getattr(argument, "types", ())]
    named: Any = getattr(argument, "instance_class", None)
    if hasattr(named, "_fields"):
        return named.__module__, named.__qualname__, named._fields, members
    return str(argument), members


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _root() -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache, "ptde")


@cache
def _say_once(message: str) -> None:
    logging.getLogger("ptde").warning(message)
