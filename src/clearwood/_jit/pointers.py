"""Addresses: of an array's items, of named tuples, and of compiled functions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

_INT64 = ir.IntType(64)


def item_address(context: Any, builder: Any, signature: Any, values: Any, *, count: int = 1) -> Any:
    """Emit where `count` items from `array[index]` lie, for a call that starts with those two."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return cgutils.get_item_pointer(context, builder, kind, array, [index])


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")


@register_model(_Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@intrinsic
def by_reference(_: Any, named_tuple: Any) -> Any:
    """A stand-in for a named tuple, with the same attributes, until the caller returns.

    Subroutines get it as one address. For the tuple itself, Numba would hand over seven numbers
    for each array in it, which is slow to run and slower to compile.
    """

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return _Reference(named_tuple)(named_tuple), emit


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:
        field = kind.target[kind.target.fields.index(name)]
        return _Reference(field) if isinstance(field, types.BaseNamedTuple) else field


@lower_getattr_generic(_Reference)
def _get_field(context: Any, builder: Any, kind: _Reference, value: Any, name: str) -> Any:
    index = kind.target.fields.index(name)
    address = cgutils.gep_inbounds(builder, value, 0, index)
    return (
        address if isinstance(kind.target[index], types.BaseNamedTuple) else builder.load(address)
    )


@intrinsic
def contents(_: Any, reference: Any) -> Any:
    """The tuple behind a reference."""
    return reference.target(reference), lambda _, builder, __, one: builder.load(*one)


@intrinsic
def address_of(_: Any, reference: Any) -> Any:
    """Where the tuple behind a reference lies."""
    return types.int64(reference), lambda _, builder, __, one: builder.ptrtoint(*one, _INT64)


@intrinsic
def address_of_subroutine(typing: Any, subroutine: Any, arguments: Any) -> Any:
    """Where the machine code lies that `subroutine(*arguments)` would run."""
    kinds = subroutine.get_call_type(typing, tuple(arguments), {}).args

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        compiled = subroutine.dispatcher.overloads[kinds]
        context.add_linking_libs([compiled.library])
        return builder.ptrtoint(context.declare_function(builder.module, compiled.fndesc), _INT64)

    return types.int64(subroutine, arguments), emit


@intrinsic
def call_subroutine(_: Any, address: Any, arguments: Any) -> Any:
    """Call the subroutine at `address`, which returns nothing. References go as their addresses."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        calling, kinds = context.call_conv, tuple(arguments)
        kind = calling.get_function_type(types.none, kinds)
        function = builder.inttoptr(values[0], kind.as_pointer())
        unpacked = cgutils.unpack_tuple(builder, values[1])
        status = calling.call_function(builder, function, types.none, kinds, unpacked)[0]
        with cgutils.if_unlikely(builder, status.is_error):
            calling.return_status_propagate(builder, status)

    return types.void(types.int64, arguments), emit


@intrinsic
def call_c_function(_: Any, address: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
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

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(address), emit


@intrinsic(prefer_literal=True)
def on_stack(_: Any, count: Any) -> Any:
    """Room for a constant number of floats until the caller returns, for `numba.carray`."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, ir.DoubleType(), count.literal_value)

    return types.CPointer(types.float64)(count), emit
