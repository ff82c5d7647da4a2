"""Figures that a reader can check on paper: Quinlan (1986), and Zhou (2016), chapter 4."""

from importlib.resources import files

import polars as pl
import pytest

from clearwood import C45Classifier, ID3Classifier, explain, export

ATTRIBUTES = ["色泽", "根蒂", "敲声", "纹理", "脐部", "触感"]


def like_the_book(figures):
    return pytest.approx(figures, abs=1e-4)


def scores(why, name, columns):
    found = {candidate.feature: getattr(candidate, name) for candidate in why.candidates}
    return [found[column] for column in columns]


def rules(model):
    """{the conditions on the way to a leaf: its label}, read off the printed tree."""
    found, path = {}, []
    for line in export.to_text(model).splitlines():
        if " = " in line:
            words, _, outcome = line.split("  ", 1)[1].partition("→")
            path[words.count("|") :] = [words.split(" = ")[1].strip()]
            if outcome:
                found[" ".join(path)] = outcome.split()[0]
    return found


@pytest.fixture
def app_users():
    frame = pl.read_csv(files("clearwood.datasets").joinpath("app_users.csv").read_bytes())
    return frame.drop("活跃"), frame["活跃"]


@pytest.fixture
def watermelon(tables):
    def read(version):
        frame = pl.read_csv(tables / f"watermelon_{version}.csv")
        return frame.drop("编号", "好瓜"), frame["好瓜"]

    return read


def test_app_users_root(app_users):
    X, y = app_users
    why = explain.split(ID3Classifier().fit(X, y), X, y)
    assert why.impurity == like_the_book(0.9403)
    after = scores(why, "impurity_after", X.columns)
    assert after == like_the_book([0.6935, 0.9111, 0.7885, 0.8922])
    assert scores(why, "gain_ratio", X.columns) == like_the_book([0.1564, 0.0188, 0.1518, 0.0488])
    assert [(each.feature, each.chosen) for each in why.candidates[:2]] == [
        ("账号来源", True),
        ("自定义头像", False),
    ]


@pytest.mark.parametrize(
    ("source", "after"), [("微博", [0.4, 0, 0.9510]), ("微信", [0.9510, 0.9510, 0])]
)
def test_app_users_second_level(app_users, source, after):
    X, y = app_users
    model = ID3Classifier().fit(X, y)
    node = model.decision_path(X.filter(账号来源=source))[0][1]
    why = explain.split(model, X, y, node=node)
    assert why.impurity == like_the_book(0.9710)
    assert scores(why, "impurity_after", X.columns[1:]) == like_the_book(after)


def test_app_users_tree(app_users):
    model = ID3Classifier().fit(*app_users)
    assert model.node_count_ == 8
    assert rules(model)["注册"] == "是"
    assert model.feature_importances_[app_users[0].columns.index("性别")] == 0


def test_watermelon_gains_and_ratios(watermelon):
    X, y = watermelon("3.0")
    why = explain.split(ID3Classifier().fit(X, y), X, y)
    assert why.impurity == like_the_book(0.9975)
    gains = [0.1081, 0.1427, 0.1408, 0.3806, 0.2892, 0.0060, 0.2624, 0.3493]
    assert scores(why, "gain", X.columns) == like_the_book(gains)
    assert scores(why, "threshold", ["密度", "含糖率"]) == like_the_book([0.3815, 0.126])

    X, y = watermelon("2.0")
    why = explain.split(C45Classifier(pruning=None).fit(X, y), X, y)
    assert scores(why, "gain", ATTRIBUTES) == like_the_book(gains[:6])
    ratios = [0.0684, 0.1018, 0.1056, 0.2631, 0.1867, 0.0069]
    assert scores(why, "gain_ratio", ATTRIBUTES) == like_the_book(ratios)


def test_watermelon_gini_after_a_multiway_split(watermelon):
    X, y = watermelon("2.0")
    why = explain.split(ID3Classifier(criterion="gini").fit(X, y), X, y)
    expected = [0.4275, 0.4223, 0.4235, 0.2771, 0.3445, 0.4941]
    assert scores(why, "impurity_after", ATTRIBUTES) == like_the_book(expected)


def test_watermelon_with_missing_values(watermelon):
    X, y = watermelon("2.0_alpha")
    model = C45Classifier(pruning=None).fit(X, y)
    expected = [0.2520, 0.1712, 0.1448, 0.4236, 0.2888, 0.0057]
    assert scores(explain.split(model, X, y), "gain", ATTRIBUTES) == like_the_book(expected)
    # Rows 8 and 10 lack a texture, and are shared out as 3, 5 and 7 fifteenths.
    weights = sorted(model.tree_.weight[model.tree_.children(0)])
    assert weights == pytest.approx([count * 17 / 15 for count in (3, 5, 7)])


@pytest.mark.parametrize("growth", ["depth", "breadth", "best"])
def test_watermelon_tree(watermelon, growth):
    model = ID3Classifier(growth=growth).fit(*watermelon("2.0"))
    assert (model.node_count_, model.get_n_leaves(), model.get_depth()) == (14, 9, 4)
    assert rules(model) == {
        "清晰 蜷缩": "是",
        "清晰 硬挺": "否",
        "清晰 稍蜷 青绿": "是",
        "清晰 稍蜷 浅白": "是",
        "清晰 稍蜷 乌黑 硬滑": "是",
        "清晰 稍蜷 乌黑 软粘": "否",
        "稍糊 硬滑": "否",
        "稍糊 软粘": "是",
        "模糊": "否",
    }
    assert (model.tree_.n_rows == 0).sum() == 1


def test_watermelon_breadth_first_under_a_cap(watermelon):
    model = ID3Classifier(growth="breadth", max_nodes=9).fit(*watermelon("2.0"))
    assert (model.node_count_, model.get_n_leaves(), model.get_depth()) == (9, 6, 2)


@pytest.mark.parametrize(("pruning", "n_right"), [(None, 3), ("pre", 5), ("reduced_error", 5)])
def test_watermelon_pruning(watermelon, pruning, n_right):
    X, y = watermelon("2.0")
    X = X.select("脐部", "色泽", "根蒂", "敲声", "纹理", "触感")
    held = pl.Series([row + 1 in (4, 5, 8, 9, 11, 12, 13) for row in range(17)])
    validation = {"X_val": X.filter(held), "y_val": y.filter(held)}
    model = ID3Classifier(pruning=pruning)
    model.fit(X.filter(~held), y.filter(~held), **validation if pruning else {})
    assert model.score(*validation.values()) == pytest.approx(n_right / 7)
    if pruning == "pre":
        assert model.tree_.feature.tolist() == [0, -1, -1, -1]
