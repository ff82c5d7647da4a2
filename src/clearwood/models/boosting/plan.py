"""A booster's settings, checked and put in the engine's terms."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_choice, check_number, random_generator
from clearwood._types import Floats
from clearwood.base import Rows
from clearwood.errors import DataWarning
from clearwood.losses import Loss
from clearwood.models import raw_score
from clearwood.models.boosting.defaults import automatic_settings, can_afford_mix, validation_plan
from clearwood.models.iterative import check_callback
from clearwood.models.tree_model import count_or_share, feature_count, features_in_use, limit
from clearwood.tree.binning import MAX_BINS
from clearwood.tree.criteria import NEWTON
from clearwood.tree.rules import BEST_FIRST, Rules, column_info

# These are compared with sums over rows, so their meaning depends on the scale of the weights.
_PENALTIES = ("min_child_weight", "l1_regularization", "l2_regularization", "min_split_gain")
_TINY_WEIGHT = 0.01
_FEWEST_ROWS = 20  # On fewer, a validation loss is all noise.


@dataclass(frozen=True)
class Plan:
    """What all rounds share.

    info: a COLUMN for each feature. newton: False to grow trees on the gradient alone.
    held_out, n_folds: the share of the rows in each fold that chooses the rounds, and how many.
    mixes: whether two boosters are mixed; see `mix.py`.
    """

    loss: Loss
    baseline: Floats
    rules: Rules
    info: NDArray[np.void]
    newton: bool
    learning_rate: float
    subsample: float
    held_out: float
    n_folds: int
    max_bins: int
    mixes: bool


def make_plan(model: Any, rows: Rows, may_mix: bool = False) -> Plan:
    """Also gives the model its `settings_` and `link_`. Of X it reads only the length."""
    if model.task == "classification":
        loss = raw_score.classification_loss(model.loss, len(model.classes_))
    else:
        loss = raw_score.regression_loss(model.loss, model.quantile, rows.y, rows.weight)
        model.link_ = raw_score.regression_link(model.loss)
    baseline = np.atleast_1d(loss.best_constant(rows.y, rows.weight))
    n_rows, n_features, n_scores = len(rows.X), features_in_use(model.schema_), len(baseline)
    newton = model.method == "newton" and loss.smooth
    size = n_rows, n_features, n_scores
    mixes = may_mix and newton and not callable(model.loss) and can_afford_mix(*size)
    model.settings_ = settings = {
        name: automatic if _is_auto(getattr(model, name)) else getattr(model, name)
        for name, automatic in automatic_settings(*size, mixes).items()
    }
    rate = settings["learning_rate"]
    check_number("learning_rate", rate, above=0)
    _check_settings(model)

    min_rows = count_or_share("min_samples_leaf", settings["min_samples_leaf"], 1, n_rows)
    _warn_of_tiny_weights(model, float(rows.weight.sum()) / n_rows, min_rows)
    has_link = model.task == "classification" or model.link_ != "identity"
    rules = Rules(
        criterion=NEWTON,
        growth=BEST_FIRST,
        max_depth=limit("max_depth", model.max_depth, 1),
        max_leaves=limit("max_leaf_nodes", settings["max_leaf_nodes"], 2),
        max_features=feature_count(settings["max_features"], n_features),
        min_rows=min_rows,
        min_gain=model.min_split_gain,
        l1=model.l1_regularization,
        l2=model.l2_regularization,
        min_hessian=model.min_child_weight,
        # Behind an exponential link a hessian near 0 asks for a step that overshoots by far.
        max_step=max(10, 3 / rate) if has_link else math.inf,
        smoothing=10.0,
        min_category_rows=min(10, min_rows),
    )
    info = column_info(model.schema_, 0)
    info["monotone"] = raw_score.monotone_directions(model.monotonic_cst, model.schema_, n_scores)

    if n_rows < _FEWEST_ROWS:
        held_out, n_folds = 0.0, 0
    elif _is_auto(model.validation_fraction):
        held_out, n_folds = validation_plan(*size, mixes)
    else:
        held_out, n_folds = float(model.validation_fraction), 1
    boosting = loss, baseline, rules, info, newton, rate, model.subsample
    return Plan(*boosting, held_out, n_folds, model.max_bins, mixes)


def two_generators(random_state: Any) -> list[np.random.Generator]:
    """One for choosing the number of rounds, and one for the rounds themselves."""
    return np.random.default_rng(random_generator(random_state).integers(2**63)).spawn(2)


def _check_settings(model: Any) -> None:
    check_number("n_estimators", model.n_estimators, at_least=1, whole=True, optional=True)
    check_number("max_bins", model.max_bins, at_least=2, at_most=MAX_BINS, whole=True)
    check_choice("method", model.method, ("newton", "gradient"))
    check_number("subsample", model.subsample, above=0, at_most=1)
    check_choice("mix", model.mix, (True, False))
    check_number("n_iter_no_change", model.n_iter_no_change, at_least=1, whole=True)
    if not _is_auto(model.validation_fraction):
        check_number("validation_fraction", model.validation_fraction, above=0, below=1)
    for name in (*_PENALTIES, "tol"):
        check_number(name, getattr(model, name), at_least=0)
    check_callback(model.callback)


def _warn_of_tiny_weights(model: Any, mean_weight: float, min_rows: int) -> None:
    """Warn where the weights are so small that a penalty outweighs a whole leaf of rows."""
    # A row's hessian under the log-loss is at most a quarter of its weight.
    leaf = mean_weight * min_rows / (4 if model.task == "classification" else 1)
    heavy = [
        f"{name}={getattr(model, name):g}" for name in _PENALTIES if getattr(model, name) > leaf
    ]
    if heavy and mean_weight < _TINY_WEIGHT:
        warnings.warn(
            f"A row weighs {mean_weight:.2g} on average, which is so little beside "
            f"{' and '.join(heavy)} that the trees may learn little or nothing. Divide the "
            "weights by their mean, or lower the setting.",
            DataWarning,
            stacklevel=5,
        )


def _is_auto(setting: Any) -> bool:
    return isinstance(setting, str) and setting == "auto"
