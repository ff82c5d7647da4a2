"""Machine learning that you can read, check and ship.

Names are imported on first use, so that `clearwood --help` does not wait for Numba.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "BaseEstimator": "base",
    "ID3Classifier": "models.trees",
    "C45Classifier": "models.trees",
    "DecisionTreeClassifier": "models.trees",
    "DecisionTreeRegressor": "models.trees",
    "RandomForestClassifier": "models.forests",
    "RandomForestRegressor": "models.forests",
    "GradientBoostingClassifier": "models.boosting",
    "GradientBoostingRegressor": "models.boosting",
    "AdditiveClassifier": "models.additive",
    "AdditiveRegressor": "models.additive",
    "BlendClassifier": "models.blend",
    "BlendRegressor": "models.blend",
    "LinearRegression": "models.linear",
    "LinearRegressionGD": "models.linear",
    "LogisticRegression": "models.linear",
    "KMeans": "models.kmeans",
    "MLPClassifier": "models.mlp",
    "MLPRegressor": "models.mlp",
    "CalibratedClassifier": "models.wrappers",
    "ThresholdClassifier": "models.wrappers",
    "IntervalRegressor": "models.wrappers",
    "LogTargetRegressor": "models.wrappers",
    "read_table": "table",
    "train": "workflow.training",
    "check": "drift",
    "save": "store",
    "load": "store",
}
_MODULES = (
    "datasets",
    "debug",
    "errors",
    "explain",
    "export",
    "families",
    "forms",
    "metrics",
    "model_selection",
    "nn",
    "report",
    "zoo",
)

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
