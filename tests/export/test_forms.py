"""A model of one's own gets both exports from its form alone, however the forms are nested."""

import sqlite3

import numpy as np
import polars as pl
import pytest

from clearwood import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    LinearRegression,
    LogisticRegression,
    MLPRegressor,
    RandomForestClassifier,
    export,
)
from clearwood.base import Classifier, Regressor
from clearwood.errors import ExportError
from clearwood.export import engines
from clearwood.forms import Axis, Effect, Linear, Link, Lookup, Sum, Trees
from clearwood.workflow.predict import predict_file

GENERATOR = np.random.default_rng(0)
X = pl.DataFrame(
    {
        "size": [*GENERATOR.integers(-8, 9, 117) / 4, None, None, None],
        "colour": [None, *GENERATOR.choice(["blue", "green", "red"], 119)],
    }
)
ROWS = pl.concat([X, pl.DataFrame({"size": [0.5, None, 1e6, -1e6], "colour": ["pink"] * 4})])
NUMBER = X["size"].fill_null(1).to_numpy() + (X["colour"] == "red").fill_null(0).to_numpy()
NUMBER += GENERATOR.normal(size=120)
TWO, THREE = np.where(NUMBER > 1, "yes", "no"), np.digitize(NUMBER, [0, 1])
SIZE, COLOUR = Axis(0, np.array([-1.0, 0, 0.5])), Axis(1)


class Given:
    """A model that predicts by the forms that it is given."""

    def __init__(self, given, extras=None):
        self.given, self.extras = given, extras

    def fit(self, X, y):
        self._training_rows(X, y)
        return self

    def form(self):
        return self.given

    def extra_forms(self):
        return self.extras or {}


class GivenRegressor(Given, Regressor):
    def predict(self, X):
        return self.given.scores(self.encode(X))[:, 0]


class GivenClassifier(Given, Classifier):
    def predict_proba(self, X):
        shares = self.given.scores(self.encode(X))
        return shares if shares.shape[1] > 1 else np.hstack([1 - shares, shares])

    def predict(self, X):
        if getattr(self.given, "threshold", None) is None:
            return super().predict(X)
        flagged = self.predict_proba(X)[:, self.given.positive] >= self.given.threshold
        return self.classes_[np.where(flagged, self.given.positive, 1 - self.given.positive)]


def lookup(*axes, n_scores=1):
    shape = [5 if axis.cuts is None else len(axis.cuts) + 3 for axis in axes]
    values = np.random.default_rng(len(axes)).integers(-2, 3, (*shape, n_scores)) / 3
    return Lookup(axes, values)


def additive(n_scores):
    terms = [(SIZE,), (COLOUR,), (SIZE, COLOUR), (COLOUR, SIZE), (Axis(0, np.empty(0)),)]
    constant = np.arange(n_scores) / 7 + 0.01
    return Sum(constant, tuple(lookup(*axes, n_scores=n_scores) for axes in terms))


def form_of(family, y, **settings):
    return family(**settings).fit(X, y).form()


def boosted(y):
    return form_of(GradientBoostingClassifier, y, n_estimators=5, learning_rate=0.5)


def mixed(y, family=GradientBoostingClassifier):
    """The default booster. Its linear start has limits, which some of ROWS lie beyond."""
    model = family(random_state=0).fit(X, y)
    assert model.linear_start_
    return model.form()


def forest(y):
    return form_of(RandomForestClassifier, y, n_estimators=3, max_depth=3, random_state=0)


def tree(y=NUMBER, family=DecisionTreeRegressor):
    return form_of(family, y, max_depth=3)


def calibrated(form):
    return Link(Link(form, "logit"), "sigmoid", 0.7, -0.3)


