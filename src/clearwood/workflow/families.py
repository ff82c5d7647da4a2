"""The kinds of model that `train` offers, each with the settings that suit a table's size."""

from collections.abc import Mapping
from typing import Any

from clearwood import families
from clearwood._checks import check_choice, suggest
from clearwood.errors import ParameterError


def candidates(
    model: str, task: str, settings: Mapping[str, Any], n_rows: int, seed: int
) -> dict[str, Any]:
    """The unfitted estimator of each family that `model` stands for, with the user's settings."""
    check_choice("--model", model, (*families.names(), "best"))
    offered = map(families.get, families.names())
    chosen = [each.name for each in offered if each.in_best and each.estimator(task)]
    estimators = {name: _estimator(name, task) for name in (chosen if model == "best" else [model])}
    known = dict.fromkeys(name for each in estimators.values() for name in each.get_params())
    for name in settings:
        if name not in known:
            whose = type(estimators[model]).__name__ if model in estimators else "--model best"
            raise ParameterError(f"{whose} has no setting {name!r}. {suggest(name, known)}")
    for family, estimator in estimators.items():
        wanted = {"random_state": seed, **families.get(family).settings(n_rows), **settings}
        own = estimator.get_params()
        estimator.set_params(**{name: value for name, value in wanted.items() if name in own})
    return estimators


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
