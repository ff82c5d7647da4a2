"""Arrays made from a known rule, so that a model's answer can be checked against the truth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number, random_generator
from clearwood.errors import ParameterError

Array = NDArray[Any]


def make_linear_regression(
    n_samples: int = 200, n_features: int = 3, noise: float = 0.1, coef: Any = None, seed: Any = 42
) -> tuple[Array, Array, Array]:
    """`X, y, coef`, with standard normal X and y = X @ coef + noise of deviation `noise`.

    Unless it is given, `coef` is uniform in (-2, 2).
    """
    generator = checked_generator(seed, noise, n_samples=n_samples, n_features=n_features)
    X = generator.standard_normal((n_samples, n_features))
    coef = generator.uniform(-2, 2, n_features) if coef is None else np.array(coef, dtype=float)
    if coef.shape != (n_features,):
        raise ParameterError(f"coef has shape {coef.shape}, but n_features is {n_features}.")
    return X, X @ coef + generator.normal(0, noise, n_samples), coef


def make_binary_classification(
    n_samples: int = 200, n_features: int = 4, sep: float = 1.0, seed: Any = 42
) -> tuple[Array, Array]:
    """`X, y`: classes 0 and 1 of unit variance, centred at -sep/2 and +sep/2 on every axis."""
    check_number("sep", sep)
    generator = checked_generator(seed, n_samples=n_samples, n_features=n_features)
    y = _shuffled_classes(n_samples, 2, generator)
    return generator.standard_normal((n_samples, n_features)) + sep * (y[:, None] - 0.5), y


def make_blobs(
    n_samples: int = 300, n_features: int = 2, centers: Any = 3, noise: float = 0.5, seed: Any = 42
) -> tuple[Array, Array, Array]:
    """`X, y, centers`: equally large round clusters, with deviation `noise` around their centres.

    `centers` is an array (n_clusters, n_features), or a count. Centres that are drawn lie at least
    6 apart.
    """
    generator = checked_generator(seed, noise, n_samples=n_samples, n_features=n_features)
    if np.ndim(centers) == 0:
        check_number("centers", centers, at_least=1, whole=True)
        centers = _far_apart(centers, n_features, generator)
    centers = np.array(centers, dtype=float)
    if centers.ndim != 2 or centers.size == 0:
        raise ParameterError("centers must be a count, or a table with a row for each centre.")
    y = _shuffled_classes(n_samples, len(centers), generator)
    return generator.normal(centers[y], noise), y, centers


def make_moons(n_samples: int = 200, noise: float = 0.1, seed: Any = 42) -> tuple[Array, Array]:
    """`X, y`: two interlocking half circles, which no straight line separates."""
    generator = checked_generator(seed, noise, n_samples=n_samples)
    y = _shuffled_classes(n_samples, 2, generator)
    arc = _on_circle(generator.uniform(0, np.pi, n_samples))
    return generator.normal(np.where(y[:, None], [1, 0.5] - arc, arc), noise), y


def make_spirals(
    n_samples: int = 300,
    n_classes: int = 2,
    turns: float = 1.5,
    noise: float = 0.03,
    seed: Any = 42,
) -> tuple[Array, Array]:
    """`X, y`: an arm for each class, winding `turns` times from the middle out to radius 1."""
    check_number("turns", turns)
    generator = checked_generator(seed, noise, n_samples=n_samples, n_classes=n_classes)
    y = _shuffled_classes(n_samples, n_classes, generator)
    radius = np.sqrt(generator.uniform(0.01, 1, n_samples))  # The root spaces the points evenly.
    arms = radius[:, None] * _on_circle(2 * np.pi * (turns * radius + y / n_classes))
    return generator.normal(arms, noise), y


def checked_generator(seed: Any, noise: float = 0, **counts: int) -> np.random.Generator:
    """The random generator of a data set, once its settings are known to make sense."""
    check_number("noise", noise, at_least=0)
    for name, count in counts.items():
        check_number(name, count, at_least=1, whole=True)
    return random_generator(seed)


def _shuffled_classes(n_samples: int, n_classes: int, generator: np.random.Generator) -> Array:
    return generator.permutation(np.arange(n_samples) % n_classes)


def _on_circle(angle: Array) -> Array:
    return np.column_stack([np.cos(angle), np.sin(angle)])


def _far_apart(count: int, n_features: int, generator: np.random.Generator) -> Array:
    centers, reach = np.empty((0, n_features)), 10.0
    while len(centers) < count:
        candidate = generator.uniform(-reach, reach, n_features)
        if (np.linalg.norm(centers - candidate, axis=1) >= 6).all():
            centers = np.vstack([centers, candidate])
        else:
            reach += 0.2  # The box grows until all fit.
    return centers
