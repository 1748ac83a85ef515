"""The decorators and types that compiled code is written with.

| Name | Meaning |
|---|---|
| `@kernel` | Python calls it. It releases the GIL, and is cached on disk with all that it calls |
| `@routine` | Only compiled code calls it. It may allocate and return arrays |
| `@nonallocating` | A routine that counts no references, which is quicker, so it cannot allocate |
| `@inner` | As `@nonallocating`, and always inlined. LLVM decides that for the others |
| `at(i)` | `i` as an unsigned index |
| `wide(i)` | `i` as a 64-bit integer |
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from ptde._compiled.cache import KernelCache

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
# Each decorator sets `_nrt` and `forceinline`, or a function would inherit its first caller's.
_INTERNAL = {"no_cpython_wrapper": True, **_OPTIONS}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = _njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = KernelCache(function)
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
