"""What a reader does with the page, in Chromium and in Firefox."""

import shutil

import numpy as np
import polars as pl
import pytest
from browser_tabs import ChromiumTab, Firefox

from clearwood import DecisionTreeClassifier, DecisionTreeRegressor, export, train

NARROW, WIDE = 500, 1280  # Firefox makes no narrower window.


@pytest.fixture(scope="module")
def firefox(require, tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    require(program, "firefox-esr on the PATH")
    browser = Firefox(program, tmp_path_factory.mktemp("profile"))
    try:
        browser.connect()
        yield browser
    finally:
        browser.close()


@pytest.fixture(params=["chromium", "firefox"])
def tab_of(request, tmp_path):
    """tab_of(html, width): the page in each browser in turn."""

    def tab(html, width=WIDE):
        if request.param == "chromium":
            return ChromiumTab(request.getfixturevalue("opened")(html, width))
        path = tmp_path / "page.html"
        path.write_bytes(html.encode())
        return request.getfixturevalue("firefox").open(path, width)

    return tab


@pytest.fixture(scope="module")
def deep():
    """A tree of 51 nodes, with more levels than fit side by side."""
    x = np.arange(26.0)
    model = DecisionTreeRegressor().fit(pl.DataFrame({"a long name": x}), 1.8**x)
    assert model.node_count_ == 51 and model.get_depth() > 8
    return model


def alone(model):
    return f"<!doctype html><meta charset=utf-8>{model._repr_html_()}"


def card(node):
    return f'.node[data-node="{node}"]'


def in_view(tab):
    return tab.ask("all('.node').map((card) => card.dataset.node)")


def go_to(tab, node):
    tab.click("input[type=number]")
    tab.press(*str(node))
    tab.click(".tools button:not([type])")


def test_the_tree_folds_by_mouse_and_by_keyboard(trained, written, tab_of):
    tree = trained().model.tree_
    tab = tab_of(written(trained()))
    tab.click(f"{card(0)} .fold")
    assert tab.count(".node") == 1
    tab.press("ArrowRight", "ArrowDown", "Enter")
    assert tab.text(".panel .title").startswith("Node 1 ")
    tab.click("[name=unfold]")
    assert (tab.count(".node"), tab.count(".node.leaf")) == (tree.node_count, tree.is_leaf.sum())


def test_the_whole_tree_fits_the_width_and_zooms(deep, tab_of):
    tab = tab_of(alone(deep))
    assert tab.count(".node") < 51
    tab.click("[name=unfold]")
    boxes = tab.ask("all('.node').map((card) => card.getBoundingClientRect().toJSON())")
    assert len(boxes) == 51 and all(0 <= box["left"] < box["right"] <= WIDE for box in boxes)
    before = tab.box(card(0))["width"]
    tab.click("[name=larger]")
    assert tab.box(card(0))["width"] > 1.1 * before
    tab.click("[name=fit]")
    assert tab.box(card(0))["width"] == pytest.approx(before)
    numbers = tab.ask("all('.number').map((number) => number.textContent)")
    assert sorted(numbers) == sorted(f"#{node}" for node in range(51))


@pytest.mark.parametrize("width", [NARROW, WIDE])
def test_folding_undoes_unfolding(deep, tab_of, width):
    tab = tab_of(alone(deep), width)
    before = in_view(tab)
    node = tab.ask("all('[aria-expanded=false]').at(-1).dataset.node")
    tab.click(f"{card(node)} .fold")
    assert set(in_view(tab)) > set(before)
    tab.click(f"{card(node)} .fold")
    assert in_view(tab) == before


@pytest.mark.parametrize("width", [NARROW, WIDE])
def test_one_click_shows_a_whole_condition_and_escape_closes_it(tab_of, width):
    shops = [f"shop number {shop}" for shop in range(120)]
    model = DecisionTreeClassifier().fit(pl.DataFrame({"shop": shops * 9}), [0, 1] * 60 * 9)
    tab = tab_of(alone(model), width)
    assert "and 48 more" in tab.text(card(2))
    tab.click(card(2))
    listed = tab.text(".whole").removeprefix("Its condition: shop in {").removesuffix("}")
    assert set(listed.split(", ")) in (set(shops[::2]), set(shops[1::2]))
    assert tab.shows(".title") and tab.shows(card(2))
    tab.ask("one('[name=close]').focus()")
    tab.press("Escape")
    assert tab.count(".pinned") == 0


@pytest.mark.parametrize("width", [NARROW, WIDE])
def test_the_last_node_of_a_tree_1499_deep_can_be_reached(tab_of, width):
    x = np.arange(1500)
    model = DecisionTreeClassifier().fit(x[:, None], x % 2)
    assert model.get_depth() == 1499
    tab = tab_of(alone(model), width)
    go_to(tab, 2998)
    assert tab.shows(card(2998)) and "1,490 more conditions" in tab.text(".panel")
    assert tab.ask("document.documentElement.scrollWidth <= innerWidth")


def test_a_split_into_many_branches_shows_them_a_few_at_a_time(written, tab_of):
    shops = np.arange(600) % 60
    frame = pl.DataFrame({"shop": [f"s{shop}" for shop in shops], "y": shops % 2})
    tab = tab_of(written(train(frame, "y", model="id3", keep="shop")))
    assert tab.count(".node.leaf") == 12
    tab.click(".node.more")
    tab.click(".node.more")
    assert tab.count(".node.leaf") == 60


def test_the_query_is_copied_as_it_was_exported_and_the_button_resets(trained, written, tab_of):
    tab = tab_of(written(trained()).replace("<main>", "<main><textarea></textarea>"))
    tab.click(".query button")
    tab.wait_for("one('.query button').textContent === 'Copied'")
    tab.click("textarea")
    tab.press("Control+v")
    tab.wait_for("one('textarea').value")
    assert tab.ask("one('textarea').value") == export.to_sql(trained().model, probabilities=True)
    tab.wait_for("one('.query button').textContent === 'Copy'")
