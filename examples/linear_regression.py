"""Least squares, solved exactly and by gradient descent, on columns of very different sizes."""

import numpy as np
from sklearn import linear_model

from clearwood import LinearRegression, LinearRegressionGD, datasets, debug

X, y, coef = datasets.make_linear_regression(n_samples=500, noise=0.1, seed=0)
units = np.array([0.01, 1, 1000])
X, coef = X * units, coef / units

for model in (LinearRegression(), LinearRegressionGD()):
    print(model, model.fit(X, y).coefficients_)
    assert np.allclose(model.coef_ * units, coef * units, atol=0.02)
    result = debug.compare(model, linear_model.LinearRegression(), X, y)
    assert result.max_difference < 1e-4, result
