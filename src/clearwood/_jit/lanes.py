"""Slices of arrays that fill one of the processor's vector registers.

    for start in range(0, n_channels, width(array)):
        channels = lanes(start, n_channels)
        output[row, channels] = array[row, channels] * 2 + 1

`lanes` is a slice as long as one register, cut short at its stop. Indexing with it gives a vector,
on which arithmetic works lane by lane. Numba's own vectoriser needs long loops to pay off, and a
network's inner loops, over 16 or 32 channels, are short.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from clearwood._jit.places import register_bytes
from clearwood._jit.simd import INT32, Vector, repeat, where

REGISTER_BYTES = register_bytes()


class Lanes(types.Type):
    def __init__(self, registers: int) -> None:
        self.registers = registers
        super().__init__(f"Lanes({registers})")

    def of(self, array: Any) -> Vector:
        count = self.registers * REGISTER_BYTES * 8 // array.dtype.bitwidth
        return Vector(array.dtype, count, fused=True)


@register_model(Lanes)
class _LanesModel(models.StructModel):
    def __init__(self, manager: Any, span: Lanes) -> None:
        super().__init__(manager, span, [("start", types.intp), ("stop", types.intp)])


def _lanes_of(registers: int) -> Any:
    @intrinsic
    def make(_: Any, start: Any, stop: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, bounds: Any) -> Any:
            return cgutils.make_anonymous_struct(builder, bounds)

        return Lanes(registers)(types.intp, types.intp), generate

    return make


lanes, double_lanes = _lanes_of(1), _lanes_of(2)


@intrinsic
def width(_: Any, array: Any) -> Any:
    """How many of an array's numbers fit in a register, or how many a vector has."""
    count = (array if isinstance(array, Vector) else Lanes(1).of(array)).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def zeros(_: Any, array: Any, span: Any) -> Any:
    """A vector of zeros, of the type of `array[span]`."""
    vector = span.of(array)
    return vector(array, span), lambda context, *_: context.get_constant_null(vector)


def _span(array: Any, index: Any) -> Lanes | None:
    """The last part of an index, if it is `lanes` and picks a run of a contiguous array."""
    parts = list(index) if isinstance(index, types.BaseTuple) else [index]
    fits = isinstance(array, types.Array) and array.layout == "C" and array.ndim == len(parts)
    return parts[-1] if fits and isinstance(parts[-1], Lanes) else None


def _locate(context: Any, builder: Any, kinds: Any, values: Any, vector: Vector) -> Any:
    """The address of `array[index]`, whether all its lanes are in use, and which are."""
    parts, part_kinds = [values[1]], [kinds[1]]
    if isinstance(kinds[1], types.BaseTuple):
        parts, part_kinds = cgutils.unpack_tuple(builder, values[1]), list(kinds[1])
    start, stop = cgutils.unpack_tuple(builder, parts.pop(), 2)
    leading = [
        context.cast(builder, *part, types.intp) for part in zip(parts, part_kinds, strict=False)
    ]
    array = context.make_array(kinds[0])(context, builder, values[0])
    item = cgutils.get_item_pointer(context, builder, kinds[0], array, [*leading, start])
    count = builder.sub(stop, start)
    numbers = ir.Constant(ir.VectorType(INT32, vector.count), list(range(vector.count)))
    used = builder.icmp_signed(
        "<", numbers, repeat(builder, builder.trunc(count, INT32), vector.count)
    )
    whole = builder.icmp_signed(">=", count, count.type(vector.count))
    if context.enable_boundscheck:
        end = builder.select(whole, builder.add(start, count.type(vector.count)), stop)
        shape = cgutils.unpack_tuple(builder, array.shape)
        with builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            places = [*leading, start, builder.sub(end, count.type(1))]
            for place, length in zip(places, [*shape, shape[-1]], strict=True):
                cgutils.do_boundscheck(context, builder, place, length)
    return builder.bitcast(item, context.get_value_type(vector).as_pointer()), whole, used


def _masked(builder: Any, action: str, vector: Vector, result: Any, arguments: list[Any]) -> Any:
    name = f"llvm.masked.{action}.v{vector.count}f{vector.dtype.bitwidth}.p0"
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    vector = _span(array, index).of(array)  # type: ignore[union-attr]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, whole, used = _locate(context, builder, signature.args, arguments, vector)
        empty = context.get_constant_null(vector)
        result = cgutils.alloca_once(builder, empty.type)
        with builder.if_else(whole, likely=True) as (all_lanes, some_lanes):
            with all_lanes:
                builder.store(builder.load(address, align=4), result)
            with some_lanes:
                masked = [address, INT32(4), used, empty]
                builder.store(_masked(builder, "load", vector, empty.type, masked), result)
        return builder.load(result)

    return vector(array, index), generate


@intrinsic
def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, whole, used = _locate(context, builder, signature.args, arguments, value)
        with builder.if_else(whole, likely=True) as (all_lanes, some_lanes):
            with all_lanes:
                builder.store(arguments[2], address, align=4)
            with some_lanes:
                masked = [arguments[2], address, INT32(4), used]
                _masked(builder, "store", value, ir.VoidType(), masked)

    return types.void(array, index, value), generate


@overload(operator.getitem, jit_options={"forceinline": True})
def _get(array: Any, index: Any) -> Any:
    def implementation(array: Any, index: Any) -> Any:
        return _load(array, index)

    return implementation if _span(array, index) else None


@overload(operator.setitem, jit_options={"forceinline": True})
def _set(array: Any, index: Any, value: Any) -> Any:
    def implementation(array: Any, index: Any, value: Any) -> None:
        _store(array, index, value)

    span = _span(array, index)
    return implementation if span and span.of(array) == value else None


def tanh(vector: Any) -> Any:
    """tanh of each lane, to the precision of its type."""
    raise NotImplementedError


@overload(tanh, jit_options={"forceinline": True})
def _tanh(vector: Any) -> Any:
    # Beyond the limit, tanh rounds to ±1.
    limit, last = (9, 27) if vector.dtype == types.float32 else (19, 63)

    def implementation(vector: Any) -> Any:
        # Lambert's fraction x / (1 + x² / (3 + x² / (5 + ...))), from the inside out, kept as a
        # numerator and a denominator so that it takes one division.
        clipped = where(vector > limit, limit, where(-limit > vector, -limit, vector))
        square = clipped * clipped
        numerator, denominator = square + last * (last + 2), square * 0 + (last + 2)
        for odd in range(last - 2, 0, -2):
            numerator, denominator = odd * numerator + square * denominator, numerator
        return clipped * denominator / numerator

    return implementation
