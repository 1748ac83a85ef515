"""SIMD vectors: a few numbers, its lanes, that the processor handles in one instruction.

Compiled code uses a vector as it would a number, and a plain number beside one is repeated in every
lane. Vectors of floats take `+ - * / < >`, where a comparison gives 1 or 0. Vectors of integers
take `+ - * & | ^ << >>`, as unsigned integers do. LLVM translates them for any processor.
"""

import operator
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from llvmlite import ir
from numba import extending, types

intrinsic: Any = extending.intrinsic  # its stubs count the typing context as an argument
INT32 = ir.IntType(32)
# A product and a sum may fuse. An operation that has a flag is given no other fast-math flags.
add, subtract, multiply = (
    partial(operation, flags=("contract",))
    for operation in (ir.IRBuilder.fadd, ir.IRBuilder.fsub, ir.IRBuilder.fmul)
)


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@extending.register_model(Vector)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        number = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(number, vector.width))


def as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """Repeat a plain number of type `kind` in every lane."""
    if kind == vector:
        return value
    number = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(context.get_value_type(vector)(None), number, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, vector.width)(None))


def _emit_on(vector: Vector, emit: Any, context: Any, builder: Any, call: Any, args: Any) -> Any:
    pairs = zip(args, call.args, strict=True)
    return emit(builder, *(as_vector(context, builder, *pair, vector) for pair in pairs))


def lanewise(vector: Vector, result: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *vectors)` into a function of the vectors, for compiled code to call."""

    def define(emit: Callable[..., Any]) -> Any:
        @wraps(emit)
        def typed(_: Any, *kinds: Any) -> Any:
            return (result or vector)(*kinds), partial(_emit_on, vector, emit)

        return intrinsic(typed)

    return define


def _compare(comparison: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered(comparison, a, b), a.type)


def _define_operator(operation: Any, of_floats: Any, of_integers: Any) -> None:
    def result_type(a: Any, b: Any) -> Vector | None:
        return next((kind for kind in (a, b) if isinstance(kind, Vector)), None)

    def lower(context: Any, builder: Any, call: Any, args: Any) -> Any:
        emit = of_floats if isinstance(call.return_type.dtype, types.Float) else of_integers
        return _emit_on(call.return_type, emit, context, builder, call, args)

    extending.type_callable(operation)(lambda _: result_type)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        extending.lower_builtin(operation, *kinds)(lower)


for _operation, _emitters in {
    operator.add: (add, ir.IRBuilder.add),
    operator.iadd: (add, ir.IRBuilder.add),
    operator.sub: (subtract, ir.IRBuilder.sub),
    operator.isub: (subtract, ir.IRBuilder.sub),
    operator.mul: (multiply, ir.IRBuilder.mul),
    operator.imul: (multiply, ir.IRBuilder.mul),
    operator.truediv: (ir.IRBuilder.fdiv, None),
    operator.lt: (partial(_compare, "<"), None),
    operator.gt: (partial(_compare, ">"), None),
    operator.and_: (None, ir.IRBuilder.and_),
    operator.or_: (None, ir.IRBuilder.or_),
    operator.xor: (None, ir.IRBuilder.xor),
    operator.lshift: (None, ir.IRBuilder.shl),
    operator.rshift: (None, ir.IRBuilder.lshr),
}.items():
    _define_operator(_operation, *_emitters)
