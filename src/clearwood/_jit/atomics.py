"""What threads need to wait for each other inside a kernel."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from clearwood._jit.pointers import item_address


@intrinsic
def atomic_read(_: Any, array: Any, index: Any) -> Any:
    """array[index], along with all that its last writer wrote before it."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load_atomic(item_address(context, builder, *call), "acquire", 8)

    return types.int64(array, index), emit


@intrinsic
def atomic_replace(_: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    """Set array[index] to `new` if it is `old`, in one step. True if it was."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = item_address(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(address, *arguments[2:], "seq_cst"), 1)

    return types.boolean(array, index, types.int64, types.int64), emit


@intrinsic
def yield_core(_: Any) -> Any:
    """Let the operating system run another thread."""

    def emit(context: Any, builder: Any, *_: Any) -> None:
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return types.void(), emit
