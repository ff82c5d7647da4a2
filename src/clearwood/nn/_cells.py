"""The cells of recurrent layers, and the loops that run them through time, forwards and back.

from_input: (batch, time, n_gates, size), each step's x @ W + b. from_hidden is h @ U + c alike.
states: (batch, time + 1, n_states, size), from the initial state on. A state is h, or h and c.
gates: (batch, time, 4, size), what a cell keeps for its way back.
A name that starts with `to_` is the gradient of the loss with respect to that array.
"""

from typing import Any

from clearwood._jit import inline
from clearwood._jit.lanes import lanes, tanh, width, zeros
from clearwood._jit.simd import where
from clearwood._jit.team import Part, shared
from clearwood.nn._arrays import Array
from clearwood.nn._product import Matrix, Panels, product

TANH, RELU, GRU, LSTM = range(4)


@inline
def _sigmoid(vector: Any) -> Any:
    return 0.5 + 0.5 * tanh(0.5 * vector)


@inline
def _lstm(x: Array, h: Array, old: Array, new: Array, gates: Array, units: Any) -> None:
    """Hochreiter and Schmidhuber (1997), with the forget gate of Gers et al. (2000)."""
    gates[0, units] = write = _sigmoid(x[0, units] + h[0, units])
    gates[1, units] = keep = _sigmoid(x[1, units] + h[1, units])
    gates[2, units] = candidate = tanh(x[2, units] + h[2, units])
    gates[3, units] = read = _sigmoid(x[3, units] + h[3, units])
    new[1, units] = memory = keep * old[1, units] + write * candidate
    new[0, units] = read * tanh(memory)


@inline
def _lstm_back(
    old: Array, new: Array, gates: Array, to_old: Array, to_new: Array, to_x: Array, units: Any
) -> None:
    write, keep, candidate, read = (
        gates[0, units],
        gates[1, units],
        gates[2, units],
        gates[3, units],
    )
    squashed = tanh(new[1, units])
    to_memory = to_new[1, units] + to_new[0, units] * read * (1 - squashed * squashed)
    to_x[0, units] = to_memory * candidate * write * (1 - write)
    to_x[1, units] = to_memory * old[1, units] * keep * (1 - keep)
    to_x[2, units] = to_memory * write * (1 - candidate * candidate)
    to_x[3, units] = to_new[0, units] * squashed * read * (1 - read)
    to_old[1, units] += to_memory * keep


@inline
def _gru(x: Array, h: Array, old: Array, new: Array, gates: Array, units: Any) -> None:
    """Cho et al. (2014), equations 5 to 8, with the reset after the product, as in PyTorch."""
    gates[0, units] = reset = _sigmoid(x[0, units] + h[0, units])
    gates[1, units] = keep = _sigmoid(x[1, units] + h[1, units])
    gates[3, units] = recalled = h[2, units]
    gates[2, units] = candidate = tanh(x[2, units] + reset * recalled)
    new[0, units] = keep * old[0, units] + (1 - keep) * candidate


@inline
def _gru_back(
    old: Array, gates: Array, to_old: Array, to_new: Array, to_x: Array, to_h: Array, units: Any
) -> None:
    reset, keep, candidate = gates[0, units], gates[1, units], gates[2, units]
    to_output = to_new[0, units]
    to_x[2, units] = to_candidate = to_output * (1 - keep) * (1 - candidate * candidate)
    to_h[2, units] = to_candidate * reset
    to_x[1, units] = to_h[1, units] = to_output * (old[0, units] - candidate) * keep * (1 - keep)
    to_x[0, units] = to_h[0, units] = to_candidate * gates[3, units] * reset * (1 - reset)
    to_old[0, units] += to_output * keep


@inline
def _plain(cell: int, x: Array, h: Array, new: Array, units: Any) -> None:
    """Elman (1990)."""
    total = x[0, units] + h[0, units]
    new[0, units] = tanh(total) if cell == TANH else where(0 > total, 0, total)  # noqa: SIM300


@inline
def _plain_back(cell: int, new: Array, to_new: Array, to_x: Array, units: Any) -> None:
    output = new[0, units]
    slope = 1 - output * output if cell == TANH else where(output > 0, 1, zeros(new, units))
    to_x[0, units] = to_new[0, units] * slope


@inline
def _moved(matrix: Matrix, part: Part, distance: int) -> Matrix:
    """A part's rows of a matrix, `distance` numbers further on: as they are at a later step."""
    return Matrix(matrix.values[distance:], matrix.rows[part.start : part.stop], matrix.columns)


@shared
def run(
    part: Part,
    cell: int,
    from_input: Array,
    states: Array,
    gates: Array,
    hidden: Matrix,
    weight: Panels,
    bias: Array,
    from_hidden: Array,
    products: Matrix,
) -> None:
    """Fill in `states` and `gates`. `hidden` points at the first h, `products` at `from_hidden`."""
    _, n_steps, _, size = from_input.shape
    for step in range(n_steps):
        before = _moved(hidden, part, step * states.shape[2] * size)
        product(before, weight, _moved(products, part, 0), bias)
        for row in range(part.start, part.stop):
            x, h = from_input[row, step], from_hidden[row]
            old, new = states[row, step], states[row, step + 1]
            for start in range(0, size, width(states)):
                if cell == LSTM:
                    _lstm(x, h, old, new, gates[row, step], lanes(start, size))
                elif cell == GRU:
                    _gru(x, h, old, new, gates[row, step], lanes(start, size))
                else:
                    _plain(cell, x, h, new, lanes(start, size))


@shared
def run_back(
    part: Part,
    cell: int,
    states: Array,
    gates: Array,
    to_states: Array,
    to_from_input: Array,
    to_from_hidden: Array,
    to_products: Matrix,
    transposed_weight: Panels,
    to_hidden: Matrix,
) -> None:
    """Back-propagation through time. The matrices point at the first step and the h before it."""
    _, n_steps, n_gates, size = to_from_input.shape
    for step in range(n_steps - 1, -1, -1):
        for row in range(part.start, part.stop):
            old, new, kept = states[row, step], states[row, step + 1], gates[row, step]
            to_old, to_new = to_states[row, step], to_states[row, step + 1]
            to_x, to_h = to_from_input[row, step], to_from_hidden[row, step]
            for start in range(0, size, width(states)):
                if cell == LSTM:
                    _lstm_back(old, new, kept, to_old, to_new, to_x, lanes(start, size))
                elif cell == GRU:
                    _gru_back(old, kept, to_old, to_new, to_x, to_h, lanes(start, size))
                else:
                    _plain_back(cell, new, to_new, to_x, lanes(start, size))
        upstream = _moved(to_products, part, step * n_gates * size)
        to_before = _moved(to_hidden, part, step * states.shape[2] * size)
        product(upstream, transposed_weight, to_before, to_hidden.values[:0])
