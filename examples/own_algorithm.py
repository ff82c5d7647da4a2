"""Poisson regression written by hand, and three ways to show that it is right."""

import numpy as np
from sklearn import linear_model

from clearwood import BaseEstimator, datasets, debug


def loss(theta, X, y):
    return np.mean(np.exp(X @ theta) - y * (X @ theta))


def gradient(theta, X, y):
    return X.T @ (np.exp(X @ theta) - y) / len(y)


class PoissonRegression(BaseEstimator):
    def __init__(self, learning_rate=0.1, max_iter=300):
        self.learning_rate = learning_rate
        self.max_iter = max_iter

    def fit(self, X, y):
        self.theta_, self.loss_history_ = np.zeros(X.shape[1]), []
        for _ in range(self.max_iter):
            self.theta_ -= self.learning_rate * gradient(self.theta_, X, y)
            self.loss_history_.append(loss(self.theta_, X, y))
        return self

    def predict(self, X):
        return np.exp(X @ self.theta_)


X, log_mean, _ = datasets.make_linear_regression(500, noise=0, coef=[0.8, -0.5, 0.2], seed=0)
y = np.random.default_rng(0).poisson(np.exp(log_mean))

check = debug.check_gradient(lambda at: loss(at, X, y), lambda at: gradient(at, X, y), np.ones(3))
reference = linear_model.PoissonRegressor(alpha=0, fit_intercept=False)
comparison = debug.compare(PoissonRegression(), reference, X, y, tolerance=1e-3)
findings = debug.diagnose(PoissonRegression().fit(X, y), X, y)
print(check, comparison, findings, sep="\n")
assert check.passed
assert comparison.passed
assert not findings
