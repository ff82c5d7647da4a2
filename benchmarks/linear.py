"""k-means, linear and logistic regression beside scikit-learn, to the same loss."""

import warnings

import numpy as np
from sklearn import cluster, linear_model
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from benchmarks.measure import THREADS, race, report, times
from clearwood import KMeans, LinearRegression, LogisticRegression, datasets, metrics

N_ROWS = 500_000


def compare(work, ours, peers, X, y, loss, at_least=None):
    """Report how many times faster than the fastest peer ours fits, and every model's loss."""
    models = {"ours": ours, **peers}
    best, _ = race({name: lambda model=model: model.fit(X, y) for name, model in models.items()})
    reached = [loss(model) for model in models.values()]
    assert reached[0] <= min(reached) * (1 + 1e-8), f"{work}: ours stopped short, at {reached}"
    losses = ", ".join(f"{each:.10g}" for each in reached)
    ratio = min(best[name] for name in peers) / best["ours"]
    report(
        f"{work}, times faster", ratio, at_least=at_least, detail=f"{times(best)}; loss {losses}"
    )


def k_means(n_features, at_least):
    X, _, _ = datasets.make_blobs(N_ROWS, n_features, centers=32, noise=4, seed=0)
    # Both run the same iterations from the same start.
    settings = {"init": X[:32], "n_init": 1, "max_iter": 20, "tol": 0}
    ours, peer = KMeans(32, n_jobs=THREADS, **settings), cluster.KMeans(32, **settings)
    work = f"k-means, 500k x {n_features}, k = 32"
    compare(work, ours, {"scikit-learn": peer}, X, None, lambda model: model.inertia_, at_least)


def least_squares():
    X, y, _ = datasets.make_linear_regression(N_ROWS, 50, noise=1, seed=0)
    peers = {
        "LinearRegression": linear_model.LinearRegression(),
        "Ridge(alpha=0)": linear_model.Ridge(alpha=0, solver="cholesky"),
    }

    def loss(model):
        return metrics.mean_squared_error(y, model.predict(X))

    compare("Linear regression, 500k x 50", LinearRegression(n_jobs=THREADS), peers, X, y, loss, 1)


def logistic(work, X, y, solvers=("lbfgs", "newton-cholesky")):
    """Both at their defaults, where ours has the tighter tolerance."""
    peers = {solver: linear_model.LogisticRegression(solver=solver) for solver in solvers}

    def loss(model):
        penalty = np.sum(model.coef_**2) / (2 * len(y))
        return metrics.log_loss(y, model.predict_proba(X)) + penalty

    compare(work, LogisticRegression(n_jobs=THREADS), peers, X, y, loss, at_least=1)


def generated(n_classes):
    return make_classification(
        N_ROWS, 50, n_informative=25, n_redundant=0, n_classes=n_classes, flip_y=0.2, random_state=0
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The centres were still moving")
    with threadpool_limits(THREADS):
        k_means(16, at_least=2)
        k_means(128, at_least=1)
        least_squares()
        logistic("Logistic regression, 500k x 50", *generated(2))
        round_classes = datasets.make_binary_classification(N_ROWS, 50, sep=0.2, seed=0)
        logistic("The same, on uncorrelated standard columns", *round_classes)
        logistic("Softmax regression, 500k x 50, 5 classes", *generated(5), solvers=["lbfgs"])
