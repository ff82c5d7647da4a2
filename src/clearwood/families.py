"""The kinds of model, each registered once.

A registration gives a family `--model`, a place in `best`, its title in the report, `save` and
`load`. Clearwood's own name their classes as text, so that only those in use are imported.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pkgutil import resolve_name
from typing import Any

from clearwood._checks import check_choice
from clearwood.errors import ParameterError

__all__ = ["Family", "names", "register", "unregister"]

Settings = Mapping[str, Any]

# These say what a model must do, and not how. A family that lacks one is no substitute for another.
BINDING_SETTINGS = frozenset({"monotonic_cst", "loss", "class_weight"})


@dataclass(frozen=True)
class Family:
    """name: for `--model`. title: for people, as in "Random forest".

    classifier, regressor: subclasses of `base.Classifier` and `base.Regressor`, or None.
    defaults: the settings that `train` gives it, or a function from the number of rows to them.
    search_space: for some settings, the values that a search under `minutes` may try.
    fit_distributed: a function of (model, dataset, validation) that fits it on a Dask cluster.
    in_best: whether `--model best` tries it.
    portfolio: the settings that such a search tries first, the cheapest to fit at the front.
    relatives: more classes of the same kind, which `--model` does not offer.

    A class or a function can be given as "module:name".
    """

    name: str
    title: str
    classifier: Any = None
    regressor: Any = None
    defaults: Settings | Callable[[int], Settings] | None = None
    search_space: Mapping[str, Sequence[Any]] | None = None
    fit_distributed: Any = None
    _: KW_ONLY
    in_best: bool = True
    portfolio: Sequence[Settings] = ()
    relatives: tuple[Any, ...] = ()

    def estimator(self, task: str) -> Any:
        """The class for "classification" or "regression", or None."""
        return _resolved(self.regressor if task == "regression" else self.classifier)

    def settings(self, n_rows: int) -> Settings:
        """The defaults for a table of this size."""
        return (self.defaults(n_rows) if callable(self.defaults) else self.defaults) or {}

    def distributed_loop(self) -> Any:
        """`fit_distributed` as a function, or None."""
        return _resolved(self.fit_distributed)

    def classes(self) -> list[type]:
        members = (self.classifier, self.regressor, *self.relatives)
        return [_resolved(member) for member in members if member is not None]

    def has(self, kind: type) -> bool:
        """Whether this very class is one of the family's."""
        members = (self.classifier, self.regressor, *self.relatives)
        # Comparing names first spares importing the classes of every other family.
        return any(
            member is kind
            or (
                isinstance(member, str)
                and member.endswith(f":{kind.__name__}")
                and _resolved(member) is kind
            )
            for member in members
        )


def _resolved(thing: Any) -> Any:
    return resolve_name(thing) if isinstance(thing, str) else thing


