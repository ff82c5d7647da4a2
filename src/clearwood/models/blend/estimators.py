"""A blend: link(Σ weight × a member's raw score).

A classifier's members are averaged as log-odds, and not as probabilities. The columns'
contributions then add up across members just as they do within one.
"""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from clearwood import families
from clearwood._archive import checked_array
from clearwood._checks import check_choice, check_number
from clearwood._text import counted
from clearwood._types import Floats
from clearwood.base import TableModel, all_or_nothing
from clearwood.description import Description, Section, raw_score_meaning
from clearwood.errors import ParameterError
from clearwood.forms import Form, Function, Link, Sum
from clearwood.models.blend.joining import joined, renumbered
from clearwood.models.raw_score import RawScoreClassifier, RawScoreRegressor
from clearwood.splitting import Splitter
from clearwood.table.encode import Source
from clearwood.table.targets import target_matrix

_EVEN = (("boosting", 0.5, None), ("additive", 0.5, None))


def blend_link(model: TableModel) -> Function | None:
    """The link behind which a fitted model can be blended with others; None if there is none."""
    if (form := model.form()) is None or model.n_outputs_ != 1:
        return None
    link = _parted(form)[0]
    if model.task == "regression":
        return link if link in ("identity", "exp") else None
    wanted = "sigmoid" if len(vars(model)["classes_"]) == 2 else "softmax"
    return link if link == wanted else None


def _parted(form: Form) -> tuple[Function, Form]:
    """A form's last function, and the raw score that goes into it."""
    if isinstance(form, Link) and form.limits is None:
        return form.function, replace(form, function="identity", threshold=None)
    return "identity", form


