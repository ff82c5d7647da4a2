import sys

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from onnx.reference import ReferenceEvaluator

import clearwood
from clearwood import DecisionTreeClassifier, export
from clearwood.errors import ExportError, MissingExtraError

GENERATOR = np.random.default_rng(0)
SIZE, COLOUR = GENERATOR.normal(size=90), GENERATOR.choice(["red", "green", "蓝", ""], 90)
X = pl.DataFrame({"unit size": SIZE, "colour": COLOUR, "unused": [True] * 90})
FEED = {
    "unit size": SIZE[:, None],
    "colour": COLOUR.astype(object)[:, None],
    "unused": np.ones((90, 1)),
}
THREE = np.digitize(SIZE + (COLOUR == "red") + GENERATOR.normal(size=90), [-0.3, 0.8])


def session_of(model):
    graph = export.to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    return onnxruntime.InferenceSession(graph.SerializeToString())


@pytest.mark.parametrize("y", [THREE, THREE > 0], ids=["three", "two"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ID3Classifier", {}),
        ("RandomForestClassifier", {"n_estimators": 3}),
        ("GradientBoostingClassifier", {"n_estimators": 3}),
        ("LogisticRegression", {}),
    ],
)
def test_labels_and_probabilities_for_any_number_of_rows_and_on_a_second_runtime(name, settings, y):
    model = getattr(clearwood, name)(**settings).fit(X, y)
    session = session_of(model)
    for count in (90, 1, 0):
        labels, shares = session.run(None, {key: cells[:count] for key, cells in FEED.items()})
        np.testing.assert_array_equal(labels, model.predict(X)[:count], strict=True)
        np.testing.assert_allclose(shares, model.predict_proba(X)[:count], rtol=0, atol=1e-12)
    shares = ReferenceEvaluator(export.to_onnx(model)).run(["probabilities"], FEED)[0]
    np.testing.assert_allclose(shares, model.predict_proba(X), rtol=0, atol=1e-12)


def test_there_is_an_input_for_each_column_which_lists_its_categories():
    model = DecisionTreeClassifier().fit(X, THREE)
    assert [(each.name, each.type, each.shape) for each in session_of(model).get_inputs()] == [
        ("unit size", "tensor(double)", ["n", 1]),
        ("colour", "tensor(string)", ["n", 1]),
        ("unused", "tensor(double)", ["n", 1]),
    ]
    described = export.to_onnx(model).graph.input[1].doc_string
    assert described == 'text, one of ["green", "red", "蓝"]'


def test_each_of_several_outputs_has_its_probabilities():
    model = DecisionTreeClassifier(max_depth=2).fit(X, pl.DataFrame({"a": THREE % 2, "b": THREE}))
    session = session_of(model)
    names = [output.name for output in session.get_outputs()]
    assert names == ["prediction", "probabilities_a", "probabilities_b"]
    expected = [model.predict(X), *model.predict_proba(X)]
    for theirs, ours in zip(session.run(None, FEED), expected, strict=True):
        np.testing.assert_array_equal(theirs, ours, strict=True)


def test_outputs_of_different_types_are_refused():
    model = DecisionTreeClassifier().fit(X, pl.DataFrame({"a": THREE.astype(str), "b": THREE}))
    with pytest.raises(ExportError, match="one type"):
        export.to_onnx(model)


def test_a_tree_deep_enough_to_overflow_a_runtimes_stack_is_refused():
    model = DecisionTreeClassifier().fit(np.arange(2002)[:, None], np.arange(2002) % 2)
    with pytest.raises(ExportError, match="2,001 deep"):
        export.to_onnx(model)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(MissingExtraError, match=r"pip install .*\[onnx\]"):
        export.to_onnx(DecisionTreeClassifier().fit(X, THREE))
