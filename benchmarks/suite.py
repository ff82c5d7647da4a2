"""The suite of real tables, with the peers' test losses on them."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import log_loss, root_mean_squared_error

import clearwood
from benchmarks.measure import DATA

FOLDER = DATA / "suite"
APART = "leaves"  # A single row decides its loss, so it stays out of the summaries.


class Entry(NamedTuple):
    """use: "general", "text", "time: COLUMN" or "groups: COLUMN". peers: test losses by name."""

    name: str
    target: str
    task: str
    use: str
    peers: dict[str, float | None]

    def path(self, part: str) -> str:
        """The file of the "train" or "test" part."""
        return str(FOLDER / f"{self.name}_{part}.csv.gz")

    def read(self, part: str) -> tuple[Any, Any]:
        """X and y of one part."""
        table = clearwood.read_table(self.path(part))
        y = table[self.target]
        return table.drop(self.target), y.cast(pl.Float64) if self.task == "regression" else y

    def loss(self, model: Any, X: Any, y: Any) -> float:
        """Log-loss or RMSE, measured as the peers' were."""
        if self.task == "regression":
            return float(root_mean_squared_error(y.to_numpy(), model.predict(X)))
        return float(log_loss(y.to_numpy(), model.predict_proba(X), labels=model.classes_))


def entries(use: str = "") -> list[Entry]:
    """The tables whose use starts with `use`."""
    peers = {row.pop("table"): row for row in pl.read_csv(FOLDER / "peers.csv").to_dicts()}
    return [
        Entry(row["name"], row["target"], row["task"], row["use"], peers.get(row["name"], {}))
        for row in pl.read_csv(FOLDER / "suite.csv").to_dicts()
        if row["use"].startswith(use)
    ]


def geometric_mean(ratios: list[float]) -> float:
    return float(np.exp(np.mean(np.log(ratios))))
