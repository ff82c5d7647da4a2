import numpy as np
import pytest

from clearwood import BaseEstimator


class HandWrittenDescent(BaseEstimator):
    """Linear regression as a learner writes it: no checks, and NaN if it blows up."""

    def __init__(self, lr=0.1, n_iter=200):
        self.lr = lr
        self.n_iter = n_iter

    def fit(self, X, y):
        X, y = np.column_stack([np.asarray(X), np.ones(len(X))]), np.asarray(y)
        self.theta_, self.loss_history_ = np.zeros(X.shape[1]), []
        for _ in range(self.n_iter):
            residual = X @ self.theta_ - y
            self.loss_history_.append(np.mean(residual**2) / 2)
            self.theta_ -= self.lr * X.T @ residual / len(X)
        return self

    def predict(self, X):
        return np.asarray(X) @ self.theta_[:-1] + self.theta_[-1]


@pytest.fixture
def hand_written():
    return HandWrittenDescent
