"""The report of `check`: one HTML file with the columns that have drifted, and the scores."""

from clearwood._files import FilePath, write_atomically
from clearwood.drift import Check
from clearwood.report.html import render

MOST_CHARTS = 24


def write_check(found: Check, path: FilePath, title: str = "a later table") -> None:
    """Write what `check` found. `title` names the table."""
    page = render("check.html", found=found, title=title, most_charts=MOST_CHARTS)
    write_atomically(path, page.encode(errors="backslashreplace"))