# The easiest to read come first, since `best` gives a tie to the earlier.
_OWN = (
    Family(
        "tree",
        "Decision tree",
        "clearwood:DecisionTreeClassifier",
        "clearwood:DecisionTreeRegressor",
        search_space={"min_samples_leaf": (1, 3, 10, 30, 100)},
        fit_distributed="clearwood.dask.forests:fit_trees",
    ),
    Family("id3", "ID3 decision tree", "clearwood:ID3Classifier", in_best=False),
    Family("c45", "C4.5 decision tree", "clearwood:C45Classifier", in_best=False),
    Family(
        "linear",
        "Linear model",
        "clearwood:LogisticRegression",
        "clearwood:LinearRegression",
        search_space={
            "C": (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0),
            "alpha": (0.0, 0.1, 1.0, 3.0, 10.0, 30.0, 100.0, 1000.0),
        },
        fit_distributed="clearwood.dask.linear:fit_linear",
        relatives=("clearwood:LinearRegressionGD",),
    ),
    Family(
        "additive",
        "Additive model",
        "clearwood:AdditiveClassifier",
        "clearwood:AdditiveRegressor",
        search_space={
            "pairs": ("auto", 0, 3),
            "step_cost": ("auto", 0.01, 1.0),
            "max_bins": (16, 64, 255),
        },
        portfolio=({"pairs": 0},),
    ),
    Family(
        "forest",
        "Random forest",
        "clearwood:RandomForestClassifier",
        "clearwood:RandomForestRegressor",
        lambda n_rows: {"min_samples_leaf": 1 + n_rows // 20_000},  # It bounds the memory.
        search_space={
            "max_features": ("sqrt", 0.2, 0.35, 0.5, 0.8),
            "min_samples_leaf": (1, 2, 5, 10, 25, 60),
            "n_estimators": (100, 300),
        },
        portfolio=(
            {"n_estimators": 30, "max_features": 0.35, "min_samples_leaf": 25},
            {"max_features": 0.35, "min_samples_leaf": 5},
        ),
        fit_distributed="clearwood.dask.forests:fit_trees",
    ),
    Family(
        "boosting",
        "Gradient boosting",
        "clearwood:GradientBoostingClassifier",
        "clearwood:GradientBoostingRegressor",
        search_space={
            "learning_rate": (0.02, 0.03, 0.05, 0.1),
            "max_leaf_nodes": (3, 4, 8, 16, 48, 128),
            "min_samples_leaf": (1, 3, 10, 40, 100),
            "max_features": (0.1, 0.25, 0.5, 1.0),
            "subsample": (0.6, 0.8, 1.0),
            "l2_regularization": (0.0, 10.0, 100.0),
            "max_bins": (32, 255),
            "n_iter_no_change": (20, 60),
        },
        portfolio=(
            {"n_estimators": 100, "learning_rate": 0.2},
            {"max_features": 1.0, "subsample": 0.6},
            {"max_leaf_nodes": 4, "min_samples_leaf": 40},
            {"max_leaf_nodes": 48, "learning_rate": 0.05},
            {"max_features": 0.15},
            {"learning_rate": 0.03, "n_iter_no_change": 60},
        ),
        fit_distributed="clearwood.dask.boosting:fit_boosting",
    ),
    Family(
        "mlp",
        "Neural network",
        "clearwood:MLPClassifier",
        "clearwood:MLPRegressor",
        # A small table has no rows to spare for early stopping, so a penalty takes its place.
        lambda n_rows: (
            {"early_stopping": True} if n_rows >= 2000 else {"max_iter": 1000, "alpha": 1.0}
        ),
        search_space={
            "hidden_layer_sizes": ((32,), (100,), (300,), (64, 64), (200, 100)),
            "alpha": (1e-4, 0.01, 0.1, 1.0, 10.0),
            "learning_rate": (3e-4, 1e-3, 3e-3, 0.01),
        },
        in_best=False,
    ),
    Family(
        "blend", "Blend", "clearwood:BlendClassifier", "clearwood:BlendRegressor", in_best=False
    ),
    Family(
        "kmeans",
        "k-means",
        fit_distributed="clearwood.dask.kmeans:fit_kmeans",
        in_best=False,
        relatives=("clearwood:KMeans",),
    ),
)
_families = {family.name: family for family in _OWN}


def register(family: Family) -> None:
    """Make a family known to this process. It replaces an earlier one of the same name."""
    from clearwood.base import Classifier, Regressor

    _check_not_ours(family.name)
    if family.classifier is None and family.regressor is None:
        raise ParameterError(f"The family {family.name!r} needs a classifier, a regressor or both.")
    for task, base in (("classification", Classifier), ("regression", Regressor)):
        kind = family.estimator(task)
        if kind is not None and not (isinstance(kind, type) and issubclass(kind, base)):
            raise ParameterError(
                f"The {base.__name__.lower()} of the family {family.name!r} must be a subclass of "
                f"clearwood.base.{base.__name__}, not {kind!r}. train(model=...) takes any other "
                "estimator as it is."
            )
    _families[family.name] = family


def unregister(name: str) -> None:
    """Undo `register`."""
    _check_not_ours(name)
    del _families[get(name).name]


def is_ours(name: str) -> bool:
    return any(family.name == name for family in _OWN)


def _check_not_ours(name: str) -> None:
    if name in ("best", "baseline") or is_ours(name):
        raise ParameterError(f"{name!r} is one of Clearwood's own names. Choose another.")


def names() -> list[str]:
    """The families that `--model` takes."""
    return [name for name, each in _families.items() if each.classifier or each.regressor]


def get(name: str) -> Family:
    check_choice("The family", name, _families)
    return _families[name]


def of(model: Any) -> Family | None:
    """The family of a model's class, or else of the nearest class that it inherits from."""
    found = (each for kind in type(model).__mro__ for each in _families.values() if each.has(kind))
    return next(found, None)