REGRESSORS = {
    "a lookup": lambda: lookup(SIZE),
    "a pair": lambda: lookup(COLOUR, SIZE),
    "additive": lambda: Link(additive(1), "exp"),
    "a tree of logarithms": lambda: Link(tree(), "exp", shift=0.1),
    "clipped": lambda: Link(form_of(LinearRegression, NUMBER), limits=(0, np.inf)),
    "a mix": lambda: mixed(NUMBER, GradientBoostingRegressor),
    "a constant": lambda: Sum(np.array([2]), ()),
    "an ensemble": lambda: Sum(
        np.ones(1),
        (tree(), form_of(LinearRegression, NUMBER), additive(1), lookup(SIZE), boosted(TWO)),
        (0.3, -0.5, 2, 0.1, 1),
    ),
}
CLASSIFIERS = {
    "additive": (TWO, lambda: Link(additive(1), "sigmoid")),
    "additive of three": (THREE, lambda: Link(additive(3), "softmax")),
    "a mix of three": (THREE, lambda: mixed(THREE)),
    "calibrated boosting": (TWO, lambda: calibrated(boosted(TWO))),
    "calibrated forest": (TWO, lambda: calibrated(forest(TWO))),
    "calibrated tree": (TWO, lambda: calibrated(tree(TWO, DecisionTreeClassifier))),
    "tempered": (
        THREE,
        lambda: Link(Link(boosted(THREE), "log"), "softmax", 0.5, np.arange(3) / 9),
    ),
    "averaged": (
        TWO,
        lambda: Sum(np.zeros(1), (boosted(TWO), form_of(LogisticRegression, TWO)), (0.6, 0.4)),
    ),
}


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_regressor_of_any_form(engine, name):
    engine.check(GivenRegressor(REGRESSORS[name]()).fit(X, NUMBER), ROWS)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_of_any_form(engine, name):
    y, form = CLASSIFIERS[name]
    model = GivenClassifier(form()).fit(X, y)
    assert len(set(model.predict(ROWS))) > 1
    engine.check(model, ROWS, probabilities=True)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(
    "inner",
    [
        lambda: calibrated(boosted(TWO)),
        lambda: forest(TWO),
        lambda: tree(TWO, DecisionTreeClassifier),
    ],
    ids=["boosting", "forest", "tree"],
)
def test_a_row_at_the_threshold_is_flagged(engine, inner, positive):
    inner = inner()
    shares = np.unique(GivenClassifier(inner).fit(X, TWO).predict_proba(X)[:, positive])
    model = GivenClassifier(Link(inner, threshold=shares[2], positive=positive)).fit(X, TWO)
    assert len(set(model.predict(ROWS))) == 2
    engine.check(model, ROWS)


@pytest.mark.parametrize(("threshold", "label"), [(0, "yes"), (np.nextafter(1, 2), "no")])
def test_a_threshold_that_flags_all_rows_or_none(engine, threshold, label):
    model = GivenClassifier(Link(boosted(TWO), threshold=threshold)).fit(X, TWO)
    assert set(engine.predict(model, ROWS)[0]) == {label}


def with_bounds():
    middle, width = tree(), Link(lookup(SIZE), "exp")
    bounds = {
        name: Link(Sum(np.zeros(1), (middle, width), (1, side)), limits=(-1, 3))
        for name, side in (("lower", -0.5), ("upper", 0.5))
    }
    return GivenRegressor(middle, bounds).fit(X, NUMBER)


def test_further_forms_are_further_columns_which_verify_compares(engine, tmp_path, monkeypatch):
    model, path = with_bounds(), tmp_path / "rows.csv"
    expected = [form.scores(model.encode(ROWS))[:, 0] for form in model.extras.values()]
    np.testing.assert_allclose(engine.answers(model, ROWS, False)[1:], expected, atol=1e-12)

    ROWS.write_csv(path)
    assert export.verify(model, path, engine.name, database=engine.database).passed
    monkeypatch.setattr(Link, "scores", lambda _, X: np.zeros((len(X), 1)))
    assert not export.verify(model, path, engine.name, database=engine.database).passed


