"""The manual's Python blocks run, and its links lead somewhere."""

import ast
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n```output\n(.*?)^```)?", re.MULTILINE | re.DOTALL)


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def blocks(page):
    return BLOCK.findall(page.read_text("utf-8"))


def defined(source):
    """The functions and classes of a file, and each method as Class.method."""
    for node in ast.parse(source.read_text("utf-8")).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
            yield from (f"{node.name}.{each.name}" for each in node.body if hasattr(each, "name"))


@each_page([page for page in PAGES if blocks(page)])
@pytest.mark.filterwarnings("error::clearwood.errors.ClearwoodWarning")
def test_the_code_runs_and_prints_what_the_page_shows(page, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "__main__"}
    for code, shown in blocks(page):
        for name in re.findall(r"watermelon_[\w.]+\.csv", code):  # Readers bring the book's tables.
            shutil.copyfile(request.getfixturevalue("tables") / name, name)
        exec(compile(code, page.name, "exec"), namespace)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()


@each_page(PAGES)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@each_page(PAGES)
def test_a_function_that_a_link_names_is_in_that_file(page):
    for name, target in re.findall(r"\[`([\w.]+)`\]\((\S+?\.py)\)", page.read_text("utf-8")):
        source = page.parent / target
        assert name in {source.name, source.stem, *defined(source)}
