"""Each feature's Shapley value in a form's scores, written once for each form."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood import forms
from clearwood._types import Floats
from clearwood.base import TableModel
from clearwood.errors import ParameterError
from clearwood.explain.shapley import expected_sum, shapley_values
from clearwood.forms import Form, Function, Linear, Link, Lookup, Sum, Trees


class Parts(NamedTuple):
    """values: (n_rows, n_features, n_scores). With `expected`, they add up to the scores."""

    values: Floats
    expected: Floats


class Additive(NamedTuple):
    """The part of a form in which features add up.

    link: the function that takes its scores to the model's own scale.
    is_adjusted: whether a later link, such as a calibration, changes that result again.
    """

    form: Form
    link: Function
    is_adjusted: bool


def additive_part(form: Form) -> Additive:
    """The form up to the first link that is not linear."""
    links = []
    while isinstance(form, Link):
        links.append(form)
        form = form.inner
    function: Function = "identity"
    while links and function == "identity" and links[-1].function not in ("log", "logit"):
        link = links.pop()
        form, function = Link(form, "identity", link.scale, link.shift), link.function
    is_adjusted = any(
        link.function != "identity" or link.scale != 1 or np.any(link.shift) for link in links
    )
    return Additive(form, function, is_adjusted)


def parts_of(form: Form, X: Floats, n_jobs: int | None = None) -> Parts:
    """The Shapley values of the encoded rows X."""
    parts = Parts(np.zeros((*X.shape, form.n_scores)), np.zeros(form.n_scores))
    _add(form, 1.0, X, parts, n_jobs)
    return parts


def _add(form: Form, factor: float, X: Floats, parts: Parts, n_jobs: int | None) -> None:
    """Add the Shapley values of factor × the form. Those of a sum are the sum of its terms'."""
    values, expected = parts
    match form:
        case Trees(tree, start, divisor):
            own = shapley_values(tree, X, form.n_scores, n_jobs)
            values += np.multiply(own, factor / divisor, out=own)
            expected += factor * (start + expected_sum(tree, form.n_scores)) / divisor
        case Linear(intercept, effects):
            expected += factor * intercept
            for feature, effect in enumerate(effects):
                # A number is measured from its training mean, a category from the mean of all.
                has_categories = len(effect.by_category) > 0
                usual = effect.by_category.mean(0) if has_categories else effect.slope * effect.mean
                values[:, feature] += factor * (effect.of(X[:, feature]) - usual)
                expected += factor * usual
        case Lookup():
            mean, by_axis = _of_lookup(form, X)
            expected += factor * mean
            for axis, own in zip(form.axes, by_axis, strict=True):
                values[:, axis.feature] += factor * own
        case Sum(constant, terms, weights):
            expected += factor * constant
            for term, weight in zip(terms, weights or [1] * len(terms), strict=True):
                _add(term, factor * weight, X, parts, n_jobs)
        case Link(inner, "identity", scale, shift, limits=None):
            expected += factor * shift
            _add(inner, factor * scale, X, parts, n_jobs)
        case _:
            raise ParameterError(
                "This model adds up terms that have each been through a link, so its columns have "
                "no exact contributions. explain.permutation_importance takes any model."
            )


def _of_lookup(lookup: Lookup, X: Floats) -> tuple[Floats, list[Floats]]:
    """The mean value, and each axis's Shapley value. An unknown feature is averaged over."""
    share = np.zeros(lookup.values.shape[:-1])
    if lookup.weight is not None and lookup.weight.any():
        share = lookup.weight / lookup.weight.sum()
    mean = np.tensordot(share, lookup.values, share.ndim)
    both = lookup.scores(X) - mean
    if len(lookup.axes) == 1:
        return mean, [both]
    first, second = (axis.places(X) for axis in lookup.axes)
    first_alone = np.einsum("j,ijs->is", share.sum(axis=0), lookup.values)[first]
    second_alone = np.einsum("i,ijs->js", share.sum(axis=1), lookup.values)[second]
    # Each feature is known first in half of the orders.
    lead = (first_alone - second_alone) / 2
    return mean, [both / 2 + lead, both / 2 - lead]


def features_read(model: Any, n_columns: int) -> NDArray[np.bool_]:
    """Which features can move a model's prediction. Without a form, any can."""
    if not isinstance(model, TableModel):
        return np.ones(n_columns, bool)
    form, read = model.form(), np.zeros(len(model.schema_.features), bool)
    for part in [None] if form is None else forms.parts(form):
        match part:
            case Trees(tree):
                read[tree.feature[~tree.is_leaf]] = True
            case Lookup(axes):
                read[[axis.feature for axis in axes]] = True
            case Linear() | None:
                read[:] = True
    return read
