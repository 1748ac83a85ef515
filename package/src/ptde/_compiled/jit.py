"""How functions are compiled, and the words that compiled code is written in.

| Word | Meaning |
|---|---|
| `@kernel` | Python calls it. It releases the GIL, and is cached on disk with all that it calls |
| `@routine` | Only compiled code calls it. It may allocate and return arrays |
| `@nonallocating` | A routine that counts no references, so it cannot allocate |
| `@inner` | As `@nonallocating`, and always inlined. LLVM decides that for the others |
| `at(i)` | `i` as an unsigned index |
| `wide(i)` | `i` as a 64-bit integer |

This folder's use of numba's private API is why pyproject.toml caps numba's version.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize, sigutils, types
from numba.core.runtime import rtsys
from numpy.typing import NDArray

from ptde._compiled import aside, cache
from ptde._compiled.fingerprint import source_digest

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., Any])

# An unsigned index spares numba the check for a negative one, which blocks vectorisation.
at: Any = np.uint64
wide: Any = np.int64  # numba keeps narrower integers, and compiles a function for each type

_njit: Any = numba.njit  # its stubs lack the options used here
# Reassociation lets sums vectorise. The other fast-math flags would hide NaN.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_OPTIONS |= {"no_cfunc_wrapper": True}
# Each kind below sets `_nrt` and `forceinline`, which it would else inherit from its first caller.
_INTERNAL = {"no_cpython_wrapper": True, **_OPTIONS}
# What numba takes from the environment that changes the code it makes.
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = _njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def routine(function: Function) -> Function:
    """Compile a function that kernels call."""
    return cast(Function, _njit(_nrt=True, forceinline=False, **_INTERNAL)(function))


def nonallocating(function: Function) -> Function:
    """Compile a routine that can neither allocate nor return an array."""
    return cast(Function, _njit(_nrt=False, forceinline=False, **_INTERNAL)(function))


def inner(function: Function) -> Function:
    """As `nonallocating`, and always inlined."""
    return cast(Function, _njit(_nrt=False, forceinline=True, **_INTERNAL)(function))


class _KernelCache(caching.NullCache):
    """Replaces numba's cache, which keys by path, races on its index and raises on damage."""

    def __init__(self, function: Callable[..., Any]) -> None:
        module, code = function.__module__, function.__code__
        self._name = f"{module}.{function.__name__}"
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        # Read now: by the first call, an upgrade may have replaced the source that is running.
        source = source_digest(module, Path(function.__globals__["__file__"]))
        self._identity = (source, code.co_firstlineno, serialize.dumps(captured))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # all that machine code needs; the rest is slow to import
        entry = self._entry(sig, target_context.codegen())
        if (payload := cache.load(entry)) is None:
            cache.announce_compiling()
            payload = aside.wait_for(self._name, entry)
        if payload is None:
            return None
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # addresses, which hold in this process only
            cache.save(self._entry(sig, cres.codegen), serialize.dumps(cres._reduce()))

    def _entry(self, sig: Any, codegen: Any) -> Path:
        system, processor, features = codegen.magic_tuple()
        versions = (sys.implementation.cache_tag, np.__version__, llvmlite.__version__)
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        machine = _digest(system, features, getattr(sys, "abiflags", ""), versions, settings)
        arguments = [_layout(argument) for argument in sigutils.normalize_signature(sig)[0]]
        return Path(
            f"numba-{numba.__version__}-{processor}-{machine}",
            f"{self._name}-{_digest(self._identity, arguments)}",
        )


def _layout(argument: Any) -> object:
    """A type in full. Its name omits a named tuple's module, and the order of its fields."""
    members = [_layout(member) for member in getattr(argument, "types", ())]
    named: Any = getattr(argument, "instance_class", None)
    if isinstance(argument, types.BaseNamedTuple):
        return named.__module__, named.__qualname__, named._fields, members
    return str(argument), members


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]