def test_the_columns_are_those_that_predict_writes(tmp_path):
    X.write_csv(path := tmp_path / "rows.csv")
    two_targets = pl.DataFrame({"ripe": TWO == "yes", "grade": THREE})
    for model in (LogisticRegression().fit(X, TWO), DecisionTreeClassifier().fit(X, two_targets)):
        database = sqlite3.connect(":memory:")
        database.execute("CREATE TABLE data (size, colour)")
        cursor = database.execute(export.to_sql(model, dialect="sqlite", probabilities=True))
        assert [each[0] for each in cursor.description] == predict_file(model, path).frame.columns
    outputs = export.to_onnx(with_bounds()).graph.output
    assert [output.name for output in outputs] == ["prediction", "lower", "upper"]


@pytest.mark.filterwarnings("ignore:overflow")
def test_results_beyond_the_range_of_a_double(engine):
    effects = [Effect(np.array([slope]), np.empty((0, 1)), np.zeros(1)) for slope in (5e-324, 0.3)]
    linear = Linear(np.zeros(1), tuple(effects))
    rows = pl.DataFrame({"a": [0.3, 1e300, 0, 0], "b": [5e-324, 1, 1e4, -1e4]})
    model = GivenRegressor(Link(linear, "exp"), {"raw": linear}).fit(rows, range(4))
    assert engine.predict(model, rows)[0][2:] == [np.inf, pytest.approx(0, abs=1e-300)]
    engine.check(model, rows)
    engine.check(LogisticRegression().fit(X, THREE), ROWS, probabilities=True)


def test_verify_runs_on_a_sqlite_without_math_functions(monkeypatch):
    def absent(_):
        raise NotImplementedError

    def connect(name, connect=sqlite3.connect):
        connection = connect(name)
        for function in ("exp", "ln"):
            connection.create_function(function, 1, absent)
        return connection

    model = GivenClassifier(Link(calibrated(boosted(TWO)), threshold=0.2)).fit(X, TWO)
    labels, shares = (
        export.to_sql(model, "data", "sqlite", probabilities=p) for p in (False, True)
    )
    assert "exp(" not in labels and "math functions" not in labels and "math functions" in shares
    monkeypatch.setattr(sqlite3, "connect", connect)
    found = engines.run_sql(shares, X, "sqlite", None)
    np.testing.assert_allclose(found[1:], model.predict_proba(X).T)


def test_each_lookup_is_one_short_case_in_which_equal_values_share_a_line():
    curve = Lookup((SIZE,), np.array([[1], [2], [2], [3], [0], [3]]))
    pair = Lookup((COLOUR, SIZE), np.array([[[4]] + [[5]] * 5] * 2 + [[[6]] * 6] * 3))
    query = export.to_sql(GivenRegressor(Sum(np.ones(1), (curve, pair))).fit(X, NUMBER))
    assert [line.strip() for line in query.splitlines() if line.startswith("    ")][3:] == [
        "score_row,",
        "1e0",
        "+ CASE",
        'WHEN "size" <= -1e0 THEN 1e0',
        'WHEN "size" <= 0.5e0 THEN 2e0',
        "ELSE 3e0",
        "END",
        "+ CASE",
        """WHEN "colour" IN ('blue', 'green') THEN """
        'CASE WHEN "size" <= -1e0 THEN 4e0 ELSE 5e0 END',
        "ELSE 6e0",
        "END AS score_0",
    ]


def test_a_single_tree_in_links_is_still_one_case():
    form = Link(calibrated(tree(TWO, DecisionTreeClassifier)), threshold=0.3)
    query = export.to_sql(GivenClassifier(form).fit(X, TWO))
    assert "THEN 'yes'" in query and "step_1" not in query and "probability of 0.3" in query


