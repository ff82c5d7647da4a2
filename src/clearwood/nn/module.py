"""`Module`: a part of a network, which finds its parameters and parts among its attributes."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from clearwood._checks import check_number
from clearwood.errors import DataError
from clearwood.nn._arrays import Array
from clearwood.nn.graph import ShapeError
from clearwood.nn.tensor import Tensor


class Parameter(Tensor):
    """A tensor that training changes."""

    __slots__ = ()

    def __init__(self, data: Any, requires_grad: bool = True) -> None:
        super().__init__(data, requires_grad)


class Buffer(Tensor):
    """A tensor that is saved with its module but has no gradient, such as a running mean."""

    __slots__ = ()


class Module:
    """Keep layers and parameters in attributes, or in lists or dicts, and write `forward`."""

    training = True
    _shown: tuple[str, ...] = ()  # The attributes that `repr` shows.

    def forward(self, *inputs: Any, **options: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a forward method.")

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        try:
            output = self.forward(*inputs, **options)
        except ShapeError as error:
            self._locate(error)
            raise
        if isinstance(output, Tensor) and output._parents and output._layer is None:
            output._layer = _Title(self)
        return output

    def _locate(self, error: ShapeError) -> None:
        """Start the message with the layer that raised it, and that layer's path in this module."""
        layer, message = vars(error).setdefault("origin", (self, str(error)))
        paths = (f", at {name!r}" for name, member in self._members() if member is layer)
        path = next(paths, "")
        if path or layer is self:
            error.args = (f"{_Title(layer)}{path}: {message}",)

    def _members(self) -> Iterator[tuple[str, Any]]:
        """Each module, parameter and buffer inside this one, once, with its dotted name."""
        seen = {id(self)}
        pending = list(self._parts().items())[::-1]
        while pending:
            name, value = pending.pop()
            if id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, Module | Parameter | Buffer):
                yield name, value
            parts: Any = ()
            if isinstance(value, Module):
                parts = value._parts().items()
            elif isinstance(value, dict):
                parts = value.items()
            elif isinstance(value, list | tuple):
                parts = enumerate(value)
            pending += [(f"{name}.{key}", part) for key, part in parts][::-1]

    def _parts(self) -> dict[str, Any]:
        return vars(self)

    def modules(self) -> list["Module"]:
        """This module and all that are inside it."""
        return [self, *(member for _, member in self._members() if isinstance(member, Module))]

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """Each parameter with its path, such as "0.weight"."""
        return [(name, value) for name, value in self._members() if isinstance(value, Parameter)]

    def parameters(self) -> list[Parameter]:
        """All that an optimiser should move. A shared one is listed once."""
        return [parameter for _, parameter in self.named_parameters()]

    def train(self, mode: bool = True) -> Self:
        """Let dropout drop, and batch norm use and track the statistics of each batch."""
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        """Switch dropout off, and batch norm to its running statistics."""
        return self.train(False)

    def zero_grad(self) -> None:
        """Forget the gradients, to which `backward` would otherwise add."""
        for parameter in self.parameters():
            parameter.grad = None

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or thaw the parameters. Gradients pass through frozen ones, at less cost."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def astype(self, dtype: Any) -> Self:
        """Convert parameters and buffers in place: to float64 for a check of the gradients."""
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise DataError(f"A network computes in float32 or float64, not {np.dtype(dtype)}.")
        for tensor in self._tensors().values():
            tensor.data, tensor.grad = tensor.data.astype(dtype), None
        return self

    def _tensors(self) -> dict[str, Tensor]:
        return {name: member for name, member in self._members() if isinstance(member, Tensor)}

    def state_dict(self) -> dict[str, Array]:
        """A copy of each parameter and buffer, by name."""
        return {name: tensor.data.copy() for name, tensor in self._tensors().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take over what `state_dict` gave. If any of it does not fit, nothing changes."""
        tensors = self._tensors()
        if state.keys() != tensors.keys():
            raise DataError(
                f"This is the state of another network: it lacks {sorted(tensors - state.keys())} "
                f"and has {sorted(state.keys() - tensors)} too many."
            )
        arrays = {name: np.array(state[name], tensors[name].dtype, order="C") for name in tensors}
        for name, tensor in tensors.items():
            if arrays[name].shape != tensor.shape:
                raise ShapeError(
                    f"{name!r} has shape {tensor.shape} here, but {arrays[name].shape} there."
                )
        for name, tensor in tensors.items():
            tensor.data = arrays[name]

    def __repr__(self) -> str:
        members = self._members()
        inside = [
            f"\n  {name}: {_Title(part)}" for name, part in members if isinstance(part, Module)
        ]
        return f"{_Title(self)}{''.join(inside)}"

    def _set_sizes(self, **sizes: int) -> None:
        """Check a layer's sizes, keep them as attributes and show them in its title."""
        for name, size in sizes.items():
            check_number(name, size, at_least=1, whole=True)
            setattr(self, name, int(size))
        self._shown = (*sizes, *self._shown)


class _Title:
    """A module's class and settings, put into words only when someone reads them."""

    def __init__(self, module: Module) -> None:
        self.module = module

    def __str__(self) -> str:
        settings = (f"{name}={getattr(self.module, name)}" for name in self.module._shown)
        return f"{type(self.module).__name__}({', '.join(settings)})"


class Sequential(Module):
    """Layers, or any functions of a tensor, applied one after the other."""

    def __init__(self, *layers: Any) -> None:
        for layer in layers:
            if not callable(layer) or isinstance(layer, type):
                raise DataError(f"Sequential takes layers, such as ReLU(), not {layer!r}.")
        self.layers = list(layers)

    def forward(self, tensor: Any) -> Any:
        for layer in self.layers:
            tensor = layer(tensor)
        return tensor

    def _parts(self) -> dict[str, Any]:
        others = {name: value for name, value in vars(self).items() if name != "layers"}
        return {str(index): layer for index, layer in enumerate(self.layers)} | others

    def __getitem__(self, index: int | slice) -> Any:
        return Sequential(*self.layers[index]) if isinstance(index, slice) else self.layers[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)


def check_channels(tensor: Tensor, channels: int | None, *axes: str) -> None:
    """Refuse a tensor that lacks the leading `axes` (any, if none are named) or the channels."""
    shape = tensor.shape
    right_rank = len(shape) == len(axes) + 1 if axes else len(shape) > 0
    if right_rank and channels in (None, shape[-1]):
        return
    hint = ""
    if right_rank and len(shape) > 2 and shape[1] == channels:
        hint = f" Channels come last here: pass input.transpose{(0, *range(2, len(shape)), 1)}."
    elif len(shape) == len(axes) and channels in (None, shape[-1] if shape else 0):
        hint = " For a batch of one, pass input[None]."
    elif len(shape) == len(axes) and channels == 1:
        hint = " For a single channel, pass input[..., None]."
    wanted = ", ".join([*(axes or ["..."]), str(channels or "channels")])
    raise ShapeError(f"The input must have shape ({wanted}), not {shape}.{hint}")
