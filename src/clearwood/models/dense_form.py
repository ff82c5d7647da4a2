"""A fitted multi-layer perceptron as plain data: like a form, but one that only ONNX can write."""

from dataclasses import dataclass

from clearwood._types import Floats
from clearwood.forms import Linear


@dataclass(frozen=True, eq=False)
class Dense:
    """first: the first layer, on the table's features. layers: the others' weights and biases."""

    first: Linear
    layers: list[tuple[Floats, Floats]]
    activation: str

    @property
    def n_scores(self) -> int:
        return len(self.layers[-1][1]) if self.layers else self.first.n_scores
