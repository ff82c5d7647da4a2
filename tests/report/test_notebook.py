import inspect
import json
import re
from html import escape

import numpy as np
import polars as pl
import pytest

import clearwood
from clearwood.tree.display.picture import NOTEBOOK_NODES

NAME = "<b>$size$ & 重量"
SETTINGS = {"n_estimators": 3, "max_iter": 3, "n_clusters": 2, "min_samples_leaf": 2}


def nodes_of(model):
    return json.loads(re.search(r'/json">(.*?)</script>', model._repr_html_())[1])["nodes"]


@pytest.mark.filterwarnings("ignore::clearwood.errors.ConvergenceWarning")
@pytest.mark.parametrize(
    "name", [name for name in clearwood.__all__ if re.search("Classifier|Regress|KMeans", name)]
)
def test_every_fitted_model_shows_its_columns_as_text(name):
    kind = getattr(clearwood, name)
    wraps = "model" in inspect.signature(kind).parameters
    inner = clearwood.LinearRegression if "Regress" in name else clearwood.LogisticRegression
    model = kind(inner()) if wraps else kind()
    model.set_params(**{key: SETTINGS[key] for key in SETTINGS.keys() & model.get_params().keys()})
    assert model._repr_html_() is None
    x = np.arange(120.0)
    html = model.fit(pl.DataFrame({NAME: x}), 1 + x // (60 if wraps else 40))._repr_html_()
    assert ("Additive model" if "Additive" in name else name) in html
    assert escape(NAME) in html and NAME not in html


def test_a_linear_model_shows_its_coefficients():
    model = clearwood.LinearRegression().fit(pl.DataFrame({"x": [1, 2, 3]}), [53, 56, 59])
    assert re.findall("<td>(.*?)</td>", model._repr_html_()) == ["(intercept)", "50", "x", "3"]


def test_a_large_tree_is_cut_to_its_fullest_nodes():
    generator = np.random.default_rng(0)
    model = clearwood.DecisionTreeRegressor().fit(*generator.normal(size=(2, 5000, 1)))
    drawn = {number: parent for number, parent, *_ in nodes_of(model)}
    assert NOTEBOOK_NODES - 2 <= len(drawn) <= NOTEBOOK_NODES
    assert all(parent in drawn for number, parent in drawn.items() if number)
    rows, split = model.tree_.n_rows, set(drawn.values()) - {-1}
    cut = [node for node in drawn if node not in split and not model.tree_.is_leaf[node]]
    assert rows[cut].max() <= rows[list(split)].min()


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_a_tree_of_several_outputs_answers_with_each(name):
    model = getattr(clearwood, name)().fit([[0], [1]], [[1, 5], [2, 6]])
    assert [node[5] for node in nodes_of(model)[1:]] == ["1, 5", "2, 6"]
