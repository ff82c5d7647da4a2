import numpy as np
import pytest

from clearwood import DecisionTreeClassifier, DecisionTreeRegressor, datasets
from clearwood.base import clone
from clearwood.table.frames import as_table
from clearwood.workflow.sample import Sample
from clearwood.workflow.tree_size import fit_sized


@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize(
    ("estimator", "target"),
    [(DecisionTreeClassifier(), "churn"), (DecisionTreeRegressor(max_depth=4), "monthly_charge")],
)
def test_pruning_each_fold_once_chooses_what_a_refit_for_each_size_would(estimator, target, seed):
    X, y = as_table(datasets.make_customers(200, seed)).split(target)
    sample, truth = Sample(X, y, np.arange(200), estimator.task, seed), y.to_numpy()
    cuts = np.unique(estimator.cost_complexity_pruning_path(X, y).ccp_alphas.round(12))[1:]
    alphas = np.sqrt(np.append(cuts[0] / 4, cuts) * np.append(cuts, cuts[-1] * 4))
    errors = np.empty((len(alphas), 200))
    for train, test in sample.folds():
        for row, alpha in zip(errors, alphas, strict=True):
            tree = clone(estimator, ccp_alpha=alpha).fit(X.take(train), truth[train])
            predicted = tree.predict(X.take(test))
            is_class = target == "churn"
            row[test] = predicted != truth[test] if is_class else (predicted - truth[test]) ** 2
    best = errors[errors.mean(axis=1).argmin()]
    good = errors.mean(axis=1) <= best.mean() + best.std() / np.sqrt(200)
    expected = clone(estimator, ccp_alpha=alphas[good][-1]).fit(X, y)

    model, _ = fit_sized(estimator, sample, False, lambda _: None)
    assert model.get_n_leaves() == expected.get_n_leaves()
    assert np.array_equal(model.predict(X), expected.predict(X))
