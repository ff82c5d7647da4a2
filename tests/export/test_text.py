import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import clearwood
from clearwood import DecisionTreeClassifier, ID3Classifier
from clearwood._text import display_width
from clearwood.errors import ExportError, ParameterError
from clearwood.export import to_dot, to_text

X = pl.DataFrame({"size": [1, 2, 3, 4, 5, 6, None], "色泽": ["青绿"] * 6 + ["乌黑"]})
Y = ["no", "no", "yes", "yes", "yes", "no", "yes"]


def test_a_tree_is_in_the_users_words_with_its_outcomes_in_line():
    rows = pl.DataFrame({"色泽": ["青绿", "pale", "pale"]})
    lines = to_text(ID3Classifier().fit(rows, ["好", "坏", "坏"])).splitlines()
    assert [line.split()[1:6] for line in lines[1:]] == [
        ["色泽", "=", "pale", "→", "坏"],
        ["色泽", "=", "青绿", "→", "好"],
    ]
    assert len({display_width(line.partition("→")[0]) for line in lines[1:]}) == 1


def test_rules_join_the_tests_of_a_column_and_put_the_best_supported_first():
    assert to_text(DecisionTreeClassifier().fit(X[:6], Y[:6]), rules=True).splitlines() == [
        "if 2.5 < size <= 5.5 then yes  (100% of 3 rows)",
        "if size <= 2.5 then no  (100% of 2 rows)",
        "if size > 5.5 then no  (100% of 1 row)",
    ]


def holds(premise, row):
    """A rule's words, read as a person would read them."""

    def part_holds(part):
        name = re.search("[abc]", part)[0]
        if row[name] is None or " is " in part:
            return ("missing" in part) == (row[name] is None)
        python = re.sub("([P-Z])", r"'\1'", part.replace(" or missing", "").replace(" = ", " == "))
        return eval(python, {}, row)

    return all(map(part_holds, premise.split(" and ")))


@pytest.mark.parametrize("family", [DecisionTreeClassifier, ID3Classifier])
def test_one_rule_holds_for_each_row_and_gives_its_prediction_and_support(family):
    generator = np.random.default_rng(0)
    choices = {"a": [*range(6), None], "b": range(4), "c": [*"PQRSTU", None]}
    rows = pl.DataFrame({k: generator.choice(list(v), 150).tolist() for k, v in choices.items()})
    model = family(max_depth=6).fit(rows, generator.integers(0, 3, 150))
    text = to_text(model, rules=True)
    rules = re.findall(r"if (.*) then (\d)  \((?:\d+% of (\d+)|no) rows?", text)
    assert len(rules) == model.get_n_leaves()
    fired = np.array([[holds(rule[0], row) for rule in rules] for row in rows.to_dicts()])
    assert (fired.sum(axis=1) == 1).all()
    assert [int(rules[rule][1]) for rule in fired.argmax(axis=1)] == model.predict(rows).tolist()
    assert fired.sum(axis=0).tolist() == [int(rule[2] or 0) for rule in rules]


@pytest.mark.filterwarnings("ignore::clearwood.errors.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("RandomForestClassifier", {"n_estimators": 3}, "Random forest: 3 trees"),
        ("GradientBoostingClassifier", {"n_estimators": 2}, "is the log-odds of 'yes'"),
        ("LogisticRegression", {}, "色泽 = 乌黑"),
        ("KMeans", {"n_clusters": 2}, "k-means: 2 clusters"),
        ("MLPClassifier", {"max_iter": 1}, "hidden 1 (relu)"),
    ],
)
def test_every_family_has_a_text_which_a_saved_model_keeps(name, settings, words, tmp_path):
    model = getattr(clearwood, name)(**settings).fit(X, Y)
    clearwood.save(model, tmp_path / "model.cw")
    assert words in to_text(model) == to_text(clearwood.load(tmp_path / "model.cw"))


def test_coefficients_are_in_the_users_units():
    text = to_text(clearwood.LinearRegression().fit(X[:3, :1], [53, 56, 59]))
    assert text.split()[-4:] == ["size", "3", "(intercept)", "50"]


def test_any_tree_of_many_can_be_chosen():
    model = clearwood.GradientBoostingClassifier(n_estimators=2).fit(X, [*"aabbccc"])
    assert " for b  (7 rows)" in to_text(model, tree=4, max_depth=0, rules=True)
    assert " for b" in to_dot(model, tree=4)
    with pytest.raises(ParameterError, match="below 6"):
        to_text(model, tree=6)
    linear = clearwood.LogisticRegression().fit(X, Y)
    with pytest.raises(ParameterError, match="no trees"):
        to_text(linear, rules=True)
    with pytest.raises(ExportError, match="no tree"):
        to_dot(linear)


def test_the_tree_of_depth_1499_as_rules_and_as_a_graph():
    model = DecisionTreeClassifier().fit(np.arange(1500)[:, None], np.arange(1500) % 2)
    assert len(to_text(model, rules=True).splitlines()) == 1500
    assert to_dot(model).count(" -> ") == 2998
    assert to_dot(model, max_depth=2).count(" -> ") == 4


def test_graphviz_draws_each_node_and_shows_the_users_text_as_it_is(require):
    require(shutil.which("dot"), "Graphviz (apt-get install graphviz)")
    values = ['"];x', "\\N\\", "<b>&amp;", "好瓜"]
    model = ID3Classifier().fit(pl.DataFrame({"a\nb": values}), values)
    svg = subprocess.run(
        ["dot", "-Tsvg"], input=to_dot(model).encode(), capture_output=True, check=True
    ).stdout
    root = ElementTree.fromstring(svg)
    assert len(root.findall(".//{*}g[@class='node']")) == model.node_count_ == 5
    assert {f"[{n}] a\\nb = {value}" for n, value in enumerate(sorted(values), 1)} <= set(
        root.itertext()
    )
