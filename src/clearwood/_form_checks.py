"""Whether a form fits a model's features. A user's own model may return anything."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from clearwood.forms import Axis, Effect, Form, Function, Linear, Link, Lookup, Sum, Trees, parts
from clearwood.table.schema import Column
from clearwood.tree.shares import SparseShares
from clearwood.tree.tree import THRESHOLD, Tree


class FormError(Exception):
    """Its message is the end of a sentence about the form."""


def check_form(form: Any, features: Sequence[Column]) -> None:
    for part in parts(form):
        match part:
            case Trees():
                _check_trees(part, features)
            case Linear():
                _check_linear(part, features)
            case Lookup():
                places = [_count_places(axis, features) for axis in part.axes]
                _require(bool(places), "a Lookup needs an axis")
                why = "Each axis ends with a place for an unseen category and one for a gap"
                _check_array("a Lookup's values", part.values, *places, None, why=why)
            case Sum():
                _check_sum(part)
            case Link():
                _check_link(part)
            case _:
                kinds = ", ".join(kind.__name__ for kind in get_args(Form))
                raise FormError(f"a {type(part).__name__} is none of {kinds}")


def _check_trees(form: Trees, features: Sequence[Column]) -> None:
    tree = form.tree
    _require(isinstance(tree, Tree), "Trees needs a Tree, such as a fitted model's tree_")
    _check_array("the start of Trees", form.start, None)
    if not isinstance(tree.value, SparseShares):  # Those come only from a fit or a checked file.
        _check_array("the values of Trees", tree.value, tree.node_count, None)
    _require(form.divisor >= 1, "the divisor of Trees must be 1 or more")
    width, n_trees = tree.value.shape[1], len(tree.roots)
    _require(
        width == form.n_scores or (width == 1 and n_trees % form.n_scores == 0),
        f"{n_trees} trees with {width} values in a leaf cannot give {form.n_scores} scores",
    )
    tests = tree.nodes[~tree.is_leaf]
    is_number = np.array([not column.is_categorical for column in features])
    _require(
        bool((tests["feature"] < len(features)).all())
        and np.array_equal(is_number[tests["feature"]], tests["kind"] == THRESHOLD),
        "its trees were grown on other features than the model's",
    )


def _check_linear(form: Linear, features: Sequence[Column]) -> None:
    _check_array("a Linear's intercept", form.intercept, None)
    _require(
        len(form.effects) == len(features) and all(isinstance(e, Effect) for e in form.effects),
        f"a Linear needs an Effect for each of the {len(features)} features",
    )
    for effect, column in zip(form.effects, features, strict=True):
        whose = f"the Effect of {column.name!r}"
        _check_array(f"in_gap in {whose}", effect.in_gap, form.n_scores)
        if column.is_categorical:
            shape = len(column.categories), form.n_scores
            _check_array(f"by_category in {whose}", effect.by_category, *shape)
        else:
            _check_array(f"the slope in {whose}", effect.slope, form.n_scores)
            _require(not len(effect.by_category), f"by_category in {whose} must be empty")
            _check_limits(f"the limits in {whose}", effect.limits)


def _count_places(axis: Axis, features: Sequence[Column]) -> int:
    _require(
        isinstance(axis, Axis) and axis.feature in range(len(features)),
        f"each axis of a Lookup must be an Axis of a feature from 0 to {len(features) - 1}",
    )
    column = features[axis.feature]
    if column.is_categorical:
        _require(axis.cuts is None, f"{column.name!r} holds categories, which have no cuts")
        return len(column.categories) + 2
    _check_array(f"the cuts of {column.name!r}", axis.cuts, None, may_be_empty=True)
    assert axis.cuts is not None
    _require(bool((np.diff(axis.cuts) >= 0).all()), f"the cuts of {column.name!r} must rise")
    return len(axis.cuts) + 3


def _check_sum(form: Sum) -> None:
    _check_array("a Sum's constant", form.constant, None)
    for term in form.terms:
        _require(
            term.n_scores == form.n_scores,
            f"a Sum's constant has {form.n_scores} scores, but a term has {term.n_scores}",
        )
    if form.weights is not None:
        _check_array("a Sum's weights", np.array(form.weights), len(form.terms))


def _check_link(form: Link) -> None:
    functions = get_args(Function)
    _require(form.function in functions, f"a Link's function must be one of {', '.join(functions)}")
    _check_array("a Link's scale", np.array(form.scale))
    shift = np.array(form.shift)
    _check_array("a Link's shift", shift, *[form.inner.n_scores][: shift.ndim])
    if form.limits is not None:
        _check_limits("a Link's limits", form.limits)
    if form.threshold is not None:
        _check_array("a Link's threshold", np.array(form.threshold))
        _require(form.positive in (0, 1), "a Link's positive is a class's number, 0 or 1")


def _check_limits(what: str, limits: Sequence[float]) -> None:
    is_range = len(limits) == 2 and limits[0] <= limits[1]
    _require(is_range and limits[0] < np.inf and limits[1] > -np.inf, f"{what} must be (low, high)")


def _check_array(
    what: str, array: Any, *shape: int | None, may_be_empty: bool = False, why: str = ""
) -> None:
    """None in the shape stands for any length."""
    is_numbers = isinstance(array, np.ndarray) and array.dtype.kind in "iuf"
    _require(is_numbers, f"{what} must be numbers, in a NumPy array if there are several")
    fits = array.ndim == len(shape) and all(
        length == wanted or (wanted is None and (length > 0 or may_be_empty))
        for length, wanted in zip(array.shape, shape, strict=True)
    )
    needed = str(shape).replace("None", "n")
    _require(fits, f"{what} must have the shape {needed}, not {array.shape}{why and f'. {why}'}")
    _require(bool(np.isfinite(array).all()), f"{what} must be finite")


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise FormError(message)
