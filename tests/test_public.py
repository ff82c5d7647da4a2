"""The public names and signatures are a promise. public.txt lists them.

After adding to them on purpose, write the list again with `python tests/test_public.py`.
"""

import inspect
from functools import cached_property
from pathlib import Path

import typer

import clearwood
from clearwood import dask
from clearwood.cli import app
from clearwood.table import Table

LIST = Path(__file__).with_name("public.txt")


class _Named(str):
    """A default value whose own `repr` holds an address."""

    __repr__ = str.__str__


def signature(function):
    """Without annotations, whose spelling depends on the versions of Python and NumPy."""
    parameters = []
    for each in inspect.signature(function).parameters.values():
        default = _Named(each.default.__name__) if inspect.isroutine(each.default) else each.default
        if each.name not in ("self", "cls"):
            parameters.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(parameters))


def members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("clearwood")]
    for name in sorted({name for base in ours for name in vars(base) if name[0] != "_"}):
        member = inspect.getattr_static(kind, name)
        if inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            yield f"  .{name}{signature(getattr(kind, name))}"
        elif inspect.isdatadescriptor(member) or isinstance(member, cached_property):
            yield f"  .{name}"


def names(module, home):
    for name in sorted(module.__all__):
        thing, path = getattr(module, name), f"{home}.{name}"
        if inspect.ismodule(thing):
            yield from names(thing, path)
        elif inspect.isclass(thing) and issubclass(thing, BaseException):
            yield f"{path}: {', '.join(base.__name__ for base in thing.__bases__)}"
        elif inspect.isclass(thing):
            yield path + signature(thing.__init__)
            yield from members(thing)
        else:
            yield path + (signature(thing) if callable(thing) else "")


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        words = [word for parameter in command.params for word in parameter.opts]
        yield " ".join(["clearwood", name, *words])


def surface():
    tables = ["What read_table returns", *members(Table)]
    return [*names(clearwood, "clearwood"), *names(dask, "clearwood.dask"), *tables, *commands()]


def test_the_public_names_and_signatures_are_those_that_were_promised():
    assert surface() == LIST.read_text("utf-8").splitlines()


if __name__ == "__main__":
    LIST.write_text("\n".join(surface()) + "\n", "utf-8")
