from itertools import pairwise

import numpy as np
import pytest

from clearwood import DecisionTreeClassifier, DecisionTreeRegressor, datasets
from clearwood.base import clone
from clearwood.metrics.registry import metric_for
from clearwood.table.frames import as_table
from clearwood.workflow.checks.roles import Roles
from clearwood.workflow.preparing import prepare
from clearwood.workflow.tree_size import SHRINKAGES, _round_between, fit_sized


def losses(estimator, sample):
    """Each row's loss, from a new fit on the other folds."""
    truth, found = sample.y.to_numpy(), np.empty(len(sample))
    for train, test in sample.folds():
        tree, X = clone(estimator).fit(sample.X.take(train), truth[train]), sample.X.take(test)
        if sample.classifies:
            found[test] = -np.log(tree.predict_proba(X)[truth[test, None] == tree.classes_])
        else:
            found[test] = np.abs(tree.predict(X) - truth[test])
    return found


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("estimator", "target", "metric"),
    [
        (DecisionTreeClassifier(shrinkage=10), "churn", "log_loss"),
        (DecisionTreeRegressor(max_depth=4, shrinkage=3), "monthly_charge", "mae"),
    ],
)
def test_pruning_each_fold_once_chooses_what_a_refit_for_each_size_would(
    estimator, target, metric, seed
):
    options = {"drop": (), "keep": (), "positive": None, "seed": seed}
    table = as_table(datasets.make_customers(200, seed))
    sample = prepare(table, target, None, Roles(), **options).sample
    path = estimator.cost_complexity_pruning_path(sample.X, sample.y)
    cuts = np.unique(path.ccp_alphas.round(12))[1:]
    alphas = np.array(
        [_round_between(*pair) for pair in pairwise([cuts[0] / 4, *cuts, cuts[-1] * 4])]
    )
    errors = np.array([losses(clone(estimator, ccp_alpha=alpha), sample) for alpha in alphas])
    lags = errors - errors[errors.mean(axis=1).argmin()]
    good = lags.mean(axis=1) <= lags.std(axis=1, ddof=1) / np.sqrt(200)
    expected = clone(estimator, ccp_alpha=alphas[good][-1]).fit(sample.X, sample.y)

    metric, given = metric_for(metric, sample.task), {"max_depth", "shrinkage"}
    model, _ = fit_sized(estimator, sample, given, metric, lambda _: None)
    assert model.get_n_leaves() == expected.get_n_leaves()
    assert np.array_equal(model.predict(sample.X), expected.predict(sample.X))

    model, _ = fit_sized(estimator, sample, {"max_depth"}, metric, lambda _: None)
    rivals = [losses(clone(model, shrinkage=each), sample).mean() for each in SHRINKAGES]
    assert model.get_n_leaves() == 1 or losses(model, sample).mean() <= min(rivals)
