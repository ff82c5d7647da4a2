"""Linear and logistic regression.

`estimators` states each model's loss. `objective` sums that loss and its gradient over the rows of
`matrix`, `conditioning` undoes the units of the columns, and `solvers` finds the minimum.
"""

from clearwood.models.linear.estimators import (
    LinearModel,
    LinearRegression,
    LinearRegressionGD,
    LogisticRegression,
)

__all__ = ["LinearModel", "LinearRegression", "LinearRegressionGD", "LogisticRegression"]
