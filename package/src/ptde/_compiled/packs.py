"""Packs: one number for each of `WIDTH` genes, which compiled code treats as a single number.

A recurrence along time cannot be vectorised, but the same recurrence for several genes can.
Packs take `+ - * / < >` with each other and with plain numbers; a comparison gives 1 or 0. Each
lane is computed alike and alone, so a gene's result cannot depend on its neighbours.

`Rows` is a sequence of packs, indexed like a list but unchecked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types

from ptde._compiled.jit import inner

WIDTH = 8
MOST_ROWS = 44  # of `new_rows`
Pack: TypeAlias = Any
Rows: TypeAlias = Any

_extending: Any = extending  # its stubs do not describe these decorators
_FLOATS, _BITS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest whole number in the lowest bits


class _PackType(types.Type):
    pass


class _RowsType(types.Type):
    pass


PACK, _ROWS = _PackType("Pack"), _RowsType("Rows")
for _kind, _held in ((_PackType, _FLOATS), (_RowsType, _FLOATS.as_pointer())):
    _extending.register_model(_kind)(
        lambda manager, kind, held=_held: extending.models.PrimitiveModel(manager, kind, held)
    )


def _as_pack(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == PACK:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Call `emit(builder, *arguments)`, with plain numbers repeated in every lane."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_as_pack(context, builder, *pair) for pair in pairs))

    return lower


def _define(operation: Any, emit: Callable[..., Any]) -> None:
    _extending.type_callable(operation)(lambda _: lambda a, b: PACK if PACK in (a, b) else None)
    for kinds in ((_PackType, _PackType), (_PackType, types.Number), (types.Number, _PackType)):
        _extending.lower_builtin(operation, *kinds)(_lowering(emit))


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=("contract",))


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=("contract",))


def _subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b, flags=("contract",))


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _compare(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(comparison, a, b), _FLOATS)


for _operation, _emit in {
    operator.add: _add,
    operator.iadd: _add,
    operator.sub: _subtract,
    operator.isub: _subtract,
    operator.mul: _multiply,
    operator.imul: _multiply,
    operator.truediv: ir.IRBuilder.fdiv,
    operator.lt: _compare("<"),
    operator.gt: _compare(">"),
}.items():
    _define(_operation, _emit)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """By Estrin's scheme, whose steps do not wait for each other as Horner's do."""
    terms = [_FLOATS(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        odd_one = terms[-1:] if len(terms) % 2 else []
        terms = [_add(builder, _multiply(builder, high, x), low) for low, high in pairs] + odd_one
        x = _multiply(builder, x, x)
    return terms[0]


def _round(builder: Any, x: Any) -> tuple[Any, Any]:
    """The nearest whole number, in the lowest bits of an integer, and what it leaves of x."""
    # These operations carry flags of their own, so fast-math does not cancel the rounding.
    rounded = _add(builder, x, _FLOATS(_ROUNDER))
    whole = _subtract(builder, rounded, _FLOATS(_ROUNDER))
    return builder.bitcast(rounded, _BITS), _subtract(builder, x, whole)


def _exp(builder: Any, x: Any) -> Any:
    x = _choose("<")(builder, _choose(">")(builder, x, _FLOATS(-700.0)), _FLOATS(700.0))
    bits, rest = _round(builder, _multiply(builder, x, _FLOATS(1 / math.log(2))))
    power = _polynomial(builder, rest, [math.log(2) ** k / math.factorial(k) for k in range(10)])
    scaled = builder.add(builder.bitcast(power, _BITS), builder.shl(bits, _BITS(52)))
    return builder.bitcast(scaled, _FLOATS)


def _sin(builder: Any, x: Any) -> Any:
    _, turns = _round(builder, _multiply(builder, x, _FLOATS(1 / math.tau)))
    series = [(-1) ** (k // 2) * math.tau**k / math.factorial(k) for k in range(1, 21, 2)]
    return _multiply(builder, turns, _polynomial(builder, builder.fmul(turns, turns), series))


def _log(builder: Any, x: Any) -> Any:
    bits, root_half = builder.bitcast(x, _BITS), _BITS(0x3FE6A09E667F3BCD)
    doublings = builder.ashr(builder.sub(bits, root_half), _BITS(52))
    rest = builder.bitcast(builder.sub(bits, builder.shl(doublings, _BITS(52))), _FLOATS)
    ratio = builder.fdiv(builder.fsub(rest, _FLOATS(1.0)), builder.fadd(rest, _FLOATS(1.0)))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / k for k in range(1, 13, 2)])
    whole = builder.sitofp(builder.trunc(doublings, ir.VectorType(ir.IntType(32), WIDTH)), _FLOATS)
    return _add(builder, builder.fmul(ratio, series), builder.fmul(whole, _FLOATS(math.log(2))))


def _sqrt(builder: Any, x: Any) -> Any:
    name, module = f"llvm.sqrt.v{WIDTH}f64", builder.module
    known = module.globals.get(name)
    return builder.call(
        known or ir.Function(module, ir.FunctionType(_FLOATS, [_FLOATS]), name), [x]
    )


@_extending.intrinsic
def pack_of(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return PACK(number), _lowering(lambda _, pack: pack)


@_extending.intrinsic
def exp(_: Any, x: Any) -> Any:
    """Good to ten digits."""
    return PACK(x), _lowering(_exp)


@_extending.intrinsic
def log(_: Any, x: Any) -> Any:
    """Of a positive number, good to ten digits."""
    return PACK(x), _lowering(_log)


@_extending.intrinsic
def sin(_: Any, x: Any) -> Any:
    """Good to eight decimals."""
    return PACK(x), _lowering(_sin)


@_extending.intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return PACK(x), _lowering(_sqrt)


@_extending.intrinsic
def least(_: Any, a: Any, b: Any) -> Any:
    return PACK(a, b), _lowering(_choose("<"))


@_extending.intrinsic
def most(_: Any, a: Any, b: Any) -> Any:
    return PACK(a, b), _lowering(_choose(">"))


@_extending.intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, condition: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_ordered("!=", condition, _FLOATS(0.0)), a, b)

    return PACK(condition, a, b), _lowering(emit)


@_extending.intrinsic
def lane(_: Any, pack: Any, index: Any) -> Any:
    """One gene's number."""
    return types.float64(pack, index), lambda _, builder, __, args: builder.extract_element(*args)


