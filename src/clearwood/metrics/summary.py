"""The usual figures of a task, in one call."""

from typing import Any

from clearwood._checks import check_choice
from clearwood.errors import ParameterError
from clearwood.metrics.classification import accuracy, precision_recall_f1
from clearwood.metrics.clustering import adjusted_rand_index
from clearwood.metrics.regression import mean_absolute_error, mean_squared_error, r2_score


def evaluate(
    y_true: Any, y_pred: Any, task: str = "classification", sample_weight: Any = None
) -> dict[str, float]:
    """Figures by name.

    "classification": accuracy, precision, recall, f1. "regression": mse, rmse, mae, r2.
    "clustering": adjusted_rand_index.
    """
    check_choice("task", task, ("classification", "regression", "clustering"))
    given = y_true, y_pred, sample_weight
    if task == "classification":
        return {"accuracy": accuracy(*given), **precision_recall_f1(*given)._asdict()}
    if task == "regression":
        mse = mean_squared_error(*given)
        mae, r2 = mean_absolute_error(*given), r2_score(*given)
        return {"mse": mse, "rmse": mse**0.5, "mae": mae, "r2": r2}
    if sample_weight is not None:
        raise ParameterError("The adjusted Rand index takes no weights. Leave out sample_weight.")
    return {"adjusted_rand_index": adjusted_rand_index(y_true, y_pred)}
