"""Three reasons for each of 100k rows, beside LightGBM's contributions on a model of that size."""

import lightgbm
from sklearn.datasets import make_classification

from benchmarks.measure import THREADS, race, report, times
from clearwood import GradientBoostingClassifier, explain

N_TRAINED, N_EXPLAINED = 10_000, 100_000

if __name__ == "__main__":
    X, y = make_classification(
        N_TRAINED + N_EXPLAINED, 28, n_informative=14, n_redundant=0, flip_y=0.2, random_state=0
    )
    training, new = (X[:N_TRAINED], y[:N_TRAINED]), X[N_TRAINED:]
    ours = GradientBoostingClassifier(n_jobs=THREADS, random_state=0).fit(*training)
    size = {"n_estimators": ours.n_estimators_, "num_leaves": ours.settings_["max_leaf_nodes"]}
    rate = ours.settings_["learning_rate"]
    light = lightgbm.LGBMClassifier(**size, learning_rate=rate, n_jobs=THREADS, verbose=-1)
    light.fit(*training)
    explain.reasons(ours, new[:300])  # A turn takes too long to spend one on warming up.
    best, _ = race(
        {
            "ours": lambda: explain.reasons(ours, new, n=3),
            "LightGBM": lambda: light.booster_.predict(new, pred_contrib=True, num_threads=THREADS),
        },
        repeats=1,
    )
    detail = f"{times(best)}; {size['n_estimators']} trees of {size['num_leaves']} leaves"
    ratio = best["LightGBM"] / best["ours"]
    report("Reasons for 100k rows, beside pred_contrib", ratio, at_least=1, detail=detail)
