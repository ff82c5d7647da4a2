"""A forest of many classes, which keeps its shares sparse, against the same forest kept dense."""

import pickle

import numpy as np
import pytest
from tree_oracle import CATEGORICAL, mixed_table

from clearwood import RandomForestClassifier, explain, export, load, save
from clearwood.models import forests
from clearwood.tree.restore import restore_tree
from clearwood.tree.shares import SparseShares

X, Y = mixed_table(200)
LABELS = Y.argsort().argsort() // 5
pytestmark = pytest.mark.filterwarnings("ignore::clearwood.errors.DataWarning")


def both(y=LABELS, weight=None, **settings):
    settings = {"n_estimators": 3, "random_state": 0, **CATEGORICAL} | settings
    sparse = RandomForestClassifier(**settings).fit(X, y, weight)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(forests, "MOST_DENSE", 1000)
        dense = RandomForestClassifier(**settings).fit(X, y, weight)
    assert isinstance(sparse.tree_.value, SparseShares) and type(dense.tree_.value) is np.ndarray
    return sparse, dense


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_samples_leaf": 7, "weight": np.linspace(0.1, 3, len(X))},
        {"y": np.column_stack([LABELS % 3, LABELS])},
        {"n_estimators": 1, "min_samples_split": 1000},
    ],
    ids=["whole", "mixed leaves", "two outputs", "one leaf"],
)
def test_the_answers_are_the_very_same_also_after_saving(settings, tmp_path):
    sparse, dense = both(oob_score=True, **settings)
    np.testing.assert_array_equal(sparse.oob_values_, dense.oob_values_)
    save(sparse, tmp_path / "forest.cw")
    for model in sparse, load(tmp_path / "forest.cw"), pickle.loads(pickle.dumps(sparse)):
        assert np.allclose(model.tree_.value, dense.tree_.value, rtol=0, atol=1e-12)
        assert (model.form().scores(model.encode(X)) == dense.form().scores(dense.encode(X))).all()


def test_it_is_explained_shown_and_exported_alike():
    sparse, dense = both(min_samples_leaf=3)
    ours, theirs = (explain.contributions(model, X[:5]) for model in (sparse, dense))
    assert (ours.values == theirs.values).all()
    assert np.allclose(ours.raw_prediction, dense.predict_proba(X[:5]))
    assert export.to_text(sparse.estimators_[1]) == export.to_text(dense.estimators_[1])
    assert export.to_sql(sparse, probabilities=True) == export.to_sql(dense, probabilities=True)
    assert export.to_onnx(sparse) == export.to_onnx(dense)


@pytest.mark.parametrize(
    ("key", "value"),
    [("spans", -1), ("spans", 10**6), ("classes", -1), ("classes", 40), ("shares", np.nan)],
)
def test_damaged_shares_are_refused(key, value):
    model = both()[0]
    state = model.tree_.state()
    state["value"][key].flat[-1] = value
    with pytest.raises(ValueError, match="its trees"):
        restore_tree(state, model.schema_, 40)
