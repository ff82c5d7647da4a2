"""A model that is written outside the package gets every tool by one registration."""

import sqlite3
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime
import polars as pl
import pytest

import clearwood
from clearwood import datasets, explain, export, families, forms, report
from clearwood.base import Classifier, Regressor, all_or_nothing
from clearwood.description import Description, Section
from clearwood.errors import ExportError, ModelFileError, ParameterError
from clearwood.families import Family


@dataclass(repr=False, eq=False, kw_only=True)
class OneRule(Classifier):
    """Holte (1993): the class shares in each category of the one column that errs least."""

    prior: float = 1.0

    @all_or_nothing
    def fit(self, X, y, sample_weight=None):
        rows = self._training_rows(X, y, sample_weight)
        tables = {}
        for feature, column in enumerate(self.schema_.features):
            if column.is_categorical:
                counts = np.full((len(column.categories) + 2, len(self.classes_)), self.prior)
                np.add.at(counts, (forms.Axis(feature).places(rows.X), rows.y), rows.weight)
                tables[feature] = counts
        self.feature_ = max(tables, key=lambda each: (tables[each] - self.prior).max(1).sum())
        self.counts_ = tables[self.feature_]
        return self

    def predict_proba(self, X):
        counts = self.counts_[forms.Axis(self.feature_).places(self.encode(X))]
        return counts / counts.sum(axis=1, keepdims=True)

    def state(self):
        return super().state() | {"feature": self.feature_, "counts": self.counts_}

    def restore(self, state):
        super().restore(state)
        self.feature_, self.counts_ = state["feature"], state["counts"]

    def describe(self):
        return Description([Section(f"One rule, on {self.schema_.names[self.feature_]}.")])


class FormedRule(OneRule):
    def form(self):
        weight = self.counts_.sum(axis=1)
        return forms.Lookup((forms.Axis(self.feature_),), self.counts_ / weight[:, None], weight)


@dataclass(repr=False, eq=False, kw_only=True)
class Halved(Regressor):
    """Half of what another model says."""

    inner: Any = None

    def fit(self, X, y):
        self._training_rows(X, y)
        self.inner_ = clearwood.base.clone(self.inner).fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X) / 2

    def state(self):
        return super().state() | {"inner": self.inner_}

    def restore(self, state):
        super().restore(state)
        self.inner_ = state["inner"]


TABLE = datasets.make_customers()
X = TABLE.drop("churn")


@pytest.fixture
def register():
    before = families.names()
    yield lambda *arguments, **named: families.register(Family("rule", *arguments, **named))
    for name in set(families.names()) - set(before):
        families.unregister(name)


@pytest.mark.parametrize("kind", [OneRule, FormedRule])
def test_one_registration_gives_train_files_the_report_and_importances(register, tmp_path, kind):
    register("Holte's one rule", kind, defaults={"prior": 0.5})
    result = clearwood.train(TABLE, "churn", model="rule")
    assert type(result.model) is kind and result.model.prior == 0.5 and result.beats_baseline

    clearwood.save(result.model, tmp_path / "rule.cw")
    loaded = clearwood.load(tmp_path / "rule.cw")
    assert type(loaded) is kind and loaded.get_params() == {"prior": 0.5}
    np.testing.assert_array_equal(loaded.predict_proba(X), result.model.predict_proba(X))

    report.write_report(result, tmp_path / "rule.html")
    page = (tmp_path / "rule.html").read_text("utf-8")
    assert "Holte&#39;s one rule" in page and "One rule, on contract." in page
    assert ("SELECT" in page) == (kind is FormedRule)
    assert export.to_text(loaded) == "One rule, on contract."
    found = explain.permutation_importance(loaded, X, TABLE["churn"], metric="log_loss")
    assert np.flatnonzero(found.importances_mean).tolist() == [X.columns.index("contract")]


def test_a_form_gives_sql_onnx_and_contributions():
    model = FormedRule().fit(X, TABLE["churn"])
    with sqlite3.connect(":memory:") as database:
        X.to_pandas().to_sql("data", database)
        answers = database.execute(export.to_sql(model, table="data", dialect="sqlite")).fetchall()
    assert [row[-1] for row in answers] == model.predict(X).tolist()

    session = onnxruntime.InferenceSession(export.to_onnx(model).SerializeToString())
    feed = {each.name: X[each.name].to_numpy()[:, None] for each in session.get_inputs()}
    feed = {name: cells if cells.dtype == object else 1.0 * cells for name, cells in feed.items()}
    labels, probabilities = session.run(None, feed)
    assert labels.tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(probabilities, model.predict_proba(X))

    parts = explain.contributions(model, X)
    np.testing.assert_allclose(parts.raw_prediction, model.predict_proba(X))
    assert np.flatnonzero(parts.importances).tolist() == [model.feature_]


def test_without_a_form_the_exports_refuse_by_name():
    model = OneRule().fit(X, TABLE["churn"])
    for write in (export.to_sql, export.to_onnx):
        with pytest.raises(ExportError, match="OneRule"):
            write(model)
    with pytest.raises(ParameterError, match="OneRule"):
        explain.contributions(model, X)


def test_a_family_contends_for_best_unless_it_lacks_the_task(register):
    register("One rule", OneRule)
    small = TABLE[:60]
    contenders = clearwood.train(small, "churn", model="best", test=TABLE).comparison
    assert "rule" in [each.name for each in contenders]
    with pytest.raises(ParameterError, match="rule predicts classes"):
        clearwood.train(small, "monthly_charge", model="rule")


def test_a_file_names_the_family_that_must_be_registered(register, tmp_path):
    model = OneRule().fit(X, TABLE["churn"])
    with pytest.raises(ModelFileError, match=r"families\.register"):
        clearwood.save(model, tmp_path / "rule.cw")
    register("One rule", OneRule)
    clearwood.save(model, tmp_path / "rule.cw")
    families.unregister("rule")
    with pytest.raises(ModelFileError, match=r"'OneRule'.*register for 'rule'"):
        clearwood.load(tmp_path / "rule.cw")


def test_models_nest_in_settings_and_in_state(register, tmp_path):
    register("Halved", None, Halved)
    rows = pl.DataFrame({"x": [1.0, 2, 3]})
    model = Halved(inner=Halved(inner=clearwood.LinearRegression(1e-9))).fit(rows, [4, 8, 12])
    clearwood.save(model, tmp_path / "nested.cw")
    loaded = clearwood.load(tmp_path / "nested.cw")
    assert repr(loaded) == repr(model) and not hasattr(loaded.inner, "schema_")
    np.testing.assert_allclose(loaded.predict(rows), [1, 2, 3])


@pytest.mark.parametrize(
    ("family", "words"),
    [
        (Family("tree", "Mine", OneRule), "own names"),
        (Family("best", "Mine", OneRule), "own names"),
        (Family("mine", "Mine"), "needs a classifier"),
        (Family("mine", "Mine", Halved), "subclass"),
        (Family("mine", "Mine", OneRule()), "subclass"),
    ],
)
def test_a_wrong_registration_is_refused(family, words):
    with pytest.raises(ParameterError, match=words):
        families.register(family)