@inner
def sum_of(pack: Pack) -> float:
    total = 0.0
    for k in range(WIDTH):
        total += lane(pack, k)
    return total


@_extending.intrinsic
def with_lane(_: Any, pack: Any, index: Any, number: Any) -> Any:
    """The pack with one gene's number replaced."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.insert_element(args[0], args[2], args[1])

    return PACK(pack, index, types.float64), generate


@_extending.intrinsic
def new_rows(_: Any) -> Any:
    """`MOST_ROWS` unset packs on the stack. They last until the function returns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(_FLOATS, MOST_ROWS)

    return _ROWS(), generate


@_extending.intrinsic
def rows_of(_: Any, array: Any) -> Any:
    """The memory of a contiguous float64 array whose last axis has `WIDTH` items."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.bitcast(data, _FLOATS.as_pointer())

    return _ROWS(array), generate


_extending.type_callable(operator.getitem)(
    lambda _: lambda rows, index: PACK if rows == _ROWS else None
)
_extending.type_callable(operator.setitem)(
    lambda _: lambda rows, index, value: types.none if rows == _ROWS else None
)


@_extending.lower_builtin(operator.getitem, _RowsType, types.Integer)
def _get_row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(builder.gep(args[0], [args[1]]), align=8)


@_extending.lower_builtin(operator.setitem, _RowsType, types.Integer, types.Any)
def _set_row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pack = _as_pack(context, builder, args[2], signature.args[2])
    builder.store(pack, builder.gep(args[0], [args[1]]), align=8)
    return context.get_dummy_value()
