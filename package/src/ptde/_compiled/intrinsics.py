"""Machine operations that numba has no spelling for. LLVM lowers them for any processor."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # its stubs count the typing context as an argument
LANE_BITS = 4
LANES = 1 << LANE_BITS
_INT32 = ir.IntType(32)


def address_of(context: Any, builder: Any, signature: Any, args: Any, element: Any) -> Any:
    """The address of `args[0][args[1]]`, with the array read as `element`s."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, element.as_pointer()), [index])


@intrinsic
def load_as(_: Any, array: Any, index: Any, dtype: Any) -> Any:
    """`array.view(dtype)[index]`, without making the view."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(signature.return_type)
        return builder.load(address_of(context, builder, signature, args, element), align=1)

    return dtype.instance_type(array, index, dtype), generate


@intrinsic
def prefetch(_: Any, array: Any, byte: Any) -> Any:
    """Start to bring a byte of an array into the cache. Any offset is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = address_of(context, builder, signature, args, ir.IntType(8))
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32]),
            "llvm.prefetch.p0",
        )
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, byte), generate


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    return bits(bits), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def add_pair(_: Any, array: Any, start: Any, first: Any, second: Any) -> Any:
    """`array[start : start + 2] += first, second`, in one step."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pair = ir.VectorType(ir.DoubleType(), 2)(None)
        for lane, number in enumerate(args[2:]):
            pair = builder.insert_element(pair, number, _INT32(lane))
        address = address_of(context, builder, signature, args, ir.DoubleType())
        address = builder.bitcast(address, pair.type.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=8), pair), address, align=8)

    return types.void(array, start, types.float64, types.float64), generate


@intrinsic
def borrowed(_: Any, value: Any) -> Any:
    """A kernel's argument, with arrays that count no references, as its caller holds them.

    Each count is an atomic operation, and every slice or call would make two for each array.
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


class _Lanes(types.Type):
    """LANES numbers as one value, which can stay in registers from step to step of a loop."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _lanes_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    element = context.get_data_type(signature.args[0].dtype)
    address = address_of(context, builder, signature, args, element)
    return builder.bitcast(address, ir.VectorType(element, LANES).as_pointer())


@intrinsic
def load_lanes(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + LANES]`"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_lanes_address(context, builder, signature, args), align=4)

    return _Lanes(array.dtype)(array, start), generate


@intrinsic
def store_lanes(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """`array[start : start + LANES] = lanes`"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _lanes_address(context, builder, signature, args), align=4)

    return types.void(array, start, lanes), generate


def broadcast(builder: Any, scalar: Any, width: int = LANES) -> Any:
    empty = ir.VectorType(scalar.type, width)(None)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT32, width)(None))


@intrinsic
def add_scaled(_: Any, lanes: Any, others: Any, factor: Any) -> Any:
    """`lanes + factor * others`"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _multiply_add(builder, args[1], broadcast(builder, args[2]), args[0])

    return lanes(lanes, others, lanes.dtype), generate


def _multiply_add(builder: Any, first: Any, second: Any, addend: Any) -> Any:
    if isinstance(addend.type.element, ir.IntType):
        return builder.add(addend, builder.mul(first, second))
    product = builder.fmul(first, second, flags=("contract",))
    return builder.fadd(addend, product, flags=("contract",))
