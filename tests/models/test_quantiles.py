import numpy as np
import pytest

import clearwood
from clearwood import RandomForestRegressor
from clearwood.errors import ClearwoodError, ModelFileError, ParameterError

LEVELS = [0, 0.1, 0.25, 0.5, 0.9, 1]


def fan(n_rows, seed):
    """The target and its spread grow with the first column."""
    generator = np.random.default_rng(seed)
    X = generator.random((n_rows, 3))
    return X, 9 * X[:, 0] + (0.3 + X[:, 0]) * generator.normal(size=n_rows)


@pytest.mark.parametrize("settings", [{}, {"min_samples_leaf": 7}, {"ccp_alpha": 0.01}])
def test_quantiles_are_those_of_meinshausens_weights(settings):
    (X, y), new = fan(200, 0), fan(30, 1)[0]
    weight = np.random.default_rng(2).choice([0, 0.5, 1, 3], 200)
    model = RandomForestRegressor(
        n_estimators=7, bootstrap=False, max_features=1, random_state=0, **settings
    ).fit(X, y, weight)
    for leaves, found in zip(model.apply(new), model.predict_quantiles(new, LEVELS), strict=True):
        in_leaf = (model.apply(X) == leaves) * weight[:, None]
        shares = (in_leaf / in_leaf.sum(axis=0)).mean(axis=1)
        below = [(target, shares[y <= target].sum()) for target in np.sort(y[shares > 0])]
        expected = [next(t for t, share in below if share >= level - 1e-9) for level in LEVELS]
        assert found.tolist() == expected


def test_a_sample_of_each_large_leaf_stands_for_all_its_targets(monkeypatch):
    (X, y), (new, truth) = fan(12_000, 0), fan(4000, 1)
    model = RandomForestRegressor(n_estimators=25, min_samples_leaf=100, random_state=0).fit(X, y)
    assert len(model.leaf_targets_.kept.rows) <= 25 * 2048
    low, high = model.predict_quantiles(new, [0.05, 0.95]).T
    assert ((low <= truth) & (truth <= high)).mean() == pytest.approx(0.9, abs=0.02)
    monkeypatch.setattr("clearwood.models.quantiles._ROWS_PER_TREE", len(X))
    around = model.fit(X, y).predict_quantiles(new[:200], [0.03, 0.07])
    assert ((around[:, 0] <= low[:200]) & (low[:200] <= around[:, 1])).mean() > 0.95


def test_a_fully_grown_forest_keeps_no_targets_and_any_number_of_threads_agree():
    X, y = fan(300, 0)
    one, two = (RandomForestRegressor(n_estimators=9, n_jobs=n, random_state=0) for n in (1, 2))
    assert (
        one.fit(X, y).predict_quantiles(X, 0.5) == two.fit(X, y).predict_quantiles(X, 0.5)
    ).all()
    assert len(one.leaf_targets_.y) == 0
    each = [tree.predict(X) for tree in one.estimators_]
    assert (one.predict_quantiles(X, 0.5) == np.median(each, axis=0)).all()


def test_quantiles_of_several_outputs_survive_a_file(tmp_path):
    X, y = fan(100, 0)
    model = RandomForestRegressor(n_estimators=3, max_depth=2).fit(X, np.c_[y, 2 * y])
    found = model.predict_quantiles(X, [0.9, 0.2])
    assert found.shape == (100, 2, 2)
    assert (found[:, 1] == 2 * found[:, 0]).all()
    assert model.predict_quantiles(X[:0], [0.5]).shape == (0, 2, 1)
    clearwood.save(model, tmp_path / "model.cw")
    assert (clearwood.load(tmp_path / "model.cw").predict_quantiles(X, [0.9, 0.2]) == found).all()

    model.leaf_targets_.kept.rows[0] = 1000
    clearwood.save(model, tmp_path / "damaged.cw")
    with pytest.raises(ModelFileError, match="targets of its leaves"):
        clearwood.load(tmp_path / "damaged.cw")
    del model.leaf_targets_
    clearwood.save(model, tmp_path / "old.cw")
    with pytest.raises(ClearwoodError, match="saved in format 1"):
        clearwood.load(tmp_path / "old.cw").predict_quantiles(X, 0.5)


@pytest.mark.parametrize("levels", [90, [0.5, -0.1], [], "half", [np.nan], None])
def test_a_level_must_lie_between_0_and_1(levels):
    with pytest.raises(ParameterError, match="A quantile must be a number"):
        RandomForestRegressor(n_estimators=1).fit([[0], [1]], [0, 1]).predict_quantiles(
            [[0]], levels
        )
