"""The tree that `train` gives by default, beside the one in the suite's peers.csv."""

import clearwood
from benchmarks.measure import DATA, THREADS, report
from benchmarks.suite import APART, entries, geometric_mean

SETTINGS = {"n_jobs": THREADS}

if __name__ == "__main__":
    ratios, leaves = [], []
    for entry in entries("general"):
        if entry.name == APART:
            continue
        # With a test file, the model is fitted once. Those rows choose nothing.
        files = {"table": entry.path("train"), "test": entry.path("test")}
        model = clearwood.train(
            **files, target=entry.target, task=entry.task, settings=SETTINGS
        ).model
        loss, earlier = entry.loss(model, *entry.read("test")), entry.peers["tree"]
        assert earlier is not None
        ratios.append(loss / earlier)
        leaves.append(model.get_n_leaves())
        detail = f"{loss:.5g}, {leaves[-1]} leaves, shrinkage {model.shrinkage}"
        report(f"{entry.name}: test loss, share of the earlier tree's", ratios[-1], detail=detail)
    report("Default tree: test loss, geometric mean", geometric_mean(ratios), at_most=0.96)
    report("Default tree: most leaves", max(leaves), at_most=60)

    train, test = (DATA / "tables" / f"adult_{part}.csv.gz" for part in ("train", "test"))
    result = clearwood.train(train, "income", test=test, settings=SETTINGS)
    detail = f"{result.model.get_n_leaves()} leaves"
    report(
        "Default tree: accuracy on Adult's test file", result.score, at_least=0.855, detail=detail
    )
