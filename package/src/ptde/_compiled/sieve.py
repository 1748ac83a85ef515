"""Drop some items of a list and close the gaps, eight at a time and with no branch."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from ptde._compiled.intrinsics import intrinsic
from ptde._compiled.jit import Ints, at, shared

SLACK = 8  # items that the arrays need beyond the list
_INT32 = ir.IntType(32)
_VECTOR = ir.VectorType(_INT32, SLACK)
# For each set of lanes, as bits: those lanes first.
_PICKS = np.argsort(~np.arange(2**SLACK)[:, None] >> np.arange(SLACK) & 1, kind="stable")
_PICKS = _PICKS.astype(np.int32)


@shared
def keep_above(floor: int, size: int, keys: Ints, companions: Ints, places: Ints) -> int:
    """Of the first `size` keys and their companions, move those with a key above `floor` to the
    front. Write where each was into `places`, and return their number."""
    for k in range(SLACK):
        keys[at(size + k)] = floor
    kept = 0
    for start in range(0, size, SLACK):
        kept += _keep_some(floor, start, kept, _PICKS, keys, companions, places)
    return kept


@intrinsic
def _keep_some(
    _: Any, floor: Any, start: Any, end: Any, picks: Any, keys: Any, companions: Any, places: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floor, start, end = args[:3]

        def vector_at(argument: int, index: Any) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, args[argument])
            return builder.bitcast(builder.gep(array.data, [index]), _VECTOR.as_pointer())

        def repeated(number: Any) -> Any:
            first = builder.insert_element(_VECTOR(None), builder.trunc(number, _INT32), _INT32(0))
            return builder.shuffle_vector(first, first, _VECTOR(None))

        lists = {each: builder.load(vector_at(each, start), align=4) for each in (4, 5)}
        is_kept = builder.icmp_signed(">", lists[4], repeated(floor))
        bits = builder.zext(builder.bitcast(is_kept, ir.IntType(SLACK)), start.type)
        lanes = builder.load(vector_at(3, builder.mul(bits, start.type(SLACK))), align=4)
        for argument, items in lists.items():
            picked = _VECTOR(None)
            for k in map(_INT32, range(SLACK)):  # LLVM makes one permutation of this
                item = builder.extract_element(items, builder.extract_element(lanes, k))
                picked = builder.insert_element(picked, item, k)
            builder.store(picked, vector_at(argument, end), align=4)
        builder.store(builder.add(lanes, repeated(start)), vector_at(6, end), align=4)
        return builder.ctpop(bits)

    return types.int64(*[types.int64] * 3, picks, keys, companions, places), generate
