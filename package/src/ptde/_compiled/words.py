"""Words: `WIDTH` numbers of 32 bits, which compiled code treats as a single number.

A loop over words does in one go what LLVM would vectorise only as several loops, if at all. Words
take `+ - * & | ^ << >>` with each other and with plain numbers, as unsigned integers do. A word may
also hold the bits of a float32. Places in arrays are unchecked.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from ptde._compiled.intrinsics import address_of, broadcast, intrinsic
from ptde._compiled.jit import inner
from ptde._compiled.packs import PACK, WIDTH

Words: TypeAlias = Any

_extending: Any = extending
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_INTS, _SINGLES = ir.VectorType(_INT32, WIDTH), ir.VectorType(ir.FloatType(), WIDTH)
_TWICE, _DOUBLES = ir.VectorType(_INT32, 2 * WIDTH), ir.VectorType(ir.DoubleType(), WIDTH)
# For each set of lanes, as bits: those lanes first.
_PICKS = np.argsort(~np.arange(2**WIDTH)[:, None] >> np.arange(WIDTH) & 1, kind="stable")
_PICKS = _PICKS.astype(np.int32)


class _WordsType(types.Type):
    pass


_WORDS = _WordsType("Words")
_HALVES = types.UniTuple(_WORDS, 2)
_extending.register_model(_WordsType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _INTS)
)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Call `emit(builder, *arguments)`, with plain numbers repeated in every lane."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def as_words(value: Any, kind: Any) -> Any:
            if kind == _WORDS:
                return value
            return broadcast(builder, context.cast(builder, value, kind, types.int32), WIDTH)

        return emit(builder, *map(as_words, args, signature.args))

    return lower


for _operation, _emit in {
    operator.add: ir.IRBuilder.add,
    operator.sub: ir.IRBuilder.sub,
    operator.mul: ir.IRBuilder.mul,
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
    operator.xor: ir.IRBuilder.xor,
    operator.lshift: ir.IRBuilder.shl,
    operator.rshift: ir.IRBuilder.lshr,
}.items():
    _extending.type_callable(_operation)(lambda _: lambda a, b: _WORDS if a == _WORDS else None)
    for _kind in (_WordsType, types.Integer):
        _extending.lower_builtin(_operation, _WordsType, _kind)(_lowering(_emit))


def _vector_at(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> Any:
    element = context.get_data_type(signature.args[0].dtype)
    address = address_of(context, builder, signature, args, element)
    return builder.bitcast(address, vector.as_pointer())


def _halves(context: Any, builder: Any, twice: Any) -> Any:
    parts = (_INTS(list(range(first, 2 * WIDTH, 2))) for first in (1, 0))
    return context.make_tuple(
        builder, _HALVES, [builder.shuffle_vector(twice, twice, p) for p in parts]
    )


@intrinsic
def words_of(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return _WORDS(number), _lowering(lambda _, words: words)


@intrinsic
def words_at(_: Any, array: Any, start: Any) -> Any:
    """From an array of 32-bit items. One of 64-bit items gives their upper and lower halves."""
    is_wide = array.dtype.bitwidth == 64

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = _vector_at(context, builder, signature, args, _TWICE if is_wide else _INTS)
        loaded = builder.load(place, align=4)
        return _halves(context, builder, loaded) if is_wide else loaded

    return (_HALVES if is_wide else _WORDS)(array, start), generate


@intrinsic
def store_words(_: Any, array: Any, start: Any, words: Any) -> Any:
    """The reverse of `words_at`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = args[2]
        if words == _HALVES:
            in_turn = _TWICE([lane + half for lane in range(WIDTH) for half in (0, WIDTH)])
            value = builder.shuffle_vector(
                *(builder.extract_value(value, i) for i in (1, 0)), in_turn
            )
        builder.store(value, _vector_at(context, builder, signature, args, value.type), align=4)

    return types.void(array, start, words), generate


