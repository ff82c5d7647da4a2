"""`train(model=...)` with an estimator in place of a family's name."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import clearwood
from clearwood import datasets, export, train
from clearwood.errors import ClearwoodError, ParameterError
from clearwood.report import write_report
from clearwood.workflow.summary import as_text

CUSTOMERS, TEST = datasets.make_customers(300), datasets.make_customers(200, seed=1)


def test_one_of_ours_keeps_its_settings_and_is_not_touched():
    given = clearwood.DecisionTreeClassifier(max_depth=3)
    result = train(CUSTOMERS, "churn", model=given, test=TEST)
    assert repr(result.model) == "DecisionTreeClassifier(max_depth=3, random_state=0)"
    assert result.model_name == "tree" and not hasattr(given, "tree_")


def test_a_foreign_model_scores_as_it_does_by_hand():
    X, y, given = CUSTOMERS.select("months", "support_calls"), CUSTOMERS["monthly_charge"], Ridge(9)
    table = X.with_columns(y, w=np.arange(300) % 3 + 1)
    result = train(table, y.name, model=make_pipeline(given), weight="w", test=table)
    by_hand = given.fit(X.to_numpy(), y, table["w"])
    assert result.score == pytest.approx(by_hand.score(X.to_numpy(), y, table["w"]))


def test_a_pipeline_gets_its_columns_by_name():
    steps = (OneHotEncoder(), ["contract"]), (StandardScaler(), ["monthly_charge"])
    given = make_pipeline(make_column_transformer(*steps), LogisticRegression())
    result = train(CUSTOMERS, "churn", model=given, test=TEST)
    given.fit(CUSTOMERS.drop("churn").to_pandas(), CUSTOMERS["churn"].to_numpy())
    expected = given.predict_proba(TEST.drop("churn").to_pandas())
    assert result.held_out.probabilities == pytest.approx(expected)


def test_a_model_of_numbers_gets_a_report_and_is_refused_by_name_where_it_cannot_go(tmp_path):
    result = train(
        CUSTOMERS, "churn", model=DecisionTreeClassifier(max_depth=4, min_samples_leaf=9)
    )
    assert result.score > 0.8
    assert result.model_name == "DecisionTreeClassifier" and result.model.tree_.max_depth == 4
    write_report(result, tmp_path / "report.html")
    assert "DecisionTreeClassifier" in (tmp_path / "report.html").read_text()
    for refused in (lambda m: clearwood.save(m, tmp_path / "m.cw"), export.to_sql, export.to_onnx):
        with pytest.raises(ClearwoodError, match="DecisionTreeClassifier"):
            refused(result.model)


def test_without_probabilities_accuracy_decides(tmp_path):
    result = train(CUSTOMERS, "churn", model=LinearSVC(), test=TEST)
    assert (result.deciding_metric, list(result.scores)) == (
        "accuracy",
        ["accuracy", "balanced_accuracy", "f1"],
    )
    assert "Log-loss" not in as_text(result)
    write_report(result, tmp_path / "report.html")
    with pytest.raises(ParameterError, match="LinearSVC gives none"):
        train(CUSTOMERS, "churn", model=LinearSVC(), metric="roc_auc")


def test_anything_with_fit_and_predict_will_do():
    class Mean:
        def fit(self, X, y):
            self.mean = np.mean(y)

        def predict(self, X):
            return [self.mean] * len(X)

    result = train(CUSTOMERS, "monthly_charge", model=Mean(), test=TEST)
    assert result.score == pytest.approx(result.baseline) and result.beats_baseline is False


def test_what_a_foreign_model_cannot_do_is_said():
    with pytest.raises(ParameterError, match="KNeighborsClassifier takes no sample_weight"):
        train(CUSTOMERS, "churn", model=KNeighborsClassifier(), weight="months")
    with pytest.raises(ClearwoodError, match=r"Ridge could not be fitted.*alpha"):
        train(CUSTOMERS, "monthly_charge", model=Ridge(alpha=-1))
