"""A MkDocs hook that fills api.md with the signature and docstring of each public name."""

import inspect
import re
import textwrap
from dataclasses import fields, is_dataclass
from importlib import import_module

import clearwood

PLACE = "<!-- The docstrings go here. -->"
# Not to be imported, but public as what a public function returns.
RETURNED = {
    "clearwood": ["table.table.Table", "table.grid.Note", "workflow.result.Result",
                  "workflow.result.HeldOut", "workflow.result.Search",
                  "workflow.subgroups.Subgroup",
                  "workflow.decisions.calibration.Calibration", "workflow.decisions.costs.Decision",
                  "workflow.decisions.coverage.Coverage", "models.additive.terms.Term",
                  "drift.result.Check", "drift.result.Drift"],
    "clearwood.debug": ["debug.findings.Diagnosis", "debug.findings.Finding",
                        "debug.gradients.GradientCheck", "debug.differential.Comparison"],
    "clearwood.explain": ["explain.contributions.Contributions", "explain.permutation.Importances",
                          "explain.reasons.Reasons", "explain.effects.Curve",
                          "explain.splits.SplitExplanation", "explain.splits.Candidate"],
    "clearwood.export": ["export.verification.Verification"],
    "clearwood.model_selection": ["model_selection.CrossValidation"],
    "clearwood.zoo": ["zoo.base.Output", "zoo.training.Progress"],
}  # fmt: skip
SETTING = re.compile(r"^(\w+(?:, \w+)*): ")
ITEM = re.compile(r"\n(?=\w+(?:, \w+)*: |- )|(?<=\.) (?=[a-z_]+: )")


def on_page_markdown(markdown, **_):
    if PLACE not in markdown:
        return markdown
    parts = [*_module(clearwood), *_module(import_module("clearwood.dask"))]
    entries = re.sub(r"\bdocs/([\w-]+\.md)", r"[\g<0>](\1)", "\n\n".join(parts))
    return markdown.replace(PLACE, entries)


def _module(module, name=None):
    name = name or module.__name__
    members = {each: getattr(module, each) for each in module.__all__}
    yield f"## {name}"
    if module is not clearwood:
        yield _prose(module.__doc__.partition("\n")[0])
    for each, member in members.items():
        if not inspect.ismodule(member):
            yield from _entry(each, member)
    for path in RETURNED.get(name, ()):
        home, _, each = path.rpartition(".")
        yield from _entry(each, getattr(import_module(f"clearwood.{home}"), each), returned=True)
    for each, member in members.items():
        if inspect.ismodule(member) and each != "dask":
            yield from _module(member, f"{name}.{each}")


def _entry(name, member, returned=False):
    yield f"### {_escaped(name)}"
    if returned:
        yield "*Returned only.*"
    elif not (inspect.isclass(member) and issubclass(member, Exception)):
        call = textwrap.fill(_call(name, member), 80, subsequent_indent="    ")
        yield f"```python\n{call}\n```"
    if not inspect.isclass(member):
        yield _prose(inspect.getdoc(member) or "")
        return
    # Settings that several models share are described once, in the dataclass that has them.
    for owner in member.__mro__:
        own = vars(owner).get("__doc__") or ""
        if owner is member or (is_dataclass(owner) and re.search(r"^ *\w[\w, ]*: ", own, re.M)):
            yield _prose(re.sub(r"^The settings (of|that) .*?\.\s+", "", inspect.cleandoc(own)))
    declared = (
        [each for each in fields(member) if each.name[0] != "_"] if is_dataclass(member) else []
    )
    if returned and declared:
        yield f"Attributes: {', '.join(f'`{each.name}`' for each in declared)}."
    for each in declared:
        if meaning := each.metadata.get("meaning"):  # A setting of the zoo.
            yield _escaped(f"- `{each.name}`: {meaning}")
    if methods := list(_methods(member)):
        yield from ["**Methods and properties**", *methods]


def _methods(kind):
    """Those of a public parent, such as `Module`, are listed there alone."""
    public = (clearwood.BaseEstimator, clearwood.nn.Module, clearwood.nn.Optimizer)
    for name in dir(kind):
        owner = next(each for each in kind.__mro__ if name in vars(each))
        is_ours = owner.__module__.startswith("clearwood") and (
            owner is kind or owner not in public
        )
        if name[0] == "_" or not is_ours:
            continue
        member = getattr(kind, name)
        if inspect.isroutine(member) or isinstance(member, property):
            call = _call(name, member) if callable(member) else name
            words = textwrap.indent(_prose(inspect.getdoc(member) or ""), "    ").strip()
            yield f"- `{call}`{': ' * bool(words)}{words}"


def _call(name, function):
    signature = inspect.signature(function)
    parameters = [
        each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def _prose(docstring):
    """A docstring as Markdown, in which a sentence that starts "name: " is an item of a list."""
    paragraphs = []
    for paragraph in docstring.split("\n\n"):
        if paragraph.startswith("    "):
            paragraphs.append(f"```text\n{textwrap.dedent(paragraph)}\n```")
            continue
        for item in ITEM.split(paragraph):
            paragraphs.append(_escaped(SETTING.sub(r"- `\1`: ", " ".join(item.split()))))
    return "\n\n".join(paragraphs)


def _escaped(text):
    """With the signs of formulas kept from Markdown, outside `code`."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"[*_\[\]]", r"\\\g<0>", part).replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)
