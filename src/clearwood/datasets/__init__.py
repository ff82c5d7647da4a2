"""Data with known answers."""

from clearwood.datasets.generated import (
    make_binary_classification,
    make_blobs,
    make_linear_regression,
    make_moons,
    make_spirals,
)
from clearwood.datasets.mnist import fetch_mnist
from clearwood.datasets.tables import load_app_users, make_customers

__all__ = [
    "fetch_mnist",
    "load_app_users",
    "make_binary_classification",
    "make_blobs",
    "make_customers",
    "make_linear_regression",
    "make_moons",
    "make_spirals",
]
