"""The report in Chromium. `opened` fails any test whose page makes a request or has an error."""

import io
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from PIL import Image

from clearwood import DecisionTreeClassifier, datasets, explain, export, train
from clearwood.debug.findings import Finding
from clearwood.report import reasons

PHONE = 340
MARKUP = [
    "</script><script>alert(1)</script>",
    '"><img src=x onerror=alert(2)>',
    "<!--<script>",
    "</text></svg></pre></title><i>&amp;",
    "{{ 7*7 }}${alert(3)}\\",
]


def sticks_out(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def card(page, node):
    return page.locator(f'.node[data-node="{node}"]')


def go_to(page, node):
    page.get_by_label("Node", exact=True).fill(str(node))
    page.get_by_role("button", name="Go").click()


def with_tree(X, y):
    """A result whose model is a fully grown tree."""
    frame = pl.DataFrame(X).with_columns(y=y)
    result = train(frame, "y", settings={"max_depth": 1}, keep=frame.columns[:-1])
    return replace(result, model=DecisionTreeClassifier().fit(result.X, result.y))


@pytest.mark.parametrize(
    ("model", "target"),
    [("tree", "monthly_charge"), ("boosting", "churn"), ("mlp", "region"), ("forest", "months")],
)
def test_each_family_fits_a_phone_and_shows_its_charts(trained, written, opened, model, target):
    page = opened(written(trained(model, target)), PHONE)
    assert not sticks_out(page)
    assert page.locator("#effects figure").count() == (0 if model == "tree" else 6)
    assert page.locator("#training polyline").count() == (2 if model in ("boosting", "mlp") else 0)
    boxes = page.locator(".plot text").evaluate_all(
        "texts => texts.map(text => text.getBoundingClientRect().toJSON())"
    )
    assert boxes and all(box["left"] >= 0 and box["right"] <= PHONE for box in boxes)
    assert min(box["height"] for box in boxes) >= 11


def test_a_finding_is_marked_on_the_loss_curve(trained, written, opened):
    findings = Finding("overfitting", "First."), Finding("not_converged", "Second.", iteration=3)
    page = opened(written(replace(trained("boosting"), findings=findings)))
    assert page.locator("#training .mark").text_content() == "2"
    titles = page.locator("#training li b").all_inner_texts()
    assert titles == ["1. Overfitting", "2. Not converged"]


def test_a_click_on_a_node_shows_the_splits_that_lost(trained, written, opened):
    result = trained()
    page = opened(written(result))
    card(page, 2).click()
    why = explain.split(result.model, result.X, result.y, node=2)
    rows = [row.split("\t") for row in page.locator(".panel tr").all_inner_texts()[1:]]
    assert len(rows) == reasons.MOST_SPLITS
    for (words, gain, _), candidate in zip(rows, why.candidates, strict=False):
        assert words == candidate.description + " ✓\xa0chosen" * candidate.chosen
        assert float(gain) == pytest.approx(candidate.gain, abs=1e-4)
    assert why.reason in page.locator(".panel").inner_text()


def test_a_chinese_tree_fits_a_phone_in_a_font_that_has_its_characters(written, opened):
    page = opened(written(train(datasets.load_app_users(), "活跃", model="id3")), PHONE)
    assert page.locator("h1").inner_text() == "Predicting 活跃"
    assert card(page, 1).locator(".condition").inner_text().startswith("账号来源 = ")
    assert not sticks_out(page)
    # Without such a font, every character is drawn as the same box.
    first, second = (page.locator(".matrix th[scope=row]").nth(n).screenshot() for n in (0, 1))
    assert first != second


def test_a_tree_past_the_limits_keeps_its_fullest_nodes_and_says_so(written, opened, monkeypatch):
    monkeypatch.setattr(reasons, "MOST_NODES", 3001)
    monkeypatch.setattr(reasons, "MOST_CANDIDATES", 200)
    generator = np.random.default_rng(0)
    result = with_tree(
        generator.normal(size=(4000, 2)), generator.integers(40, size=4000).astype(str)
    )
    tree = result.model.tree_
    page = opened(written(result))
    assert f"{tree.node_count:,} nodes" in page.locator(".caption").inner_text()
    assert "the 3,001 fullest" in page.locator(".caption").inner_text()
    assert page.locator(".node").count() < 32
    go_to(page, np.flatnonzero(tree.n_rows == 12)[0])
    assert "for the fullest nodes only" in page.locator(".panel").inner_text()
    page.set_viewport_size({"width": PHONE, "height": 800})
    page.locator(".tree.outline").wait_for()
    assert "30 commonest of 40 classes" in page.locator("#confusion").inner_text()
    assert not sticks_out(page)


@pytest.mark.parametrize(
    ("model", "task"),
    [("tree", "classification"), ("linear", "classification"), ("linear", "regression")],
)
def test_users_text_stays_text(written, opened, model, task):
    generator = np.random.default_rng(0)
    codes, x = generator.integers(5, size=150), generator.normal(size=150)
    texts = np.array(["a\rb" + "W" * 300, *MARKUP[1:]])
    y = np.array(MARKUP)[(codes + (x > 0)) % 5] if task == "classification" else codes + x
    columns = [texts[codes], x, np.arange(150), y]
    frame = pl.DataFrame(dict(zip(MARKUP[:4], columns, strict=True)))
    result = train(frame, MARKUP[3], model=model, test=frame)
    # The policy would stop a script that got in, and so hide that it did.
    html = written(result).replace("Content-Security-Policy", "", 1)
    page = opened(html, PHONE)
    assert page.locator("img, i").count() == 0
    assert page.locator("script").count() == (3 if model == "tree" else 1)
    assert MARKUP[3] in page.title() and MARKUP[3] in page.locator("h1").inner_text()
    assert page.locator("#columns tbody th").all_inner_texts() == MARKUP[:4]
    shown = page.locator(".picture" if model == "tree" else "#effects").inner_text()
    assert all(text in shown for text in MARKUP[: 5 if model == "tree" else 2])
    assert page.locator("#sql pre").text_content() == export.to_sql(
        result.model, probabilities=True
    )
    assert not sticks_out(page)


def test_the_query_is_saved_as_it_was_exported(trained, written, opened):
    sql = export.to_sql(trained().model, probabilities=True)
    page = opened(written(trained()))
    with page.expect_download() as saving:
        page.get_by_role("button", name="Save").click()
    assert saving.value.path().read_bytes().decode() == sql


def test_without_scripts_the_tree_shows_as_text(trained, written, opened):
    page = opened(written(trained()), PHONE, java_script_enabled=False)
    assert "monthly_charge <= " in page.locator("#tree pre").inner_text()


def test_two_trees_in_a_notebook_fold_apart(trained, opened):
    cells = [trained("tree", target).model._repr_html_() for target in ("churn", "contract")]
    page = opened("<meta charset=utf-8>" + "".join(cells))
    first, second = page.locator(".clearwood-tree").all()
    before = second.locator(".node").count()
    card(first, 0).locator(".fold").click()
    assert (first.locator(".node").count(), second.locator(".node").count()) == (1, before)
    assert (
        before > 1 and "explain.split(model, X, y, node=0)" in first.locator(".panel").inner_text()
    )


def test_the_slider_shows_the_counts_of_another_cut_off(trained, written, opened):
    held_out = trained("linear").held_out
    page = opened(written(trained("linear")))
    page.locator(".slider input").press("PageDown")
    cut_off, flagged, found = page.locator("[data-shows]").all_inner_texts()[:3]
    is_flagged = held_out.probabilities[:, 1] >= float(cut_off[:-1]) / 100
    assert cut_off != "50%" and flagged.startswith(f"{is_flagged.sum()} ")
    assert found.startswith(f"{(held_out.truth[is_flagged] == 'yes').sum()} ")


def test_paper_gets_a_few_pages_with_the_whole_tree_and_matrix(trained, written, opened):
    page = opened(written(trained("boosting")))
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 6
    x = np.arange(600)
    result = with_tree({"x": x}, np.array([f"a long name, number {n}" for n in x // 20]))
    page = opened(written(result))
    before, screen = page.locator(".tree.diagram .node").count(), page.viewport_size
    page.emulate_media(media="print")
    page.locator(".tree.outline").wait_for()
    page.set_viewport_size(screen | {"width": 688})  # A4 less its margins
    assert page.locator(".node.leaf").count() == 30 and not sticks_out(page)
    assert page.locator(".matrix").bounding_box()["width"] <= 688
    page.set_viewport_size(screen)
    page.emulate_media(media="screen")
    page.locator(".tree.diagram").wait_for()
    assert page.locator(".node").count() == before


@pytest.mark.parametrize("width", [390, 1280])
def test_long_class_names_leave_the_matrix_whole(written, opened, width):
    x = np.arange(100.0)
    names = [
        f"The customer {does} the contract at the end of the year" for does in ("ends", "keeps")
    ]
    frame = pl.DataFrame({"x": x / 7, "y": np.where(x < 40, *names)})
    page = opened(written(train(frame, "y")), width)
    assert page.locator(".matrix").evaluate("it => it.offsetWidth <= it.parentNode.clientWidth")
    assert all(name in page.locator(".matrix").inner_text() for name in names)


@pytest.mark.parametrize("colours", [{"color_scheme": "dark"}, {"forced_colors": "active"}])
def test_axes_and_bars_stand_out_in_dark_mode_and_high_contrast(trained, written, opened, colours):
    page = opened(written(trained()), **colours)

    def lightness(selector):
        picture = Image.open(io.BytesIO(page.locator(selector).first.screenshot()))
        return np.asarray(picture.convert("L"), int)

    paper = np.median(lightness("#importance"))
    assert (paper < 60) == ("color_scheme" in colours)
    assert abs(lightness("#ranking .plot text") - paper).max() > 100
    for bar in ("#importance .fill", ".node .bar span"):
        assert abs(np.median(lightness(bar)) - paper) > 50


def test_a_phone_has_room_for_a_finger_and_the_verdict_in_view(trained, written, opened):
    page = opened(written(trained()), 390)
    heights = page.locator("a, summary, button:visible").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().height)"
    )
    assert min(heights) >= 44
    assert page.locator(".answers").bounding_box()["y"] < 600


def test_a_flagged_leaf_has_the_colour_of_its_answer(written, opened):
    x = np.arange(2000) % 2
    frame = pl.DataFrame({"x": x, "y": np.where(x & (np.arange(2000) % 5 == 0), "rare", "usual")})
    page = opened(written(train(frame, "y", costs={"missed": 10})))
    colours = "(keys) => keys.map((key) => [key.textContent, key.style.cssText])"
    legend = page.locator(".legend .key").evaluate_all(colours)
    assert sorted(page.locator(".leaf .answer").evaluate_all(colours)) == legend
