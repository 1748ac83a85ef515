"""Machine operations that numba has no spelling for. LLVM lowers them for any processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ptde._compiled.simd import INT32, Vector, intrinsic

LANE_BITS = 4
LANES = 1 << LANE_BITS  # of `load_vector`


def address_of(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    """The address of `args[0][args[1]]`, as a pointer to the LLVM type `kind`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())


@intrinsic
def load_as(_: Any, array: Any, index: Any, dtype: Any) -> Any:
    """`array.view(dtype)[index]`, without making the view."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        items = builder.bitcast(data, context.get_data_type(signature.return_type).as_pointer())
        return builder.load(builder.gep(items, [args[1]]), align=1)

    return dtype.instance_type(array, types.intp, dtype), generate


@intrinsic
def prefetch(_: Any, array: Any, byte: Any) -> Any:
    """Start to bring a byte of an array into the cache. Any offset is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [args[1]])
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32]),
            "llvm.prefetch.p0",
        )
        builder.call(function, [address, INT32(0), INT32(3), INT32(1)])

    return types.void(array, types.intp), generate


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    return bits(bits), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def add_pair(_: Any, array: Any, start: Any, first: Any, second: Any) -> Any:
    """`array[start : start + 2] += first, second`, in one step."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pair = ir.VectorType(ir.DoubleType(), 2)(None)
        for lane, number in enumerate(args[2:]):
            pair = builder.insert_element(pair, number, INT32(lane))
        address = address_of(context, builder, signature, args, pair.type)
        builder.store(builder.fadd(builder.load(address, align=8), pair), address, align=8)

    return types.void(array, start, types.float64, types.float64), generate


@intrinsic
def borrowed(_: Any, value: Any) -> Any:
    """An array, or a tuple of them, whose references are not counted. Its owner must outlive it.

    Counting is atomic and so is slow, and numba would do it twice for every slice and every call.
    """

    def strip(context: Any, builder: Any, kind: Any, part: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, part)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        for i, member in enumerate(getattr(kind, "types", ())):  # of a tuple
            stripped = strip(context, builder, member, builder.extract_value(part, i))
            part = builder.insert_value(part, stripped, i)
        return part

    return value(value), lambda context, builder, _, args: strip(context, builder, value, args[0])


@intrinsic
def load_vector(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + LANES]`, as a SIMD vector."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(address_of(context, builder, signature, args, vector), align=4)

    return Vector(array.dtype, LANES)(array, start), generate


@intrinsic
def store_vector(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """The reverse of `load_vector`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], address_of(context, builder, signature, args, args[2].type), align=4)

    return types.void(array, start, vector), generate
