"""Optimise each function once, and make machine code of each kernel once, with all that it calls.

Left alone, numba does both for every function, and again inside each caller, at every level of
calls. Only the outermost copy is ever run.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen

_PYTHON_ENTRY = "_ZN7cpython"  # starts the name of the wrapper through which Python calls


class _Definitions:
    """A module without its mere declarations, for each of which numba would set up its passes."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self.functions = [function for function in module.functions if not function.is_declaration]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


class Library(codegen.JITCodeLibrary):
    """One function's code. Unless Python calls it, it is only a part for others to link in."""

    def __init__(self, generator: Any, name: str, our_flags: Any = None) -> None:
        """numba's own helpers, such as `max` and `np.empty`, come without flags."""
        super().__init__(generator, name)
        self._is_ours = our_flags is not None
        self._is_inlined = our_flags is None or our_flags.forceinline
        self._called: list[Any] = []  # the libraries that are linked after optimising
        self._entry: Any = None
        self._is_part = False

    def add_linking_library(self, library: Any) -> None:
        library._ensure_finalized()
        if getattr(library, "_is_inlined", True):
            self._linking_libraries.append(library)
            self._called += getattr(library, "_called", [])
        else:
            self._called.append(library)

    def add_llvm_module(self, module: Any) -> None:
        defined = _Definitions(module)
        self._optimize_functions(defined)
        if any(function.name.startswith(_PYTHON_ENTRY) for function in defined.functions):
            self._entry, self._is_inlined = module, False
        else:
            self._final_module.link_in(module)

    def _optimize_final_module(self) -> None:
        self._is_part = self._entry is None
        # Its callers optimise an inlined part. But a loop that others were inlined into must first
        # lose its invariant branches here, as LLVM spends little on that in a large function.
        inlines_ours = any(getattr(each, "_is_ours", False) for each in self._linking_libraries)
        if inlines_ours or not self._is_inlined:
            super()._optimize_final_module()
        if self._is_inlined:
            return
        if self._entry is not None:
            self._final_module.link_in(self._entry)
        for library in dict.fromkeys([*self._called, *self._linking_libraries]):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)

    def _finalize_final_module(self) -> None:
        if self._is_part:
            self._finalized = True
        else:
            super()._finalize_final_module()

    @property
    def codegen(self) -> Any:
        """A part has no memory in which numba could store the address of its environment."""
        return SimpleNamespace(set_env=lambda *_: None) if self._is_part else self._codegen
