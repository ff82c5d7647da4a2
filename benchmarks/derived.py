"""Derived columns: what they gain on the suite's test files, and what they cost.

`python -m benchmarks.derived [scores] [speed] [pairs]` runs some of the parts, or all.
"""

import json
import os
import subprocess
import sys
import time
import timeit
from typing import Any

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.measure import race, report, times
from benchmarks.suite import Entry, entries
from clearwood import (
    DecisionTreeClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    LogisticRegression,
)

ROWS, WORDS_PER_TEXT, VOCABULARY = 1_000_000, 20, 30_000

SCORE_TARGETS = {
    ("bikes", "boosting"): 0.86,
    ("bikes", "tree"): 0.65,
    ("ridership", "boosting"): 0.92,
    ("ridership", "tree"): 0.8,
    ("food_reviews", "linear"): 0.8,
    ("food_reviews", "boosting"): 0.8,
    ("bank_queries", "linear"): 0.89,
}
LOSS_TARGETS = {"artworks": 0.85, "lectures": 0.98}


def fit_from_command_line(entry: Entry, model: str) -> tuple[dict[str, Any], float, float]:
    """What `clearwood fit --json` prints, its seconds, and its peak memory in GB (on Linux)."""
    command = ["clearwood", "fit", entry.path("train"), "--test", entry.path("test"), "--json"]
    command += ["--target", entry.target, "--task", entry.task, "--model", model]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    return result, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def scores() -> None:
    suite = {entry.name: entry for entry in entries()}
    for (name, model), target in SCORE_TARGETS.items():
        result, seconds, memory = fit_from_command_line(suite[name], model)
        work, cost = f"{name}, {model}: {result['metric']}", f"{seconds:.0f} s, {memory:.2f} GB"
        report(work, result["score"], at_least=target, detail=cost)
    for entry in entries("general"):
        result, _, _ = fit_from_command_line(entry, "boosting")
        loss = result["scores"]["rmse" if entry.task == "regression" else "log_loss"]
        work, target = f"{entry.name}, boosting: loss / peers.csv's", LOSS_TARGETS.get(entry.name)
        report(work, loss / entry.peers["clearwood"], at_most=target or 1.01)


def reviews(n_rows: int) -> tuple[pl.DataFrame, np.ndarray]:
    """A date, and a text whose words follow Zipf's law. The class depends on both, with noise."""
    generator = np.random.default_rng(0)
    letters = generator.choice(list("abcdefghijklmnopqrstuvwxyz"), (VOCABULARY, 9))
    lengths = generator.integers(3, 10, VOCABULARY)
    words = pl.Series(["".join(row[:n]) for row, n in zip(letters, lengths, strict=True)])
    frequency = 1 / np.arange(1, VOCABULARY + 1)
    drawn = generator.choice(VOCABULARY, (WORDS_PER_TEXT, n_rows), p=frequency / frequency.sum())
    text = pl.select(pl.concat_str([pl.lit(words.gather(each)) for each in drawn], separator=" "))
    seconds = generator.integers(1_600_000_000, 1_700_000_000, n_rows)
    log_odds = generator.normal(0, 0.4, VOCABULARY)[drawn].sum(axis=0) + (seconds // 86_400 % 7 < 2)
    X = pl.DataFrame({"date": (1000 * seconds).astype("datetime64[ms]"), "text": text.to_series()})
    return X, log_odds + generator.logistic(size=n_rows) > np.median(log_odds)


def speed() -> None:
    """All that a fit does before its first tree, beside the peer's default: single words."""
    X, y = reviews(ROWS)
    texts = X["text"].to_list()
    booster, tree = GradientBoostingClassifier(derive=True), DecisionTreeClassifier(derive=True)
    for model in (booster, tree):
        model.learn_columns(X[:2000], y[:2000])
    best, _ = race(
        {
            "text score": lambda: booster.learn_columns(X, y) and None,
            "tree's words": lambda: tree.learn_columns(X, y) and None,
            "new rows": lambda: booster.encode(X).shape,
            "TfidfVectorizer": lambda: TfidfVectorizer().fit_transform(texts).shape,
        },
        repeats=2,
    )
    peer = best.pop("TfidfVectorizer")
    for name, seconds in best.items():
        detail = times({name: seconds, "peer": peer})
        report(
            f"A million rows, {name}: time / TfidfVectorizer's",
            seconds / peer,
            at_most=1,
            detail=detail,
        )

    X, y, row = X[:30_000], y[:30_000], X[-1:]
    for model in (tree, LogisticRegression(derive=True), GradientBoostingRegressor(derive=True)):
        model.fit(X, y).predict(row)
        seconds = np.median(
            timeit.repeat(lambda model=model: model.predict(row), number=1, repeat=200)
        )
        report(f"One row, {model.name}: ms", 1000 * seconds, at_most=5)


def pairs() -> None:
    """The peer's time when it too counts pairs of words."""
    texts = reviews(ROWS)[0]["text"].to_list()
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    best, _ = race({"peer": lambda: vectorizer.fit_transform(texts).shape}, repeats=1)
    report("A million rows, TfidfVectorizer with pairs: seconds", best["peer"])


if __name__ == "__main__":
    for part in sys.argv[1:] or ("scores", "speed", "pairs"):
        {"scores": scores, "speed": speed, "pairs": pairs}[part]()
