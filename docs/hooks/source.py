"""A MkDocs hook that brings into the site what the pages link to outside docs/.

In the repository, `../src/clearwood/base.py` is a file. In the site it is a page that shows that
file, and a link to a folder leads to a list of its files.
"""

import ast
import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).resolve().parents[2]
OUTSIDE = re.compile(r"\[([^\]]*)\]\(\.\./([^)#\s]+?)/?\)")
FRONT_MATTER = "---\nhide: [toc]\nsearch: {exclude: true}\n---"


def on_files(files, config):
    pages = files.documentation_pages()
    pending = {ROOT / path for page in pages for _, path in OUTSIDE.findall(page.content_string)}
    done = set()
    while pending:
        path = pending.pop()
        done.add(path)
        if path.is_dir():
            pending |= set(_members(path)) - done
        if path.exists():  # A link to nothing is left for MkDocs to report.
            body = _listing(path) if path.is_dir() else _code(path)
            text = f"{FRONT_MATTER}\n# `{_name(path)}`\n\n{body}"
            hidden = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, _page(path), content=text, inclusion=hidden))
    return files


def on_page_markdown(markdown, page, **_):
    if page.file.generated_by:
        return markdown
    return OUTSIDE.sub(lambda link: _link(link[1], ROOT / link[2]), markdown)


def on_page_content(html, page, **_):
    """MkDocs checks links to anchors, but does not look for them in blocks of code."""
    page.present_anchor_ids |= set(re.findall(r'id="(__codelineno-[\d-]+)"', html))


def _link(words, path):
    """Words such as `scan` or `Tree.pruned` lead to the line that defines them."""
    node = None
    if path.suffix == ".py" and path.exists():
        node = ast.parse(path.read_text("utf-8"))
        for name in words.strip("`").split("."):
            inner = node.body if node else ()
            node = next((each for each in inner if getattr(each, "name", None) == name), None)
    return f"[{words}]({_page(path)}{f'#__codelineno-0-{node.lineno}' if node else ''})"


def _name(path):
    return path.relative_to(ROOT).as_posix()


def _page(path):
    return f"source/{_name(path)}.md"


def _members(folder):
    paths = [*folder.glob("*.py"), *(each.parent for each in folder.glob("*/__init__.py"))]
    return sorted(paths)


def _summary(path):
    source = path / "__init__.py" if path.is_dir() else path
    return ast.get_docstring(ast.parse(source.read_text("utf-8"))) or ""


def _listing(folder):
    lines = ["| File | What it holds |", "| --- | --- |"]
    for path in _members(folder):
        first = _summary(path).partition("\n")[0].replace("|", "\\|")
        lines.append(f"| [`{path.name}`]({folder.name}/{path.name}.md) | {first} |")
    guide = _summary(folder) if (folder / "__init__.py").exists() else ""
    return (f"```text\n{guide}\n```\n\n" if "\n" in guide else "") + "\n".join(lines)


def _code(path):
    language = "python" if path.suffix == ".py" else "text"
    return f'````{language} linenums="1"\n{path.read_text("utf-8")}````'