def test_trees_are_written_once_however_many_answers_need_them(engine):
    model = GradientBoostingClassifier(n_estimators=4, max_depth=2).fit(X, THREE)
    if engine.name == "onnx":
        assert [node.op_type for node in engine.export(model).graph.node].count("TreeEnsemble") == 1
    else:
        labels, shares = (engine.export(model, each).count(' "size" <=') for each in (False, True))
        assert labels == shares > 0
    assert export.sql_size(model, probabilities=True) == model.node_count_


def test_the_size_of_a_query_counts_its_numbers():
    model = DecisionTreeClassifier(max_depth=2).fit(X, THREE)
    assert export.sql_size(model) == model.node_count_
    assert export.sql_size(model, probabilities=True) == 4 * model.node_count_
    assert export.sql_size(GivenRegressor(lookup(SIZE, COLOUR)).fit(X, NUMBER)) == 6 * 5
    assert export.sql_size(LinearRegression().fit(X, NUMBER)) == 1 + 3


@pytest.mark.filterwarnings("ignore::clearwood.errors.ConvergenceWarning")
@pytest.mark.parametrize("write", [export.to_sql, export.to_onnx, export.sql_size])
def test_a_model_without_a_form_is_refused_by_name(write):
    network = MLPRegressor(max_iter=1).fit(X, NUMBER)
    if write is not export.to_onnx:
        with pytest.raises(ExportError, match=r"not a MLPRegressor\."):
            write(network)

    class Wrapper(GivenRegressor):
        innermost = network

    with pytest.raises(ExportError, match="not a MLPRegressor inside a Wrapper"):
        write(Wrapper(None).fit(X, NUMBER))


ONE, NONE = np.ones(1), np.empty((0, 1))
SLOPE = Effect(ONE, NONE, ONE)


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ("x + 1", "a str is none of Trees, Linear"),
        (Link(None), "a NoneType is none of"),
        (Lookup((SIZE,), np.ones((4, 1))), r"shape \(6, n\), not \(4, 1\).*unseen category"),
        (Lookup((SIZE,), [[1]] * 6), "NumPy array"),
        (Lookup((SIZE,), np.full((6, 1), np.nan)), "finite"),
        (Lookup((Axis(2),), ONE), "feature from 0 to 1"),
        (Lookup((Axis(0),), ONE), "cuts of 'size'"),
        (Lookup((Axis(1, ONE),), ONE), "'colour' holds categories"),
        (Lookup((Axis(0, np.array([2, 1])),), ONE), "must rise"),
        (Linear(ONE, (SLOPE,)), "each of the 2 features"),
        (Linear(ONE, (SLOPE, SLOPE)), r"by_category in the Effect of 'colour'.*\(3, 1\)"),
        (Sum(np.ones(2), (lookup(SIZE),)), "a term has 1"),
        (Sum(ONE, (lookup(SIZE),), (1, 2)), "weights"),
        (Link(lookup(SIZE), "tanh"), "one of identity"),
        (Link(lookup(SIZE), shift=np.ones(2)), "shift"),
        (Link(lookup(SIZE), limits=(1, 0)), "limits"),
        (lookup(SIZE, n_scores=2), "needs 1 score"),
        (Trees(None, ONE), "needs a Tree"),
    ],
)
def test_a_form_of_the_wrong_shape_is_refused_with_the_reason(form, reason):
    with pytest.raises(ExportError, match=f"form of this GivenRegressor.*{reason}"):
        export.to_sql(GivenRegressor(form).fit(X, NUMBER))


def test_a_form_that_does_not_fit_the_classes_or_columns_is_refused():
    for model, reason in [
        (GivenClassifier(lookup(SIZE)).fit(X, THREE), "1 score for 3 classes"),
        (GivenClassifier(Link(forest(THREE), threshold=0.5)).fit(X, THREE), "for two classes"),
        (GivenRegressor(tree()).fit(X.select("colour", "size"), NUMBER), "other features"),
    ]:
        with pytest.raises(ExportError, match=reason):
            export.to_onnx(model)
