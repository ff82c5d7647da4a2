"""The additive model's kernels, each against a dense or a brute-force version of its formula."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from clearwood._jit import kernel
from clearwood._rounding import roundest
from clearwood.models.additive.smoothing import Parabolas, Posterior, smooth_categories, smooth_walk
from clearwood.models.additive.steps import best_steps


@kernel
def smooth(is_walk, cells, variance, out):
    return smooth_walk(cells, variance, out) if is_walk else smooth_categories(cells, variance, out)


@pytest.mark.parametrize("is_walk", [True, False])
def test_a_smoother_gives_the_posterior_of_the_dense_formula(is_walk):
    generator, size = np.random.default_rng(0), 12
    precision = generator.uniform(1, 9, size) * (np.arange(size) % 5 > 0)  # Some cells are empty.
    score, variance = precision * generator.normal(size=size), generator.uniform(0.1, 1, size)
    out = Posterior(*np.empty((2, size)), Parabolas(*np.empty((2, size))))
    price = smooth(is_walk, Parabolas(precision, score), variance, out)

    # The unknowns are a constant without a prior, and the changes.
    basis = np.column_stack([np.ones(size), np.tri(size, k=-1) if is_walk else np.eye(size)])
    system = basis.T @ np.diag(precision) @ basis + np.diag([0, *1 / variance])
    covariance = np.linalg.inv(system)
    unknowns = covariance @ basis.T @ score
    np.testing.assert_allclose(out.mean, basis @ unknowns)
    np.testing.assert_allclose(out.variance, np.diag(basis @ covariance @ basis.T))
    np.testing.assert_allclose(variance * out.changes.score, unknowns[1:], atol=1e-12)
    narrowed = variance - variance**2 * out.changes.precision
    np.testing.assert_allclose(narrowed, np.diag(covariance)[1:])
    assert price == pytest.approx(np.log(np.linalg.det(system) * variance.prod() / precision.sum()))


@pytest.mark.parametrize("seed", range(5))
def test_the_steps_are_the_best_of_all_ways_to_cut(seed):
    generator = np.random.default_rng(seed)
    precision, values = generator.uniform(1, 3, (8, 2)), generator.normal(size=(8, 2)).cumsum(0)
    costs = generator.uniform(1, 4, 7)

    def total(steps):
        squares = 0
        for step in np.unique(steps):
            own, weight = values[steps == step], precision[steps == step]
            squares += (weight * (own - np.average(own, 0, weight)) ** 2).sum()
        return squares + costs @ np.diff(steps)

    best = min((np.cumsum([0, *cuts]) for cuts in product((0, 1), repeat=7)), key=total)
    np.testing.assert_array_equal(best_steps(precision, precision * values, costs), best)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (2, 3, 2),
        (0, 1, 0),
        (-1, 0, -1),
        (-3, 8, 0),
        (0.27, 0.34, 0.3),
        (0.1, 0.2, 0.1),
        (1234, 1262, 1250),
        (64_000, 131_000, 100_000),
        (1e-9, 3e-9, 2e-9),
        (1.0, np.nextafter(1, 2), 1.0),
        (-1.7e308, 1.7e308, 0),
    ],
)
def test_the_roundest_number(low, high, expected):
    assert roundest(np.array([low], float), np.array([high], float))[0] == expected


def test_no_rounder_number_lies_in_a_range():
    generator = np.random.default_rng(0)
    low = (generator.normal(size=300) * 10.0 ** generator.integers(-2, 5, 300)).round(3)
    high = (low + 0.001 + 10 ** generator.uniform(-3, 3, 300)).round(3)
    steps = [factor * Fraction(10) ** power for power in range(7, -5, -1) for factor in (5, 1)]
    for *ends, found in zip(low, high, roundest(low, high)[0], strict=True):
        start, end, found = (Fraction(str(each)) for each in (*ends, found))
        step = next(step for step in steps if -(-start // step) * step < end)
        assert start <= found < end
        assert found % step == 0


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        ("2019-11-03", "2020-02-01", "2020-01-01"),
        ("2020-02-20", "2020-03-04", "2020-03-01"),
        ("2020-02-20", "2020-02-21", "2020-02-20"),
        ("1960-02-20T03:10", "1960-02-20T04:30", "1960-02-20T04:00"),
    ],
)
def test_the_roundest_date(low, high, expected):
    low, high, expected = np.array([[low], [high], [expected]], "M8[s]").astype(float)
    assert roundest(low, high, is_date=True)[0] == expected
