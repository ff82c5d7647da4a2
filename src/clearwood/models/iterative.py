"""What models that lower their loss step by step share: their record, and the user's callback."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clearwood._archive import checked_array
from clearwood.base import TableModel
from clearwood.errors import ParameterError

Callback = Callable[[int, float], Any]


def check_callback(callback: Any) -> None:
    if not (callback is None or callable(callback)):
        raise ParameterError(
            f"callback must be None or a function of (iteration, loss), not {callback!r}."
        )


def asks_to_stop(callback: Callback | None, iteration: int, loss: float) -> bool:
    """Call it. Only True stops, and not the count that a function such as `file.write` returns."""
    answer = callback and callback(iteration, loss)
    return answer is True or answer is np.True_


class Recorded(TableModel):
    """A model that keeps its loss, and that of any validation rows, after each iteration."""

    loss_history_: list[float]
    validation_loss_history_: list[float]
    converged_: bool

    @property
    def n_iter_(self) -> int:
        return len(self.loss_history_)

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "losses": np.array(self.loss_history_),
            "validation_losses": np.array(self.validation_loss_history_),
            "converged": self.converged_,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.loss_history_, self.validation_loss_history_ = (
            checked_array(state[key], np.float64, None).tolist()
            for key in ("losses", "validation_losses")
        )
        self.converged_ = bool(state["converged"])
