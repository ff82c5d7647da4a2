"""The processor's vector registers as values in a kernel, and hints for its cache.

Arithmetic on a `Vector` works lane by lane, in one instruction. The trees use *quads*, which are
four float64 values on every processor. The networks use whole registers: see `lanes`. LLVM picks
the instructions, so all of this works on any processor that Numba supports.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from clearwood._jit.pointers import item_address
from clearwood._types import Floats

LANES = 4  # Of a quad.
INT32 = ir.IntType(32)


class Vector(types.Type):
    """fused: whether a * b + c may become one instruction, which rounds once and not twice."""

    def __init__(self, dtype: Any, count: int, fused: bool = False) -> None:
        self.dtype, self.count, self.fused = dtype, count, fused
        super().__init__(f"Vector({dtype}, {count}, {fused})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


def repeat(builder: Any, scalar: Any, count: int) -> Any:
    """Emit a vector that has `scalar` in every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, count), None)
    first = builder.insert_element(empty, scalar, INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(INT32, count), None))


def _last_vector(kinds: Any) -> Any:
    return next((kind for kind in reversed(kinds) if isinstance(kind, Vector)), None)


def _as_vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """Some operands, of which each plain number fills all lanes of a vector."""
    vector = _last_vector(kinds)
    return [
        value
        if isinstance(kind, Vector)
        else repeat(builder, context.cast(builder, value, kind, vector.dtype), vector.count)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """Give an operator its meaning for vectors: an LLVM instruction, or a comparison."""
    compares = not instruction.isalpha()

    def result_type(left: Any, right: Any) -> Any:
        vector = _last_vector((left, right))
        return Vector(types.boolean, vector.count) if compares and vector is not None else vector

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _as_vectors(context, builder, signature.args, values)
        if compares:
            return builder.fcmp_ordered(instruction, *operands)
        flags = ["contract"] if signature.return_type.fused else []
        return getattr(builder, instruction)(*operands, flags=flags)

    type_callable(operation)(lambda _: result_type)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *kinds)(emit)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
_define(operator.gt, ">")
_define(operator.le, "<=")
_define(operator.eq, "==")


@intrinsic
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`np.where` for vectors, of which `otherwise` must be one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*_as_vectors(context, builder, signature.args, values))

    return otherwise(condition, chosen, otherwise), emit


# Quads are not fused, so that a tree's sums round alike on every processor.
_quad, _QUAD = Vector(types.float64, LANES), ir.VectorType(ir.DoubleType(), LANES)


def aligned_zeros(size: int) -> Floats:
    """Zeros that start on a cache line, so that no quad lies across two lines."""
    padded = np.zeros(size + 8)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + size]


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """array[index : index + 4] as a quad."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        address = item_address(context, builder, *call, count=LANES)
        return builder.load(builder.bitcast(address, _QUAD.as_pointer()), align=8)

    return _quad(array, index), emit


@intrinsic
def load_pair(_: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """The quad (first, second, array[index], array[index + 1])."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        half = ir.VectorType(ir.DoubleType(), 2)
        address = item_address(context, builder, signature, arguments, count=2)
        high, low = builder.load(builder.bitcast(address, half.as_pointer()), align=8), half(None)
        for lane in range(2):
            low = builder.insert_element(low, arguments[2 + lane], INT32(lane))
        return builder.shuffle_vector(low, high, ir.VectorType(INT32, LANES)([0, 1, 2, 3]))

    return _quad(array, index, types.float64, types.float64), emit


@intrinsic
def store(_: Any, array: Any, index: Any, quad: Any) -> Any:
    """array[index : index + 4] = quad."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = item_address(context, builder, signature, arguments, count=LANES)
        builder.store(arguments[2], builder.bitcast(address, _QUAD.as_pointer()), align=8)

    return types.void(array, index, quad), emit


@intrinsic
def zero_quad(_: Any) -> Any:
    """A quad of zeros."""
    return _quad(), lambda *_: ir.Constant(_QUAD, [0.0] * LANES)


@intrinsic
def lane_sum(_: Any, quad: Any) -> Any:
    """The sum of a quad's four values."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        lanes = [builder.extract_element(arguments[0], INT32(lane)) for lane in range(LANES)]
        return builder.fadd(builder.fadd(*lanes[::2]), builder.fadd(*lanes[1::2]))

    return types.float64(quad), emit


@intrinsic
def eight_bytes(_: Any, array: Any, index: Any) -> Any:
    """array[index : index + 8] of a uint8 array as one integer, the first byte lowest."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        address = item_address(context, builder, *call, count=8)
        word = builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)
        return word if sys.byteorder == "little" else builder.bswap(word)

    return types.int64(array, index), emit


@intrinsic(prefer_literal=True)
def prefetch(_: Any, array: Any, index: Any, level: Any) -> Any:
    """Have array.flat[index] brought into the cache of this level, 1 or 2, without waiting.

    The index may lie beyond the array.
    """

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        to_read, locality, as_data = INT32(0), INT32(4 - level.literal_value), INT32(1)
        builder.call(function, [address, to_read, locality, as_data])

    return types.void(array, types.intp, level), emit
