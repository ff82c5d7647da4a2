"""Layers that carry a state along sequences of shape (batch, time, features).

The inputs' share of every step is one large product, made beforehand. The rest is a single node of
the graph, whose loops (_cells.py) take each sequence from end to end on one thread.
"""

from typing import Any

import numpy as np

from clearwood._checks import check_choice
from clearwood._jit.team import split
from clearwood.errors import DataError
from clearwood.nn import _cells, randomness
from clearwood.nn._arrays import Array, contiguous, copy, empty
from clearwood.nn._channels import as_rows, channel_sums
from clearwood.nn._product import PRODUCTS_PER_COPY, Matrix, multiply, pack
from clearwood.nn.functions import concatenate, stack
from clearwood.nn.graph import ShapeError
from clearwood.nn.layers import Dropout, linear
from clearwood.nn.module import Module, Parameter, check_channels
from clearwood.nn.tensor import Tensor, as_tensor

_GATES = {_cells.TANH: 1, _cells.RELU: 1, _cells.GRU: 3, _cells.LSTM: 4}
_NAMES = {_cells.TANH: "RNN", _cells.RELU: "RNN", _cells.GRU: "GRU", _cells.LSTM: "LSTM"}


def _recurrence(cell: int, inputs: Tensor, initial: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """All states, (batch, time + 1, n_states, size), from `initial` (batch, n_states, size)."""
    (n_rows, n_steps, _), size, dtype = inputs.shape, len(weight), weight.dtype
    from_input = contiguous(inputs.data).reshape(n_rows, n_steps, _GATES[cell], size)
    states = empty((n_rows, n_steps + 1, *initial.shape[1:]), dtype)
    states[:, 0] = initial.data
    gates = empty((n_rows, n_steps, 4 if _GATES[cell] > 1 else 0, size), dtype)
    work = from_input.size * size / PRODUCTS_PER_COPY
    from_hidden = empty((n_rows, _GATES[cell], size), dtype)
    products = Matrix.of(from_hidden.reshape(-1, weight.shape[1]))
    factors = _at(states, 0, size), pack(Matrix.of(weight.data)), contiguous(bias.data)
    _cells.run(
        split(n_rows, work, 4), cell, from_input, states, gates, *factors, from_hidden, products
    )

    def backward(upstream: Array) -> tuple[Array, ...]:
        to_states, to_input = copy(upstream), empty(from_input.shape, dtype)
        # Only the GRU does more with the two shares of a gate than add them.
        to_hidden = empty(from_input.shape, dtype) if cell == _cells.GRU else to_input
        transposed = pack(Matrix.of(weight.data.T))
        arrays = states, gates, to_states, to_input, to_hidden
        factors = _at(to_hidden, 0, weight.shape[1]), transposed, _at(to_states, 0, size)
        _cells.run_back(split(n_rows, work, 4), cell, *arrays, *factors)
        to_products = as_rows(to_hidden.reshape(inputs.shape))
        to_weight = multiply(_at(states, np.arange(n_steps), size).transposed(), to_products)
        return to_input.reshape(inputs.shape), to_states[:, 0], to_weight, channel_sums(to_products)

    return Tensor(states, parents=(inputs, initial, weight, bias), backward=backward)


def _at(sequences: Array, steps: int | Array, n_columns: int) -> Matrix:
    """The first columns of each sequence at the given steps, as rows of a matrix."""
    n_rows, n_steps, n_parts, size = sequences.shape
    rows = np.add.outer(np.arange(n_rows) * n_steps, steps).ravel() * (n_parts * size)
    return Matrix(sequences.reshape(-1), rows, np.arange(n_columns))


class Pass(Module):
    """One layer in one direction. Its gates lie side by side, in PyTorch's order."""

    _shown = ("of", "size")

    def __init__(self, cell: int, n_inputs: int, size: int) -> None:
        self.cell, self.of, self.size = cell, _NAMES[cell], size
        self.weight_ih = Parameter(randomness.uniform((n_inputs, _GATES[cell] * size), size))
        self.weight_hh = Parameter(randomness.uniform((size, _GATES[cell] * size), size))
        self.bias_ih = Parameter(randomness.uniform((_GATES[cell] * size,), size))
        self.bias_hh = Parameter(randomness.uniform((_GATES[cell] * size,), size))

    def forward(self, inputs: Tensor, initial: Tensor) -> Tensor:
        from_input = linear(inputs, self.weight_ih, self.bias_ih)
        return _recurrence(self.cell, from_input, initial, self.weight_hh, self.bias_hh)


class _Recurrent(Module):
    _cell: int

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        self._set_sizes(input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        self.bidirectional = bidirectional
        self.dropout = Dropout(dropout)
        n_directions = 2 if bidirectional else 1
        sizes = [input_size] + [hidden_size * n_directions] * (num_layers - 1)
        self.layers = [
            Pass(self._cell, size, hidden_size) for size in sizes for _ in range(n_directions)
        ]

    def forward(self, inputs: Any, state: Any = None, lengths: Any = None) -> tuple[Tensor, Any]:
        """The last layer's h at each step, and the final state, which a next call can start from.

        A state is (num_layers · directions, batch, hidden_size), or for an LSTM a pair (h, c) of
        such. With `lengths`, sequence i ends after `lengths[i]` steps, and its outputs are then 0.
        """
        weight = self.layers[0].weight_ih
        tensor = as_tensor(inputs, weight.dtype)
        check_channels(tensor, len(weight), "batch", "time")
        n_rows, n_steps, _ = tensor.shape
        if not tensor.data.size:
            raise ShapeError(f"The input of shape {tensor.shape} has no step to read.")
        rows, steps = np.arange(n_rows), np.arange(n_steps)
        ends = _checked_lengths(lengths, n_rows, n_steps)
        within = steps < ends[:, np.newaxis]
        backwards = rows[:, np.newaxis], np.where(within, ends[:, np.newaxis] - 1 - steps, steps)
        initial, finals = self._initial(state, n_rows), []
        n_directions = 2 if self.bidirectional else 1
        for first in range(0, len(self.layers), n_directions):
            tensor, outputs = self.dropout(tensor) if first else tensor, []
            for index in range(first, first + n_directions):
                reverse = index > first
                states = self.layers[index](
                    tensor[backwards] if reverse else tensor, initial[index]
                )
                outputs.append(states[:, 1:, 0][backwards] if reverse else states[:, 1:, 0])
                finals.append(states[rows, ends])
            tensor = concatenate(outputs, axis=-1) if self.bidirectional else outputs[0]
        final = stack(finals)
        state = (final[:, :, 0], final[:, :, 1]) if self._cell == _cells.LSTM else final[:, :, 0]
        return tensor if lengths is None else tensor * within[..., np.newaxis], state

    def _initial(self, state: Any, n_rows: int) -> Tensor:
        """The state as one tensor, (layers, batch, n_states, size)."""
        weight = self.layers[0].weight_hh
        shape = (len(self.layers), n_rows, len(weight))
        n_states = 2 if self._cell == _cells.LSTM else 1
        if state is None:
            state = (np.zeros(shape),) * n_states
        parts = state if isinstance(state, tuple | list) else [state]
        parts = [as_tensor(part, weight.dtype) for part in parts]
        if [part.shape for part in parts] != [shape] * n_states:
            wanted = (
                f"a pair (h, c), each of shape {shape}" if n_states == 2 else f"of shape {shape}"
            )
            found = " and ".join(str(part.shape) for part in parts)
            raise ShapeError(f"The state must be {wanted}, not {found}.")
        return stack(parts, axis=2)


def _checked_lengths(lengths: Any, n_rows: int, n_steps: int) -> Array:
    if lengths is None:
        return np.full(n_rows, n_steps)
    ends = np.asarray(lengths)
    if (
        ends.shape != (n_rows,)
        or ends.dtype.kind not in "iu"
        or ((ends < 0) | (ends > n_steps)).any()
    ):
        raise DataError(f"lengths must be {n_rows} whole numbers from 0 to {n_steps}.")
    return ends.astype(np.intp)


class RNN(_Recurrent):
    """h = tanh(x @ W + h @ U + b), or with "relu" in place of "tanh"."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        check_choice("nonlinearity", nonlinearity, ("tanh", "relu"))
        self._cell = _cells.TANH if nonlinearity == "tanh" else _cells.RELU
        super().__init__(
            input_size, hidden_size, num_layers, dropout=dropout, bidirectional=bidirectional
        )


class GRU(_Recurrent):
    """Gated recurrent units: h moves towards a candidate, as far as a gate lets it."""

    _cell = _cells.GRU


class LSTM(_Recurrent):
    """Long short-term memory: gates decide what a memory c keeps, takes in and shows as h."""

    _cell = _cells.LSTM
