"""The tables that the tree benchmarks run on, in the form that each library reads fastest."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measure import DATA

TARGETS = {
    "adult": "income",
    "breast_cancer": "diagnosis",
    "california_housing": "median_house_value",
    "digits": "digit",
    "higgs": "label",
    "letter_recognition": "letter",
    "nyc_flights_2013": "arr_delay",
    "titanic": "Survived",
}


class Task(NamedTuple):
    """X and X_test are arrays, or pandas frames where there are categories."""

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray

    def as_codes(self) -> "Task":
        """With ordinal codes, for a peer that has no categories."""
        return self._replace(X=_codes(self.X), X_test=_codes(self.X_test))


def _codes(X: Any) -> np.ndarray:
    if isinstance(X, np.ndarray):
        return X
    codes = {name: X[name].cat.codes for name in X.select_dtypes("category")}
    return np.ascontiguousarray(X.assign(**codes), dtype=np.float64)


def generated(n_rows: int, n_test: int = 100_000) -> Task:
    from sklearn.datasets import make_classification

    X, y = make_classification(
        n_rows + n_test, 28, n_informative=14, n_redundant=0, flip_y=0.2, random_state=0
    )
    X = np.ascontiguousarray(X)
    return Task(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


def real(name: str, seed: int = 0) -> Task:
    """A table with its official test rows or, where it has none, a random quarter."""
    parts = [pd.read_csv(path) for path in sorted(DATA.glob(f"tables/{name}*"), reverse=True)]
    frame = pd.concat(parts, ignore_index=True).dropna(subset=TARGETS[name])
    y = frame.pop(TARGETS[name]).to_numpy()
    if name == "nyc_flights_2013":
        frame, y = frame.drop(columns=["arr_time", "air_time", "dep_time", "dep_delay"]), y > 15
    if name == "titanic":
        frame = frame.drop(columns=["PassengerId", "Name", "Ticket"])
    y = y.astype(float) if name == "california_housing" else np.unique(y, return_inverse=True)[1]
    if text := [column for column in frame if not pd.api.types.is_numeric_dtype(frame[column])]:
        X = frame.astype(dict.fromkeys(text, "category")).iloc
    else:
        X = np.ascontiguousarray(frame, dtype=np.float64)

    if len(parts) == 2 or name == "letter_recognition":
        train, test = np.split(np.arange(len(y)), [len(parts[0]) if len(parts) == 2 else 16_000])
    else:
        test, train = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 4])
    return Task(X[train], y[train], X[test], y[test])
