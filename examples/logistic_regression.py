"""A sigmoid for two classes and a softmax for more. Both solvers reach the same optimum."""

import numpy as np
from sklearn import linear_model

from clearwood import LogisticRegression, datasets, metrics

for n_classes in (2, 4):
    X, y, _ = datasets.make_blobs(n_samples=600, centers=n_classes, noise=3, seed=0)
    reference = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    for solver in ("lbfgs", "gd"):
        model = LogisticRegression(solver=solver).fit(X, y)
        figures = metrics.evaluate(y, model.predict(X))
        print(f"{n_classes} classes, {solver}: F1 {figures['f1']:.3f}, {model.n_iter_} iterations")
        assert np.allclose(model.coef_, reference.coef_, atol=1e-3)
