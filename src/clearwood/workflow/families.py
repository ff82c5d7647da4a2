"""The estimators that `model` stands for, each with the settings that suit the table."""

import inspect
from collections.abc import Mapping
from typing import Any

from clearwood import families
from clearwood._checks import check_choice, suggest
from clearwood.base import Classifier, Regressor, clone
from clearwood.derived.setting import FEW_NAMES
from clearwood.errors import ParameterError
from clearwood.model_selection import declared_task, weight_argument
from clearwood.workflow import deriving
from clearwood.workflow.foreign import Foreign, ForeignClassifier, ForeignRegressor
from clearwood.workflow.sample import Sample


def candidates(
    model: Any, sample: Sample, settings: Mapping[str, Any], n_rows: int, flips_signs: bool = False
) -> dict[str, Any]:
    """Unfitted estimators by the name of their family, with the user's settings.

    flips_signs: whether monotone signs speak of the first class, and not of the second.
    """
    found = (
        _of_families(model, sample, settings, n_rows)
        if isinstance(model, str)
        else _of_user(model, sample, settings)
    )
    for estimator in found.values():
        if sample.weight is not None:
            weight_argument(estimator.estimator if isinstance(estimator, Foreign) else estimator)
        for name, signs in estimator.get_params().items():
            if flips_signs and name.endswith("monotonic_cst") and signs is not None:
                estimator.set_params(**{name: _flipped(signs)})
    return found


def task_of_model(model: Any, task: str | None) -> str | None:
    """The task, which an estimator settles if it knows its own."""
    if isinstance(model, str):
        return task
    if inspect.isclass(model):
        raise ParameterError(f"model must be an estimator, not its class: {model.__name__}().")
    own = declared_task(model)
    if own == "clustering" or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise ParameterError(
            "model must be a family's name, or a classifier or regressor with fit and predict, "
            f"not a {type(model).__name__}."
        )
    if None not in (own, task) and own != task:
        raise ParameterError(f"The task is {task}, but {type(model).__name__} is for {own}.")
    return task or own


def _of_families(
    model: str, sample: Sample, settings: Mapping[str, Any], n_rows: int
) -> dict[str, Any]:
    known = {name.lower(): name for name in (*families.names(), "best")}
    model = model if model in known.values() else known.get(model.lower(), model)
    check_choice("--model", model, known.values())
    offered = map(families.get, families.names())
    chosen = [each.name for each in offered if each.in_best and each.estimator(sample.task)]
    estimators = {
        name: _estimator(name, sample.task) for name in (chosen if model == "best" else [model])
    }
    whose = estimators[model].name if model in estimators else "--model best"
    _check_settings(whose, settings, [name for e in estimators.values() for name in e.get_params()])
    # Where there is nothing to derive, the printed settings need not speak of it.
    has_sources = bool(sample.texts) or any(
        column.kind == "date" or len(column.categories) > FEW_NAMES
        for column in sample.X.schema.columns
    )
    for family, estimator in estimators.items():
        defaults = {
            "derive": has_sources and deriving.setting(estimator, sample.X, sample.texts),
            **(_for_the_tree(sample) if family == "tree" else {}),
            **families.get(family).settings(n_rows),
        }
        wanted, own = {"random_state": sample.seed, **defaults, **settings}, estimator.get_params()
        estimator.set_params(**{name: value for name, value in wanted.items() if name in own})
    return estimators


def _for_the_tree(sample: Sample) -> dict[str, Any]:
    """The estimator's own defaults are the textbook's. Entropy is the log-loss of the leaves."""
    return {"round_thresholds": True} | ({"criterion": "entropy"} if sample.classifies else {})


def _of_user(model: Any, sample: Sample, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of the user's estimator. It gets the seed wherever it has none."""
    estimator, name = clone(model), type(model).__name__
    own = estimator.get_params() if hasattr(estimator, "set_params") else {}
    _check_settings(name, settings, list(own))
    unseeded = [key for key, value in own.items() if key.endswith("random_state") and value is None]
    wanted: dict[str, Any] = dict.fromkeys(unseeded, sample.seed)
    if sample.texts and own.get("derive") is False:
        wanted["derive"] = deriving.setting(estimator, sample.X, sample.texts, only_text=True)
    if wanted := wanted | dict(settings):
        estimator.set_params(**wanted)
    if not isinstance(estimator, Classifier | Regressor):
        return {name: (ForeignClassifier if sample.classifies else ForeignRegressor)(estimator)}
    family = families.of(estimator)
    return {name if family is None else family.name: estimator}


def _check_settings(whose: str, settings: Mapping[str, Any], known: list[str]) -> None:
    for name in settings:
        if name not in known:
            hint = suggest(name, dict.fromkeys(known)) if known else "It has none."
            raise ParameterError(f"{whose} has no setting {name!r}. {hint}")


def _estimator(family: str, task: str) -> Any:
    if (estimator := families.get(family).estimator(task)) is not None:
        return estimator()
    if task == "regression":
        raise ParameterError(
            f"--model {family} predicts classes, but the target is read as a quantity. Pass "
            "--model tree, or --task classification if its values are classes."
        )
    raise ParameterError(
        f"--model {family} predicts quantities, but the target is read as classes. Pass "
        "--model tree, or --task regression if its values are quantities."
    )


def _flipped(signs: Any) -> Any:
    """What is no sign stays as it is, for the estimator to refuse."""
    if isinstance(signs, Mapping):
        return dict(zip(signs, _flipped(list(signs.values())), strict=True))
    if isinstance(signs, str) or not hasattr(signs, "__iter__"):
        return signs
    return [-sign if sign in (1, -1) else sign for sign in signs]
