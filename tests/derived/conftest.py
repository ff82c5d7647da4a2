import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def orders():
    """1,600 rows whose price follows from a size, the weekend, a shop and the word 'refund'."""
    generator, n = np.random.default_rng(0), 1600
    day = generator.integers(19_000, 19_800, n)
    shop, size = generator.integers(100, size=n), generator.normal(size=n)
    words = generator.choice([f"word{number}" for number in range(60)], (n, 8)).astype(object)
    refund = generator.random(n) < 0.3
    words[refund, 3] = "Refund!"
    X = pl.DataFrame(
        {
            "size": size,
            "date": day.astype("datetime64[D]"),
            "shop": [f"shop {number}" for number in shop],
            "review": [" ".join(row) for row in words],
        }
    )
    price = size + 2 * ((day + 3) % 7 >= 5) + generator.normal(size=100)[shop] - 3 * refund
    return X, price + generator.normal(0, 0.3, n)
