"""numba's compiler, less the work that our functions do not need.

So they cannot hold closures, comprehensions, `with` blocks or `literal_unroll`, and an expression
on whole arrays makes a temporary for each operator.
"""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba.core import compiler, compiler_machinery, cpu, typed_passes, untyped_passes
from numba.core.targetconfig import ConfigStack
from numba.core.types.functions import BaseFunction

from ptde._compiled.linking import Library

_OBJECTS_PER_COLLECTION = 100_000  # or the collector searches the compiler's objects over and over
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.InlineOverloads,
    typed_passes.IRLegalization,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)
_resolve: Any = BaseFunction.get_call_type
_resolved: dict[Any, Any] = {}


class Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler_machinery.PassManager("ptde")
        for each in _PASSES:
            manager.add_pass(each)
        manager.finalize()
        return [manager]

    def compile_extra(self, func: Any) -> Any:
        state, generator = self.state, self.state.targetctx.codegen()
        state.library = Library(generator, func.__qualname__, state.flags)
        state.library.enable_object_caching()
        thresholds = gc.get_threshold()
        with ExitStack() as stack:
            stack.callback(gc.set_threshold, *thresholds)
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
            stack.enter_context(_replaced(generator, "_library_class", Library))
            stack.enter_context(_replaced(BaseFunction, "get_call_type", _resolve_once))
            stack.enter_context(_replaced(cpu.CPUContext, "create_cfunc_wrapper", lambda *_: None))
            return super().compile_extra(func)


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """numba's lock is held throughout, so nobody else's functions are compiled meanwhile."""
    usual = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, usual)


def _resolve_once(function: Any, context: Any, args: Any, kws: Any) -> Any:
    """numba tries every overload of an operator anew, at each use and in each round of typing."""
    flags = ConfigStack.top_or_none()  # overloads are compiled with some of the caller's
    variant = flags and (flags.nrt, flags.forceinline, bool(flags.fastmath))
    key = (function, tuple(args), tuple(dict(kws).items()), variant)
    if (known := _resolved.get(key)) is None:
        signature = _resolve(function, context, args, kws)
        known = _resolved[key] = signature, function._impl_keys[signature.args]
    signature, implementation = known
    function._impl_keys[signature.args] = implementation  # where lowering looks it up
    return signature
