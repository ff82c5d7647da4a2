"""Boosting adds small trees, each of which steps down the loss that the others left."""

import numpy as np
from sklearn import ensemble

from clearwood import GradientBoostingClassifier, datasets, metrics
from clearwood.model_selection import train_test_split

X, y = datasets.make_moons(n_samples=3000, noise=0.3, seed=0)
X_train, X_test, y_train, y_test = train_test_split(X, y)

settings = {"learning_rate": 0.1, "max_leaf_nodes": 8, "min_samples_leaf": 20, "max_features": 1.0}
models = {
    "Newton steps": GradientBoostingClassifier(n_estimators=60, **settings),
    "gradient steps": GradientBoostingClassifier(n_estimators=60, method="gradient", **settings),
    "scikit-learn": ensemble.HistGradientBoostingClassifier(max_iter=60, **settings),
}
loss = {}
for name, model in models.items():
    loss[name] = metrics.log_loss(y_test, model.fit(X_train, y_train).predict_proba(X_test))
    print(f"{name}: log-loss {loss[name]:.4f} after {model.n_iter_} rounds")

assert abs(loss["Newton steps"] - loss["scikit-learn"]) < 0.005
assert max(loss.values()) < loss["scikit-learn"] + 0.02
assert (np.diff(models["Newton steps"].loss_history_) < 0).all()
