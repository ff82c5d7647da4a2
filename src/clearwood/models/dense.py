"""The network of a multi-layer perceptron, and the two ways to lower its loss."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from clearwood import nn
from clearwood._threads import blocks
from clearwood.base import Rows
from clearwood.models.design import Array
from clearwood.optim.descent import Descent
from clearwood.optim.quasi_newton import Point, lbfgs

ACTIVATIONS: dict[str, Callable[[nn.Tensor], nn.Tensor]] = {
    "relu": nn.relu,
    "tanh": nn.tanh,
    "logistic": nn.sigmoid,
    "identity": lambda tensor: tensor,
}
BLOCK_ROWS = 4096


class DenseNetwork(nn.Module):
    """Dense layers from their (weight, bias), with the activation between them."""

    def __init__(self, layers: list[tuple[Array, Array]], activation: str) -> None:
        self.weights = [nn.Parameter(weight) for weight, _ in layers]
        self.biases = [nn.Parameter(bias) for _, bias in layers]
        self.activation = ACTIVATIONS[activation]

    @classmethod
    def random(cls, widths: list[int], activation: str, generator: Any) -> Self:
        """Uniform weights, with the variance of Glorot and Bengio (2010), equation 16."""
        layers = []
        for n_in, n_out in pairwise(widths):
            bound = math.sqrt((2 if activation == "logistic" else 6) / (n_in + n_out))
            values = generator.uniform(-bound, bound, (n_in + 1, n_out))
            layers.append((values[:-1], values[-1]))
        return cls(layers, activation)

    def forward(self, inputs: Array) -> nn.Tensor:
        tensor = nn.linear(inputs, self.weights[0], self.biases[0])
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            tensor = nn.linear(self.activation(tensor), weight, bias)
        return tensor


@dataclass
class Objective:
    """The weighted mean of `row_losses(outputs, y)`, plus strength · ‖weights‖² / 2."""

    network: DenseNetwork
    row_losses: Callable[[nn.Tensor, Array], nn.Tensor]
    strength: float

    def descend(self, rows: Rows, size: int, rule: Descent, shuffler: Any) -> Iterator[float]:
        """Epochs of steps on batches. Each gives the mean of its batches' losses."""
        optimizer = nn.Optimizer(self.network.parameters(), rule)
        order = np.arange(len(rows.y))
        while True:
            if shuffler is not None:
                shuffler.shuffle(order)
            total = 0.0
            for batch in blocks(len(order), size):
                inputs, targets, weight = (part[order[batch]] for part in rows[:3])
                loss = self._differentiate(Rows(inputs, targets, weight))
                optimizer.step()
                total += loss * weight.sum()
            yield float(total / rows.weight.sum()) + self.penalty()

    def quasi_newton(self, rows: Rows) -> Iterator[float]:
        """Steps of L-BFGS on all rows. Each gives the loss after it."""
        parameters = self.network.parameters()
        theta = np.concatenate([parameter.data.ravel() for parameter in parameters])
        ends = np.cumsum([parameter.data.size for parameter in parameters])

        def move_to(theta: Array) -> None:
            for parameter, values in zip(parameters, np.split(theta, ends[:-1]), strict=True):
                parameter.data = values.reshape(parameter.shape)

        def evaluate(theta: Array) -> Point:
            move_to(theta)
            loss = self._differentiate(rows) + self.penalty()
            gradients = [each.grad.ravel() for each in parameters if each.grad is not None]
            return Point(theta, loss, np.concatenate(gradients))

        point = evaluate(theta)
        for point in lbfgs(evaluate, point):  # noqa: B020
            move_to(point.theta)
            yield point.loss
        move_to(point.theta)  # The last search for a step found none.

    @nn.no_grad()
    def mean_loss(self, rows: Rows) -> float:
        """Without the penalty."""
        parts = blocks(len(rows.y), BLOCK_ROWS)
        each = [self.row_losses(self.network(rows.X[part]), rows.y[part]).data for part in parts]
        return float(np.average(np.concatenate(each), weights=rows.weight))

    def penalty(self) -> float:
        squares = (np.square(each.data, dtype=np.float64).sum() for each in self.network.weights)
        return float(self.strength * sum(squares) / 2)

    def _differentiate(self, batch: Rows) -> float:
        """The batch's mean loss. Its gradient and the penalty's are left in the parameters."""
        for parameter in (*self.network.weights, *self.network.biases):
            parameter.grad = None
        each = self.row_losses(self.network(batch.X), batch.y)
        loss = (each * (batch.weight / batch.weight.sum())).sum()
        loss.backward()
        for weight in self.network.weights:
            assert weight.grad is not None
            weight.grad += float(self.strength) * weight.data
        return loss.item()
