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


@dataclass(frozen=True)
class Family:
    """name: for `--model`. title: for people, as in "Random forest".

    classifier, regressor: subclasses of `base.Classifier` and `base.Regressor`, or None.
    defaults: the settings that `train` gives it, or a function from the number of rows to them.
    search_space: for some settings, the values that are worth trying.
    fit_distributed: a function of (model, dataset, validation) that fits it on a Dask cluster.
    in_best: whether `--model best` tries it.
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
        fit_distributed="clearwood.dask.forests:fit_trees",
    ),
    Family("id3", "ID3 decision tree", "clearwood:ID3Classifier", in_best=False),
    Family("c45", "C4.5 decision tree", "clearwood:C45Classifier", in_best=False),
    Family(
        "linear",
        "Linear model",
        "clearwood:LogisticRegression",
        "clearwood:LinearRegression",
        fit_distributed="clearwood.dask.linear:fit_linear",
        relatives=("clearwood:LinearRegressionGD",),
    ),
    Family(
        "additive", "Additive model", "clearwood:AdditiveClassifier", "clearwood:AdditiveRegressor"
    ),
    Family(
        "forest",
        "Random forest",
        "clearwood:RandomForestClassifier",
        "clearwood:RandomForestRegressor",
        lambda n_rows: {"min_samples_leaf": 1 + n_rows // 20_000},  # It bounds the memory.
        fit_distributed="clearwood.dask.forests:fit_trees",
    ),
    Family(
        "boosting",
        "Gradient boosting",
        "clearwood:GradientBoostingClassifier",
        "clearwood:GradientBoostingRegressor",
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
        in_best=False,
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


def _check_not_ours(name: str) -> None:
    if name in ("best", "baseline") or any(family.name == name for family in _OWN):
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
