"""Make machine code of each kernel once, together with all that it calls.

Left alone, numba makes machine code of every function, and again inside each caller, at every
level of calls. Only the outermost copy is ever run. Each level is still optimised, as the hot
loops are otherwise a tenth slower.
"""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler

_PYTHON_ENTRY = "_ZN7cpython"  # starts the name of the wrapper through which Python calls
_OBJECTS_PER_COLLECTION = 100_000  # or the collector searches the compiler's objects over and over


class KernelCompiler(compiler.Compiler):
    """numba's lock is held throughout, so nobody else's functions are compiled meanwhile."""

    def compile_extra(self, func: Any) -> Any:
        generator = self.state.targetctx.codegen()
        usual, generator._library_class = generator._library_class, _Library
        thresholds = gc.get_threshold()
        try:
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
            return super().compile_extra(func)
        finally:
            generator._library_class = usual
            gc.set_threshold(*thresholds)


class _Library(codegen.JITCodeLibrary):
    """One function's code. Unless Python calls it, it is only a part for others to link in."""

    _is_part = False

    def _finalize_final_module(self) -> None:
        names = (function.name for function in self._final_module.functions)
        self._is_part = not any(name.startswith(_PYTHON_ENTRY) for name in names)
        if self._is_part:
            self._finalized = True
        else:
            super()._finalize_final_module()

    @property
    def codegen(self) -> Any:
        """A part has no memory in which numba could store the address of its environment."""
        return SimpleNamespace(set_env=lambda *_: None) if self._is_part else self._codegen