@dataclass(repr=False, eq=False)
class Blend(TableModel):
    """members: for each, (its family's name, its weight, a dict of its settings or None). The
        weights are divided by their sum.

    Each other setting goes to the members, unless it is None or a member has its own.

    After `fit`: `models_` and `weights_`.
    """

    members: Sequence[Sequence[Any]] = _EVEN
    _: KW_ONLY
    monotonic_cst: Any = None
    derive: Any = None
    random_state: Any = None
    n_jobs: int | None = None

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, splitter: Splitter | None = None
    ) -> Self:
        """Fit each member on all the rows."""
        # A linear member would take a sparse matrix or several targets. These refuse both.
        target_matrix(y, Source(X).shape[0], several_outputs=False)
        models, weights = self._unfitted_members()
        for model in models:
            more: dict[str, Any] = {} if sample_weight is None else {"sample_weight": sample_weight}
            if "splitter" in inspect.signature(model.fit).parameters:
                more["splitter"] = splitter
            model.fit(X, y, **more)
        self._join(models, weights / weights.sum())
        # What the members have learnt of the target and the input columns holds for the blend.
        about_the_table = ("target_names_", "n_outputs_", "profile_")
        for name in (*about_the_table, "classes_", "positive_", "class_factors_"):
            if hasattr(models[0], name):
                setattr(self, name, getattr(models[0], name))
        return self

    def _unfitted_members(self) -> tuple[list[Any], Floats]:
        members = self.members if isinstance(self.members, list | tuple) else ()
        if not (members and all(map(_is_member, members))):
            raise ParameterError(
                "members must be a list of (family, weight, settings), as in [('boosting', 0.7, "
                f"{{'max_depth': 4}}), ('linear', 0.3, {{}})], not {self.members!r}."
            )
        task = str(self.task)
        offered = [name for name in families.names() if families.get(name).estimator(task)]
        shared = {
            name: value
            for name, value in self.get_params(deep=False).items()
            if name != "members" and value is not None
        }
        models = []
        for family, weight, settings in members:
            check_choice("A member's family", family, offered)
            check_number("A member's weight", weight, above=0)
            model = families.get(family).estimator(task)()
            known = model.get_params()
            if lacking := sorted(shared.keys() & families.BINDING_SETTINGS - known.keys()):
                raise ParameterError(
                    f"The family {family!r} has no {lacking[0]}, so a blend with it would not keep "
                    "to that setting. Leave out the member or the setting."
                )
            taken = {name: value for name, value in shared.items() if name in known}
            models.append(model.set_params(**taken | dict(settings or {})))
        return models, np.array([weight for _, weight, _ in members], float)

    def _join(self, models: list[Any], weights: Floats) -> None:
        link = _parted(models[0].form())[0]
        for model in models:
            if blend_link(model) is None:
                raise ParameterError(
                    f"A {model.name} cannot be a member, since it does not state a raw score such "
                    "as log-odds. Blend boosting, additive and linear models, or for a quantity "
                    "forests too."
                )
            if blend_link(model) != link or model.schema_.columns != models[0].schema_.columns:
                raise ParameterError(
                    f"The members {models[0].name} and {model.name} differ in their link or in how "
                    "they read the columns. Give them the same loss, derive and "
                    "categorical_features."
                )
        self.models_, self.weights_, self.link_ = models, weights, link
        self.schema_, places = joined([model.schema_ for model in models])
        terms = tuple(
            renumbered(_parted(model.form())[1], own, self.schema_.features)
            for model, own in zip(models, places, strict=True)
        )
        self.sum_ = Sum(np.zeros(terms[0].n_scores), terms, tuple(weights.tolist()))

    def form(self) -> Link:
        """The weighted sum of the members' raw scores, in their link."""
        self.check_fitted()
        return Link(self.sum_, self.link_)

    def _raw(self, X: Any) -> Floats:
        matrix = self.encode(X)
        return self.sum_.scores(matrix, self.n_jobs)

    @property
    def feature_importances_(self) -> Floats:
        """The weighted mean of the members'."""
        self.check_fitted()
        return self.weights_ @ [model.feature_importances_ for model in self.models_]

    def describe(self) -> Description:
        self.check_fitted()
        rows = [
            (_title(model), f"{weight:.0%}", f"{model.describe().n_trees:,}")
            for model, weight in zip(self.models_, self.weights_, strict=True)
        ]
        words = (
            f"A blend of {counted(len(rows), 'model')}. The weighted mean of their scores is "
            f"{raw_score_meaning(self, self.link_)}."
        )
        return Description([Section(words, ("Member", "Weight", "Trees"), rows)])

    def state(self) -> dict[str, Any]:
        """The derived columns are in the members' schemas, so ours is saved without them."""
        state = super().state()
        state["schema"] = replace(self.schema_, derived=()).state()
        return state | {"models": self.models_, "weights": self.weights_}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        models = state["models"]
        if not (models and all(map(self._is_like, models))):
            raise ValueError("its members are no fitted models of its own target and columns")
        weights = checked_array(state["weights"], np.float64, len(models))
        if not ((weights > 0).all() and np.isclose(weights.sum(), 1)):
            raise ValueError("its weights do not add up to 1")
        self._join(list(models), weights)

    def _is_like(self, model: Any) -> bool:
        return (
            isinstance(model, TableModel)
            and model.__sklearn_is_fitted__()
            and (model.task, model.n_outputs_) == (self.task, self.n_outputs_)
            and model.schema_.columns == self.schema_.columns
            and np.array_equal(getattr(model, "classes_", ()), getattr(self, "classes_", ()))
        )


def _is_member(member: Any) -> bool:
    is_triple = isinstance(member, list | tuple) and len(member) == 3
    return is_triple and isinstance(member[2], Mapping | None)


def _title(model: Any) -> str:
    return model.name if (family := families.of(model)) is None else family.title


@dataclass(repr=False, eq=False, kw_only=True)
class BlendClassifier(Blend, RawScoreClassifier):
    """The weighted mean of some models' log-odds. See docs/from-file-to-report.md."""

    class_weight: Any = None


@dataclass(repr=False, eq=False, kw_only=True)
class BlendRegressor(Blend, RawScoreRegressor):
    """The weighted mean of some models' predictions, or under the Poisson loss their logarithms."""

    loss: Any = None
    quantile: float | None = None
