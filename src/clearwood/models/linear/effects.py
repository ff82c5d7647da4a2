"""A linear model column by column: what each input column adds to the raw scores."""

from typing import NamedTuple

import numpy as np

from clearwood.models.design import Array
from clearwood.models.linear.estimators import LinearModel


class Effect(NamedTuple):
    """A number adds `slope` times itself, and a category its row of `by_category`.

    A missing value adds `in_gap`, and an unseen category nothing. The last axis is the scores'.
    """

    slope: Array
    by_category: Array
    in_gap: Array


def column_effects(model: LinearModel) -> list[Effect]:
    """The raw scores are the intercept plus these, one for each column of the schema."""
    theta, design = model._theta, model.design_
    effects, first = [], 0
    for column, mean in zip(design.schema.columns, design.means, strict=True):
        last = first + (len(column.categories) if column.is_categorical else 1)
        slope = np.zeros(theta.shape[1]) if column.is_categorical else theta[first]
        in_gap = slope * mean + (theta[last] if column.has_missing else 0)
        effects.append(Effect(slope, theta[first : first + len(column.categories)], in_gap))
        first = last + column.has_missing
    return effects