@intrinsic
def look_up(_: Any, keys: Any, start: Any, table: Any) -> Any:
    """As `words_at`, but the table's items at the keys from `start`, or at their upper halves.

    A row of two 32-bit items counts as one of 64 bits.
    """
    stride, item = keys.dtype.bitwidth // 32, ir.IntType(table.dtype.bitwidth * table.ndim)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _vector_at(context, builder, signature, args, _INT32)
        data = context.make_array(table)(context, builder, args[2]).data
        data, found = builder.bitcast(data, item.as_pointer()), ir.VectorType(item, WIDTH)(None)
        for lane in range(WIDTH):
            key = builder.load(builder.gep(first, [_INT64(stride * lane + stride - 1)]))
            value = builder.load(builder.gep(data, [builder.zext(key, _INT64)]), align=4)
            found = builder.insert_element(found, value, _INT32(lane))
        return (
            found if item == _INT32 else _halves(context, builder, builder.bitcast(found, _TWICE))
        )

    return (_WORDS if item == _INT32 else _HALVES)(keys, start, table), generate


def _as_singles(builder: Any, words: Any) -> Any:
    return builder.bitcast(words, _SINGLES)


@intrinsic
def as_pack(_: Any, singles: Any) -> Any:
    return PACK(singles), _lowering(lambda b, words: b.fpext(_as_singles(b, words), _DOUBLES))


@intrinsic
def whole_as_pack(_: Any, whole: Any) -> Any:
    return PACK(whole), _lowering(lambda b, words: b.sitofp(words, _DOUBLES))


@intrinsic
def as_whole(_: Any, singles: Any) -> Any:
    return _WORDS(singles), _lowering(lambda b, words: b.fptosi(_as_singles(b, words), _INTS))


@intrinsic
def as_singles(_: Any, whole: Any) -> Any:
    return _WORDS(whole), _lowering(lambda b, words: b.bitcast(b.sitofp(words, _SINGLES), _INTS))


@intrinsic
def multiply_singles(_: Any, first: Any, second: Any) -> Any:
    def emit(builder: Any, *factors: Any) -> Any:
        return builder.bitcast(builder.fmul(*(_as_singles(builder, f) for f in factors)), _INTS)

    return _WORDS(first, second), _lowering(emit)


@intrinsic
def clip(_: Any, words: Any, lowest: Any, highest: Any) -> Any:
    """As signed integers."""

    def emit(builder: Any, words: Any, lowest: Any, highest: Any) -> Any:
        words = builder.select(builder.icmp_signed(">", words, lowest), words, lowest)
        return builder.select(builder.icmp_signed("<", words, highest), words, highest)

    return _WORDS(words, lowest, highest), _lowering(emit)


def _lanes_where(comparison: str) -> Callable[..., Any]:
    def emit(builder: Any, words: Any, other: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed(comparison, words, other), ir.IntType(WIDTH))
        return builder.zext(bits, _INT64)

    return _lowering(emit)


@intrinsic
def lanes_above(_: Any, words: Any, floor: Any) -> Any:
    """A bit for each lane that is greater, as signed integers."""
    return types.int64(words, floor), _lanes_where(">")


@intrinsic
def lanes_unlike(_: Any, words: Any, other: Any) -> Any:
    return types.int64(words, other), _lanes_where("!=")


@inner
def picks_of(lanes: int) -> Words:
    """From their bits, the numbers of those lanes, and then of the others."""
    return words_at(_PICKS, lanes * WIDTH)


@intrinsic
def picked(_: Any, words: Any, picks: Any) -> Any:
    """`words[picks]`"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # LLVM has no portable name for this, and spots it in the loop below only sometimes.
        if "+avx2" in context.codegen().magic_tuple()[2]:
            kind, name = ir.FunctionType(_INTS, [_INTS, _INTS]), "llvm.x86.avx2.permd"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)
        found = _INTS(None)
        for lane in map(_INT32, range(WIDTH)):
            item = builder.extract_element(args[0], builder.extract_element(args[1], lane))
            found = builder.insert_element(found, item, lane)
        return found

    return _WORDS(words, picks), generate
