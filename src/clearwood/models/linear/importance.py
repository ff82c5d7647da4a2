"""How much each input column matters to a linear model, whatever its units."""

import numpy as np

from clearwood.base import Rows
from clearwood.models.design import Array, Design
from clearwood.models.linear.conditioning import Conditioning


def column_shares(
    design: Design, theta: Array, moments: Conditioning, rows: Rows, unit: Array
) -> Array:
    """The standard deviation of what each column adds to the raw scores, as shares of their sum.

    For a number, that is the size of its coefficient on a standardised column. The variances of
    several scores add up, each in its `unit`, and so do those of one column's derived columns.
    """
    schema, coef = design.schema, theta[:-1] / unit
    means, squares = coef * moments.term_means[:, None], (coef * moments.size[:, None]) ** 2
    # A row has one of a column's categories, so those terms vary together. A number and the mark
    # of its gaps do not, since a gap is filled with the mean.
    together = np.where(design.is_number, len(schema.features), 0) + design.origin
    group_means = np.zeros((2 * len(schema.features), coef.shape[1]))
    np.add.at(group_means, together, means)
    variances = np.bincount(design.origin, squares.sum(axis=1), len(schema.features))
    variances = variances - (group_means**2).sum(axis=1).reshape(2, -1).sum(axis=0)
    for feature, score in design.added.items():
        deviations = (rows.X[:, feature] - design.means[feature]) / unit[score % len(unit)]
        variances[feature] = np.average(deviations**2, weights=rows.weight)
    spreads = np.sqrt(np.bincount(schema.sources, np.maximum(variances, 0)))
    return spreads / (spreads.sum() or 1)
