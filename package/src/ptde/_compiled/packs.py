"""Packs: SIMD vectors of `WIDTH` doubles, mostly with one gene in each lane.

A recurrence along time cannot be vectorised, but the same recurrence for several genes can. Each
lane is computed alike and alone, so a gene's result cannot depend on its neighbours.

`Rows` is a sequence of packs, indexed like a list but unchecked.
"""

import math
import operator
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from ptde._compiled.jit import inner
from ptde._compiled.simd import (
    INT32,
    Vector,
    add,
    as_vector,
    intrinsic,
    lanewise,
    multiply,
    subtract,
)

WIDTH = 8
PACK = Vector(types.float64, WIDTH)
Pack: TypeAlias = Any
Rows: TypeAlias = Any

_MOST_ROWS = 44  # of `new_rows`
_FLOATS, _BITS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest whole number in the lowest bits


class _RowsType(types.Type):
    pass


_ROWS = _RowsType("Rows")
extending.register_model(_RowsType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _FLOATS.as_pointer())
)


def _choose(comparison: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """By Estrin's scheme, whose steps do not wait for each other as Horner's do."""
    terms = [_FLOATS(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        odd_one = terms[-1:] if len(terms) % 2 else []
        terms = [add(builder, multiply(builder, high, x), low) for low, high in pairs] + odd_one
        x = multiply(builder, x, x)
    return terms[0]


def _round(builder: Any, x: Any) -> tuple[Any, Any]:
    """The nearest whole number, in the lowest bits of an integer, and what it leaves of x."""
    # Neither operation may be reassociated, which would cancel the rounding.
    rounded = add(builder, x, _FLOATS(_ROUNDER))
    whole = subtract(builder, rounded, _FLOATS(_ROUNDER))
    return builder.bitcast(rounded, _BITS), subtract(builder, x, whole)


@lanewise(PACK)
def exp(builder: Any, x: Any) -> Any:
    """Good to ten digits."""
    x = _choose("<", builder, _choose(">", builder, x, _FLOATS(-700.0)), _FLOATS(700.0))
    bits, rest = _round(builder, multiply(builder, x, _FLOATS(1 / math.log(2))))
    power = _polynomial(builder, rest, [math.log(2) ** k / math.factorial(k) for k in range(10)])
    scaled = builder.add(builder.bitcast(power, _BITS), builder.shl(bits, _BITS(52)))
    return builder.bitcast(scaled, _FLOATS)


@lanewise(PACK)
def sin(builder: Any, x: Any) -> Any:
    """Good to eight decimals."""
    _, turns = _round(builder, multiply(builder, x, _FLOATS(1 / math.tau)))
    series = [(-1) ** (k // 2) * math.tau**k / math.factorial(k) for k in range(1, 21, 2)]
    return multiply(builder, turns, _polynomial(builder, builder.fmul(turns, turns), series))


@lanewise(PACK)
def log(builder: Any, x: Any) -> Any:
    """Of a positive number, good to ten digits."""
    bits, root_half = builder.bitcast(x, _BITS), _BITS(0x3FE6A09E667F3BCD)
    doublings = builder.ashr(builder.sub(bits, root_half), _BITS(52))
    rest = builder.bitcast(builder.sub(bits, builder.shl(doublings, _BITS(52))), _FLOATS)
    ratio = builder.fdiv(builder.fsub(rest, _FLOATS(1.0)), builder.fadd(rest, _FLOATS(1.0)))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / k for k in range(1, 13, 2)])
    whole = builder.sitofp(builder.trunc(doublings, ir.VectorType(INT32, WIDTH)), _FLOATS)
    return add(builder, builder.fmul(ratio, series), builder.fmul(whole, _FLOATS(math.log(2))))


@lanewise(PACK)
def sqrt(builder: Any, x: Any) -> Any:
    kind, name = ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.sqrt.v{WIDTH}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])


@lanewise(PACK)
def pack_of(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return number


@lanewise(PACK)
def least(builder: Any, a: Any, b: Any) -> Any:
    return _choose("<", builder, a, b)


@lanewise(PACK)
def most(builder: Any, a: Any, b: Any) -> Any:
    return _choose(">", builder, a, b)


@lanewise(PACK)
def where(builder: Any, condition: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("!=", condition, _FLOATS(0.0)), a, b)


@intrinsic
def lane(_: Any, pack: Any, index: Any) -> Any:
    return types.float64(pack, index), lambda _, builder, __, args: builder.extract_element(*args)


@inner
def sum_of(pack: Pack) -> float:
    total = 0.0
    for k in range(WIDTH):
        total += lane(pack, k)
    return total


@intrinsic
def with_lane(_: Any, pack: Any, index: Any, number: Any) -> Any:
    """The pack with one lane replaced."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.insert_element(args[0], args[2], args[1])

    return PACK(pack, index, types.float64), generate


@intrinsic
def new_rows(_: Any) -> Any:
    """`_MOST_ROWS` unset packs on the stack. They last until the function returns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(_FLOATS, _MOST_ROWS)

    return _ROWS(), generate


@intrinsic
def rows_of(_: Any, array: Any) -> Any:
    """The memory of a contiguous float64 array whose last axis has `WIDTH` items."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.bitcast(data, _FLOATS.as_pointer())

    return _ROWS(array), generate


extending.type_callable(operator.getitem)(
    lambda _: lambda rows, index: PACK if rows == _ROWS else None
)
extending.type_callable(operator.setitem)(
    lambda _: lambda rows, index, value: types.none if rows == _ROWS else None
)


@extending.lower_builtin(operator.getitem, _RowsType, types.Integer)
def _get_row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(builder.gep(args[0], [args[1]]), align=8)


@extending.lower_builtin(operator.setitem, _RowsType, types.Integer, types.Any)
def _set_row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pack = as_vector(context, builder, args[2], signature.args[2], PACK)
    builder.store(pack, builder.gep(args[0], [args[1]]), align=8)
    return context.get_dummy_value()
