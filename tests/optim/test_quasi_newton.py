from itertools import islice

import numpy as np
import pytest

from clearwood.optim.quasi_newton import Point, lbfgs

AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 8)))[0]
HESSIAN = AXES * np.geomspace(1, 1000, 8) @ AXES.T


def bowl(theta):
    gradient = HESSIAN @ (theta - 1)
    return Point(theta, 1 + (theta - 1) @ gradient / 2, gradient)


def test_every_step_goes_down_and_memory_shortens_the_way():
    paths = [list(islice(lbfgs(bowl, bowl(np.zeros(8)), memory=m), 50_000)) for m in (10, 0)]
    for path in paths:
        assert (np.diff([point.loss for point in path]) < 0).all()
        assert path[-1].theta == pytest.approx(1, abs=1e-5)
    assert 2 * len(paths[0]) < len(paths[1])


def test_the_inverse_hessian_gets_there_in_one_step():
    path = lbfgs(bowl, bowl(np.zeros(8)), lambda gradient: np.linalg.solve(HESSIAN, gradient))
    assert next(path).theta == pytest.approx(1)
    assert list(path) == []
