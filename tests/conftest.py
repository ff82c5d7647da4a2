import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def require():
    """require(found, what): skip the test without `what`, but fail in CI, which has everything."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

    return check


@pytest.fixture(scope="session")
def data(require):
    """The folder of real data sets, which lies beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    require(folder.is_dir(), "the data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def tables(data):
    return data / "tables"
