"""`fit`: which models can be distributed, with which settings, and by which loop."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from dask.delayed import Delayed
from distributed import Client, get_client

from clearwood import families
from clearwood.base import all_or_nothing
from clearwood.dask.dataset import Dataset
from clearwood.dask.leases import Leases
from clearwood.dask.partitions import partitions
from clearwood.errors import ClearwoodWarning, DataError, ParameterError

Model = TypeVar("Model")

# For each setting: the values that cannot be distributed, what they need, and what to do instead.
_REFUSED: dict[str, tuple[Callable[[Any], bool], str]] = {
    "loss": (
        lambda loss: callable(loss) or loss in ("absolute_error", "huber", "quantile"),
        "it needs all rows at once, as a leaf's quantile does. Use 'squared_error', 'poisson' or "
        "'log_loss'",
    ),
    "method": (lambda method: method == "gradient", "it revisits each leaf's rows. Use 'newton'"),
    "leaf_value": (lambda value: value is not None, "it needs a node's rows at once. Leave it out"),
    "pruning": (lambda value: value is not None, "it goes through validation rows. Use ccp_alpha"),
    "forced_splits": (bool, "it tries each on a node's rows at once. Leave it out"),
    "round_thresholds": (bool, "thresholds are the edges of bins there. Leave it out"),
    "oob_score": (bool, "it keeps a prediction for every row. Score rows that you hold out"),
    "batch_size": (lambda size: size is not None, "each step would be a round trip. Leave it out"),
}


def fit(
    model: Model,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    X_val: Any = None,
    y_val: Any = None,
    sample_weight_val: Any = None,
) -> Model:
    """`model.fit` for Dask frames or arrays, on the current `Client`. Returns the model.

    X, y and the weights must be partitioned alike, as columns of one frame are. docs/dask.md says
    where the model can differ from that of one machine, and which settings are refused.
    """
    check_distributable(model)
    task = getattr(model, "task", None)
    if y is None and task != "clustering":
        raise DataError("fit requires y to be passed, but the target y is None.")
    if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
        raise DataError("Validation rows need both X_val and y_val.")
    if X_val is not None and not hasattr(model, "n_iter_no_change"):
        raise ParameterError(f"On a cluster, {type(model).__name__} has no use for X_val.")
    y = None if task == "clustering" else y
    training = partitions({"X": X, "y": y, "sample_weight": sample_weight})
    held_out = {"X_val": X_val, "y_val": y_val, "sample_weight_val": sample_weight_val}
    validation = None if X_val is None else partitions(held_out)
    try:
        client = get_client()
    except ValueError:
        raise ParameterError(
            "There is no Dask client. Make one first: distributed.Client() for this machine, or "
            "distributed.Client(address) for a cluster."
        ) from None
    fit_partitions(model, client, training, validation)
    return model


@all_or_nothing
def fit_partitions(
    model: Any, client: Client, training: list[Delayed], validation: list[Delayed] | None = None
) -> None:
    """The same for lists of lazy `Partition`s."""
    loop = check_distributable(model)
    if getattr(model, "derive", False) not in (False, "auto"):
        warnings.warn(
            "On a cluster, no columns are derived: the model is fitted as with derive=False.",
            ClearwoodWarning,
            stacklevel=4,
        )
    with Leases(client) as leases:
        leases.keep()
        dataset = Dataset.learn(client, model, training)
        loop(model, dataset, validation and dataset.validation(validation))


def check_distributable(model: Any) -> Callable[[Any, Dataset, Any], None]:
    """The model's loop, unless the model or one of its settings has none."""
    family = families.of(model)
    loop = family.distributed_loop() if family else None
    if loop is None:
        name = f"The class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise ParameterError(
            f"{name} cannot be fitted on a cluster. Pass one of Clearwood's boosting models, "
            "forests, decision trees (CART), linear models or KMeans."
        )
    for name, value in model.get_params(deep=False).items():
        if name in _REFUSED and _REFUSED[name][0](value):
            shown = getattr(value, "__name__", repr(value))
            raise ParameterError(f"{name}={shown} cannot be distributed: {_REFUSED[name][1]}.")
    return loop
