import numpy as np
import pytest

from clearwood.debug import check_gradient
from clearwood.errors import DataError

generator = np.random.default_rng(0)
X, Y, THETA = generator.normal(size=(30, 5)), generator.normal(size=30), generator.normal(size=5)


def loss(theta):
    return np.mean((X @ theta - Y) ** 2) + theta @ theta / 10


def gradient(theta):
    return 2 * X.T @ (X @ theta - Y) / 30 + theta / 5


def test_a_right_gradient_passes_and_theta_is_left_alone():
    theta = THETA.copy()
    check = check_gradient(loss, gradient, theta)
    assert (check.passed, check.fault) == (True, None)
    assert check.max_error < 1e-7
    np.testing.assert_allclose(check.numeric, gradient(THETA), rtol=1e-7)
    assert (theta == THETA).all()


@pytest.mark.parametrize(
    ("wrong", "fault", "words"),
    [
        (-gradient(THETA), "flipped_sign", "sign is flipped"),
        (gradient(THETA) * 30, "constant_factor", "30 times"),
        (gradient(THETA) / 2, "constant_factor", "(1 / 2)"),
        (gradient(THETA) * [1, 1, 1, 0, 1], "one_coordinate", "[3]"),
        (gradient(THETA) * [1, 1.001, 1, 1, 1], "one_coordinate", "[1]"),
        (gradient(THETA) - THETA / 5, "other", "penalty"),
        (np.zeros(5), "other", "5 of 5"),
        (np.full(5, np.nan), "not_finite", "NaN"),
    ],
)
def test_a_fault_is_named(wrong, fault, words):
    check = check_gradient(loss, wrong, THETA)
    assert (bool(check), check.fault) == (False, fault)
    assert words in repr(check)
    assert "FAILED" in check._repr_html_()


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_verdict_does_not_depend_on_the_unit_of_the_loss(scale):
    assert check_gradient(lambda at: scale * loss(at), scale * gradient(THETA), THETA)
    assert not check_gradient(lambda at: scale * loss(at), 1.01 * scale * gradient(THETA), THETA)


def test_a_minimum_and_a_sharp_curve_pass():
    best = np.linalg.solve(X.T @ X / 30 + np.eye(5) / 10, X.T @ Y / 30)
    assert check_gradient(loss, gradient, best)
    assert check_gradient(lambda x: np.sin(2000 * x), lambda x: 2000 * np.cos(2000 * x), 0.3)


def test_a_kink_or_single_precision_is_not_blamed_on_the_gradient():
    assert check_gradient(lambda x: np.maximum(x, 0).sum(), [0, 1], [0, 2]).fault == "kink"
    assert check_gradient(lambda at: np.float32(loss(at)), gradient, THETA).fault == "low_precision"


def test_a_few_coordinates_are_drawn_unless_all_are_asked_for():
    theta, wrong = np.ones((20, 10)), np.full((20, 10), 2.0)
    wrong[13, 7] = 0
    assert len(check_gradient(lambda at: np.sum(at**2), wrong, theta).coordinates) == 20
    assert (
        "[13, 7]" in check_gradient(lambda at: np.sum(at**2), wrong, theta, n_checks=None).message
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((loss, np.zeros(4), THETA), "shape"),
        ((lambda at: at**2, gradient, THETA), "one number"),
        ((loss, gradient, [np.nan] * 5), "finite"),
    ],
)
def test_a_wrong_call_is_explained(arguments, cause):
    with pytest.raises(DataError, match=cause):
        check_gradient(*arguments)
