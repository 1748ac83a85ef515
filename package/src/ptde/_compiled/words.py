"""Words: SIMD vectors of `WIDTH` integers of 32 bits, which may also hold the bits of float32s.

They serve the loops that LLVM cannot vectorise by itself, such as those that keep only some items.
A mask has one bit for each lane. Indices are not checked.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ptde._compiled.intrinsics import address_of
from ptde._compiled.jit import inner
from ptde._compiled.packs import PACK, WIDTH
from ptde._compiled.simd import INT32, Vector, intrinsic, lanewise

Words: TypeAlias = Any

_WORDS = Vector(types.int32, WIDTH)
_HALVES = types.UniTuple(_WORDS, 2)
_INT64 = ir.IntType(64)
_INTS, _SINGLES = ir.VectorType(INT32, WIDTH), ir.VectorType(ir.FloatType(), WIDTH)
_TWICE, _DOUBLES = ir.VectorType(INT32, 2 * WIDTH), ir.VectorType(ir.DoubleType(), WIDTH)
# A row for each mask, which lists the lanes whose bits are set and then the others.
_PICKS = np.argsort(~np.arange(2**WIDTH)[:, None] >> np.arange(WIDTH) & 1, kind="stable")
_PICKS = _PICKS.astype(np.int32)


def _halves(context: Any, builder: Any, twice: Any) -> Any:
    parts = (_INTS(list(range(first, 2 * WIDTH, 2))) for first in (1, 0))
    return context.make_tuple(
        builder, _HALVES, [builder.shuffle_vector(twice, twice, p) for p in parts]
    )


@lanewise(_WORDS)
def words_of(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return number


@intrinsic
def words_at(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + WIDTH]`. Items of 64 bits come as their upper and lower halves."""
    is_wide = array.dtype.bitwidth == 64

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = address_of(context, builder, signature, args, _TWICE if is_wide else _INTS)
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
        builder.store(value, address_of(context, builder, signature, args, value.type), align=4)

    return types.void(array, start, words), generate


@intrinsic
def look_up(_: Any, keys: Any, start: Any, table: Any) -> Any:
    """`table[keys[start : start + WIDTH]]`, in the form that `words_at` gives.

    Of 64-bit keys, the upper halves are used. A row of two 32-bit items counts as one of 64 bits.
    """
    stride, item = keys.dtype.bitwidth // 32, ir.IntType(table.dtype.bitwidth * table.ndim)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = address_of(context, builder, signature, args, INT32)
        data = context.make_array(table)(context, builder, args[2]).data
        data, found = builder.bitcast(data, item.as_pointer()), ir.VectorType(item, WIDTH)(None)
        for lane in range(WIDTH):
            key = builder.load(builder.gep(first, [_INT64(stride * lane + stride - 1)]))
            value = builder.load(builder.gep(data, [builder.zext(key, _INT64)]), align=4)
            found = builder.insert_element(found, value, INT32(lane))
        return found if item == INT32 else _halves(context, builder, builder.bitcast(found, _TWICE))

    return (_WORDS if item == INT32 else _HALVES)(keys, start, table), generate


@lanewise(_WORDS, PACK)
def as_pack(builder: Any, singles: Any) -> Any:
    return builder.fpext(builder.bitcast(singles, _SINGLES), _DOUBLES)


@lanewise(_WORDS)
def as_whole(builder: Any, singles: Any) -> Any:
    return builder.fptosi(builder.bitcast(singles, _SINGLES), _INTS)


@lanewise(_WORDS)
def as_singles(builder: Any, whole: Any) -> Any:
    return builder.bitcast(builder.sitofp(whole, _SINGLES), _INTS)


@lanewise(_WORDS)
def multiply_singles(builder: Any, a: Any, b: Any) -> Any:
    product = builder.fmul(builder.bitcast(a, _SINGLES), builder.bitcast(b, _SINGLES))
    return builder.bitcast(product, _INTS)


@lanewise(_WORDS)
def clip(builder: Any, words: Any, lowest: Any, highest: Any) -> Any:
    """As signed integers."""
    words = builder.select(builder.icmp_signed(">", words, lowest), words, lowest)
    return builder.select(builder.icmp_signed("<", words, highest), words, highest)


@lanewise(_WORDS, types.int64)
def lanes_above(builder: Any, words: Any, floor: Any) -> Any:
    """The mask of the lanes that are greater, as signed integers."""
    mask = builder.bitcast(builder.icmp_signed(">", words, floor), ir.IntType(WIDTH))
    return builder.zext(mask, _INT64)


@lanewise(_WORDS, types.int64)
def lanes_unlike(builder: Any, words: Any, other: Any) -> Any:
    mask = builder.bitcast(builder.icmp_signed("!=", words, other), ir.IntType(WIDTH))
    return builder.zext(mask, _INT64)


@inner
def picks_of(mask: int) -> Words:
    """The numbers of the mask's lanes, and then of the others."""
    return words_at(_PICKS, mask * WIDTH)


@intrinsic
def picked(_: Any, words: Any, picks: Any) -> Any:
    """`words[picks]`"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # LLVM has no portable permutation, and only sometimes recognises one in the loop below.
        if "+avx2" in context.codegen().magic_tuple()[2]:
            kind, name = ir.FunctionType(_INTS, [_INTS, _INTS]), "llvm.x86.avx2.permd"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)
        found = _INTS(None)
        for lane in map(INT32, range(WIDTH)):
            item = builder.extract_element(args[0], builder.extract_element(args[1], lane))
            found = builder.insert_element(found, item, lane)
        return found

    return _WORDS(words, picks), generate
