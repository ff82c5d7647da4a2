"""Small tables with names, categories and gaps, as polars frames."""

from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np

from clearwood.datasets.generated import checked_generator

if TYPE_CHECKING:
    import polars as pl


def load_app_users() -> "pl.DataFrame":
    """14 users of an app, in Chinese. The target is the last column, 活跃 (active).

    The counts are those of the weather table in Quinlan (1986), "Induction of Decision Trees".
    """
    import polars as pl

    return pl.read_csv(files(__package__).joinpath("app_users.csv").read_bytes())


def make_customers(n_samples: int = 2000, seed: Any = 42) -> "pl.DataFrame":
    """Customers of a subscription. The target, `churn`, is "yes" for those who left:

    - on a monthly contract, those with a charge above 70 or with fewer than 6 months behind them;
    - on a longer contract, those who called support 4 times or more.

    Then 5% of the answers are flipped, so no model can expect an accuracy above 0.95. `age`,
    `region` and `payment` play no part. `age` and `payment` have gaps.
    """
    import polars as pl

    generator = checked_generator(seed, n_samples=n_samples)
    contract = generator.choice(["monthly", "one year", "two years"], n_samples, p=[0.5, 0.3, 0.2])
    months = np.ceil(generator.exponential(24, n_samples)).astype(np.int64)
    charge = generator.uniform(20, 110, n_samples).round(2)
    calls = generator.poisson(2, n_samples)
    left = np.where(contract == "monthly", (charge > 70) | (months < 6), calls >= 4)
    left ^= generator.random(n_samples) < 0.05

    def with_gaps(values: Any, share: float) -> "pl.Series":
        return pl.Series(values).set(pl.Series(generator.random(n_samples) < share), None)

    return pl.DataFrame(
        {
            "age": with_gaps(generator.integers(18, 80, n_samples), 0.08),
            "region": generator.choice(["north", "east", "south", "west"], n_samples),
            "contract": contract,
            "payment": with_gaps(generator.choice(["card", "transfer", "cash"], n_samples), 0.04),
            "months": months,
            "monthly_charge": charge,
            "support_calls": calls,
            "churn": np.where(left, "yes", "no"),
        }
    )
