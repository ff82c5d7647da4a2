"""The few processor instructions that Numba has no word for. No algorithm lives here.

LLVM picks the instructions, so all of this works on any processor that Numba supports.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)

# In a kernel, `int` would leave an unsigned number unsigned.
signed: Callable[[Any], int] = cast(Any, np.int64)


class _Quad(types.Type):
    """Four float64 values that one instruction adds, subtracts or multiplies."""


_quad = _Quad("quad")
register_model(_Quad)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, *, count: int = 1) -> Any:
    """Where `count` items from `array[index]` lie, for a call that starts with those two."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return cgutils.get_item_pointer(context, builder, kind, array, [index])


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """array[index : index + 4] as a quad."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        address = _address(context, builder, *call, count=LANES)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=8)

    return _quad(array, index), emit


@intrinsic
def load_pair(_: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """The quad (first, second, array[index], array[index + 1])."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        half = ir.VectorType(ir.DoubleType(), 2)
        address = _address(context, builder, signature, arguments, count=2)
        high, low = builder.load(builder.bitcast(address, half.as_pointer()), align=8), half(None)
        for lane in range(2):
            low = builder.insert_element(low, arguments[2 + lane], _INT32(lane))
        return builder.shuffle_vector(low, high, ir.VectorType(_INT32, LANES)([0, 1, 2, 3]))

    return _quad(array, index, types.float64, types.float64), emit


@intrinsic
def store(_: Any, array: Any, index: Any, quad: Any) -> Any:
    """array[index : index + 4] = quad."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, count=LANES)
        builder.store(arguments[2], builder.bitcast(address, _VECTOR.as_pointer()), align=8)

    return types.void(array, index, quad), emit


@intrinsic
def zeros(_: Any) -> Any:
    """A quad of zeros."""
    return _quad(), lambda *_: ir.Constant(_VECTOR, [0.0] * LANES)


def _define(operation: Any, instruction: str) -> None:
    def result_type(_: Any) -> Any:
        return lambda first, second: _quad if first == second == _quad else None

    def emit(context: Any, builder: Any, _: Any, both: Any) -> Any:
        return getattr(builder, instruction)(*both)

    type_callable(operation)(result_type)
    lower_builtin(operation, _quad, _quad)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@intrinsic
def lane_sum(_: Any, quad: Any) -> Any:
    """The sum of a quad's four values."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        lanes = [builder.extract_element(arguments[0], _INT32(lane)) for lane in range(LANES)]
        return builder.fadd(builder.fadd(*lanes[::2]), builder.fadd(*lanes[1::2]))

    return types.float64(quad), emit


@intrinsic
def eight_bytes(_: Any, array: Any, index: Any) -> Any:
    """array[index : index + 8] of a uint8 array as one integer, the first byte lowest."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        address = _address(context, builder, *call, count=8)
        word = builder.load(builder.bitcast(address, _INT64.as_pointer()), align=1)
        return word if sys.byteorder == "little" else builder.bswap(word)

    return types.int64(array, index), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for array[index] to be brought into the cache, without waiting for it."""

    def emit(context: Any, builder: Any, *call: Any) -> None:
        address = builder.bitcast(_address(context, builder, *call), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, index), emit


@intrinsic
def atomic_read(_: Any, array: Any, index: Any) -> Any:
    """array[index], along with all that its last writer wrote before it."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load_atomic(_address(context, builder, *call), "acquire", 8)

    return types.int64(array, index), emit


@intrinsic
def atomic_replace(_: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    """Set array[index] to `new` if it is `old`, in one step. True if it was."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(address, *arguments[2:], "seq_cst"), 1)

    return types.boolean(array, index, types.int64, types.int64), emit


@intrinsic
def yield_core(_: Any) -> Any:
    """Let the operating system run another thread."""

    def emit(context: Any, builder: Any, *_: Any) -> None:
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        kind = ir.FunctionType(_INT32, [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return types.void(), emit


@intrinsic
def call_address(_: Any, address: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """Call the C function at `address` with four integers.

    A kernel that is handed an address, unlike one that is handed a function, stays in the cache.
    """

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_INT64] * 4)
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return types.void(*[types.int64] * 5), emit


@intrinsic
def as_pointer(_: Any, address: Any) -> Any:
    """An integer as a pointer, for `numba.carray`."""
    return types.voidptr(address), lambda _, builder, __, one: builder.inttoptr(
        *one, cgutils.voidptr_t
    )


@intrinsic(prefer_literal=True)
def on_stack(_: Any, count: Any) -> Any:
    """Room for a constant number of floats until the caller returns, for `numba.carray`."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, ir.DoubleType(), count.literal_value)

    return types.CPointer(types.float64)(count), emit
