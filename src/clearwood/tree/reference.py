"""Handing a named tuple to subroutines by its address.

Numba would hand over seven numbers for each array in it, which comes to hundreds for each call of
the engine's stages. That is slow to run, and slower to compile.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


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
    """Something with the same attributes, which is valid until the caller returns."""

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
