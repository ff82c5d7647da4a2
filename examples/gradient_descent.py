"""The textbook's plain descent falls ill in three ways, and `diagnose` names each."""

import warnings

from sklearn import linear_model

from clearwood import LinearRegressionGD, datasets, debug
from clearwood.errors import ConvergenceWarning, DivergenceError

warnings.simplefilter("ignore", ConvergenceWarning)
X, y, _ = datasets.make_linear_regression(n_samples=300, seed=0)

for illness, rate, columns in [
    ("learning_rate_too_small", 1e-5, X),
    ("learning_rate_too_large", 5, X),
    ("unscaled_features", 0.1, X * [1, 1, 5000]),
]:
    model = LinearRegressionGD(learning_rate=rate, max_iter=200, standardize=False)
    try:
        model.fit(columns, y)
    except DivergenceError as error:
        print(error)
    finding = debug.diagnose(model, columns, y)[0]
    print(finding, end="\n\n")
    assert finding.kind == illness

    model.set_params(**finding.settings)
    assert debug.compare(model, linear_model.LinearRegression(), columns, y).passed
