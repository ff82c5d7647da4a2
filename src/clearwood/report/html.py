"""From a template to one HTML file, in which users' text stays text."""

import hashlib
from base64 import b64encode
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from clearwood import __version__
from clearwood._axes import number
from clearwood._text import counted, one_line
from clearwood.report import figures
from clearwood.tree.display import picture


def render(template: str, **values: Any) -> str:
    """A template that extends layout.html. It escapes all that it is given, and runs no script
    but the page's own and the tree's."""
    environment = Environment(
        loader=PackageLoader("clearwood.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        amount=figures.amount,
        counted=counted,
        name=figures.name,
        number=number,
        percent=figures.percent,
        one_line=one_line,
    )
    script = files("clearwood.report").joinpath("templates/page.js").read_text("utf-8")
    return environment.get_template(template).render(
        version=__version__,
        script=script,
        script_hashes=[_hash(script), _hash(picture.script())],
        **values,
    )


def _hash(script: str) -> str:
    """How a content security policy names a script that may run."""
    return f"'sha256-{b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
