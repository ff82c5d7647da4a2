import numpy as np
import pandas as pd
import pytest
from distributed import Client

from clearwood.workflow.distributed.scheduler import local_cluster


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback, which all tests share."""
    with local_cluster(n_workers=2, threads_per_worker=2) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def client(cluster):
    with Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def on_cluster(client):
    with client.as_current():
        yield client


@pytest.fixture(scope="session")
def table():
    """Columns of every kind, with gaps, then four targets and a weight."""
    generator, n_rows = np.random.default_rng(0), 3000
    frame = pd.DataFrame(
        {
            "income": generator.lognormal(size=n_rows),
            "age": generator.integers(18, 80, n_rows).astype(float),
            "plan": generator.choice(["basic", "plus", "pro"], n_rows),
            "town": [f"town {code}" for code in generator.zipf(1.5, n_rows) % 40],
            "member": generator.random(n_rows) < 0.3,
            "joined": pd.Timestamp("2020")
            + pd.to_timedelta(generator.integers(0, 200, n_rows), "D"),
        }
    )
    signal = (
        np.log(frame.income)
        + (frame.age > 50) * frame.member * 2
        + (frame.plan == "pro")
        + frame.town.str.endswith("2")
    )
    frame.loc[generator.random(n_rows) < 0.1, "age"] = np.nan
    frame.loc[generator.random(n_rows) < 0.05, "plan"] = None
    amount = signal + generator.normal(size=n_rows)
    return frame.assign(
        amount=amount,
        churn=np.where(amount > 1.5, "yes", "no"),
        tier=np.digitize(amount, [0, 1.5]),
        visits=generator.poisson(np.exp(signal / 3)),
        weight=generator.choice([0, 0.5, 1, 3], n_rows),
    )
