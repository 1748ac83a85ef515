"""Three machine operations that numba has no spelling for. LLVM lowers them for any processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANE_BITS = 4
LANES = 1 << LANE_BITS
_INT32 = ir.IntType(32)


def _address(context: Any, builder: Any, signature: Any, args: Any, element: Any) -> Any:
    """The address of `args[0][args[1]]`, with the array read as `element`s."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, element.as_pointer()), [index])


@intrinsic
def load_as(_: Any, array: Any, index: Any, dtype: Any) -> Any:
    """`array.view(dtype)[index]`, without making the view."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(signature.return_type)
        return builder.load(_address(context, builder, signature, args, element), align=1)

    return dtype.instance_type(array, index, dtype), generate


@intrinsic
def prefetch(_: Any, array: Any, byte: Any) -> Any:
    """Start to bring a byte of an array into the cache. Any offset is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32]),
            "llvm.prefetch.p0",
        )
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, byte), generate


@intrinsic
def add_after(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Add `value` to the entries that follow `index` within its run of LANES, with no branch."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        element = context.get_data_type(array.dtype)
        vector, lanes = ir.VectorType(element, LANES), ir.VectorType(_INT32, LANES)

        def broadcast(scalar: Any, kind: Any) -> Any:
            first = builder.insert_element(kind(None), scalar, _INT32(0))
            return builder.shuffle_vector(first, kind(None), lanes(None))

        start = builder.and_(args[1], args[1].type(-LANES))
        lane = builder.trunc(builder.sub(args[1], start), _INT32)
        follows = builder.icmp_signed(">", lanes(list(range(LANES))), broadcast(lane, lanes))
        addend = broadcast(context.cast(builder, args[2], value, array.dtype), vector)
        run = builder.bitcast(
            _address(context, builder, signature, (args[0], start), element), vector.as_pointer()
        )
        add = builder.fadd if isinstance(array.dtype, types.Float) else builder.add
        total = add(builder.load(run, align=4), builder.select(follows, addend, vector(None)))
        builder.store(total, run, align=4)

    return types.void(array, types.int64, value), generate
