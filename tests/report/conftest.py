import shutil
from functools import cache

import pytest

from clearwood import datasets, train
from clearwood.report import write_report


@pytest.fixture(scope="package")
def trained():
    """trained(model, target): a result on the generated customers, made once."""
    settings = {
        "forest": {"n_estimators": 5, "max_depth": 5},
        "boosting": {"learning_rate": 0.4, "max_leaf_nodes": 6},
        "mlp": {"hidden_layer_sizes": (8,), "max_iter": 12},
    }

    @cache
    def result(model="tree", target="churn"):
        customers = datasets.make_customers(2100)
        return train(customers, target, model=model, settings=settings.get(model))

    return result


@pytest.fixture
def written(tmp_path):
    """written(result): the text of its report."""

    def text(result):
        write_report(result, tmp_path / "report.html")
        return (tmp_path / "report.html").read_bytes().decode()

    return text


@pytest.fixture(scope="module")
def browser(require):
    require(shutil.which("chromium"), "chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def opened(browser, tmp_path):
    """opened(html): the page, offline. Any request, script error or dialog fails the test."""
    trouble, contexts = [], []

    def page_of(html, width=1100, **options):
        path = tmp_path / f"page{len(contexts)}.html"
        path.write_bytes(html.encode())
        size = {"width": width, "height": 800}
        contexts.append(browser.new_context(viewport=size, offline=True, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(120_000)  # A busy machine is no fault of the page's.
        page.on("request", lambda sent: sent.url == path.as_uri() or trouble.append(sent.url))
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        return page

    yield page_of
    for context in contexts:
        context.close()
    assert trouble == []
