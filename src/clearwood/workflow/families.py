"""The kinds of model that `train` offers, each with the settings that suit a table's size."""

from collections.abc import Mapping
from typing import Any

import clearwood
from clearwood._checks import check_choice, suggest
from clearwood.errors import ParameterError

# Each family's classifier and regressor, by name, so that only those in use are imported.
_ESTIMATORS = {
    "tree": ("DecisionTreeClassifier", "DecisionTreeRegressor"),
    "id3": ("ID3Classifier", None),
    "c45": ("C45Classifier", None),
    "forest": ("RandomForestClassifier", "RandomForestRegressor"),
    "boosting": ("GradientBoostingClassifier", "GradientBoostingRegressor"),
    "linear": ("LogisticRegression", "LinearRegression"),
    "mlp": ("MLPClassifier", "MLPRegressor"),
}
CONTENDERS = ("tree", "linear", "forest", "boosting")  # Of "best", the easiest to read first.


def candidates(
    model: str, task: str, settings: Mapping[str, Any], n_rows: int, seed: int
) -> dict[str, Any]:
    """The unfitted estimator of each family that `model` stands for, with the user's settings."""
    check_choice("--model", model, (*_ESTIMATORS, "best"))
    estimators = {
        family: _estimator(family, task) for family in (CONTENDERS if model == "best" else [model])
    }
    known = dict.fromkeys(name for each in estimators.values() for name in each.get_params())
    for name in settings:
        if name not in known:
            whose = type(estimators[model]).__name__ if model in estimators else "--model best"
            raise ParameterError(f"{whose} has no setting {name!r}. {suggest(name, known)}")
    for family, estimator in estimators.items():
        wanted = {"random_state": seed, **_defaults(family, n_rows), **settings}
        own = estimator.get_params()
        estimator.set_params(**{name: value for name, value in wanted.items() if name in own})
    return estimators


def _estimator(family: str, task: str) -> Any:
    name = _ESTIMATORS[family][task == "regression"]
    if name is None:
        raise ParameterError(
            f"--model {family} predicts classes, but the target is read as a quantity. Pass "
            "--model tree, or --task classification if its values are classes."
        )
    return getattr(clearwood, name)()


def _defaults(family: str, n_rows: int) -> dict[str, Any]:
    """Where the estimator's own defaults would fail on a very small or very large table."""
    if family == "forest":
        return {"min_samples_leaf": 1 + n_rows // 20_000}  # It bounds the forest's memory.
    if family == "mlp":
        return {"early_stopping": True} if n_rows >= 2000 else {"max_iter": 1000, "alpha": 1.0}
    return {}
