"""`clearwood export`: a saved model in a form that needs no Clearwood."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from clearwood.cli.options import ModelFile, TableOptions, reads_table
from clearwood.errors import ExportError, ModelFileError, ParameterError

# The options that each form takes.
_FORMS = {
    "text": ("rules", "max_depth", "tree"),
    "dot": ("max_depth", "tree"),
    "sql": ("dialect", "table", "verify", "database", "probabilities"),
    "onnx": ("verify", "probabilities"),
}
_LARGE_QUERY = 10_000_000


def _option(value: str, text: str) -> Any:
    return typer.Option(metavar=value, help=text, show_default=False)


@reads_table
def export(
    model: ModelFile,
    to: Annotated[str, _option("FORM", "text, dot (Graphviz), sql or onnx.")],
    reading: TableOptions,
    out: Annotated[Path | None, _option("FILE", "Write here, not to standard output.")] = None,
    verify: Annotated[
        Path | None, _option("FILE", "Run the SQL or ONNX on these rows or images, and compare.")
    ] = None,
    dialect: Annotated[
        str | None, _option("NAME", "SQL for duckdb (the default), sqlite or postgresql.")
    ] = None,
    table: Annotated[str | None, _option("NAME", "The table to query, if not `data`.")] = None,
    database: Annotated[str | None, _option("URL", "The PostgreSQL server for --verify.")] = None,
    rules: Annotated[bool, typer.Option("--rules", help="Text as flat if-then rules.")] = False,
    max_depth: Annotated[int | None, _option("N", "Show only so many levels of a tree.")] = None,
    tree: Annotated[int | None, _option("N", "Which of many trees to show, from 0.")] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="In SQL, add each class's probability.")
    ] = False,
) -> None:
    """Write a model as text, a Graphviz picture, a SQL query or ONNX."""
    from clearwood import export as exports
    from clearwood._files import write_atomically
    from clearwood.cli.outputs import check_outputs
    from clearwood.cli.terminal import say, working

    settings = {"dialect": dialect, "table": table, "max_depth": max_depth, "tree": tree}
    settings = {name: value for name, value in settings.items() if value is not None}
    settings |= {"rules": True} if rules else {}
    others = {"verify": verify, "database": database, "probabilities": probabilities}
    _check_options(to, [*settings, *(name for name, value in others.items() if value)])
    settings |= {"probabilities": probabilities} if to == "sql" else {}
    if verify is None and (database or any(reading.values())):
        raise ParameterError("--database and the options for reading a table need --verify FILE.")
    if to == "onnx" and out is None and verify is None:
        raise ParameterError("ONNX is no text. Name a file for it, as in --out model.onnx.")
    check_outputs({"--out": out}, [model, verify])

    with working("Exporting"):
        fitted = _load(model, to)
        exported = getattr(exports, f"to_{to}")(fitted, **settings)
        content = exported.SerializeToString() if to == "onnx" else f"{exported}\n".encode()
    if to == "sql" and len(content) > _LARGE_QUERY:
        say(
            f"Warning: the query has {len(content) / 1e6:,.0f} MB, and a database may take minutes "
            "to plan it. ONNX suits a model of this size better."
        )
    is_printed = out is None and to != "onnx"
    if is_printed and to == "sql" and sys.stdout.isatty():
        _check_printable(exported)
    if verify is not None:
        engine = "onnx" if to == "onnx" else dialect or "duckdb"
        with working("Verifying"):
            result = exports.verify(
                fitted, verify, engine, database=database, probabilities=probabilities, **reading
            )
        for note in result.notes:
            say(f"Warning: {note.message}")
        print(result, file=sys.stderr if is_printed else sys.stdout)
        if not result.passed:
            raise typer.Exit(1)
    if out is not None:
        write_atomically(out, content)
        say(f"Wrote {out}.")
    elif is_printed:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()


def _load(path: Path, form: str) -> Any:
    """A model of a table, or one of the zoo, which may be given by its folder."""
    from clearwood import store, zoo

    try:
        if not path.is_dir():
            return store.load(path)
    except ModelFileError as error:
        if "holds a saved zoo model" not in str(error):
            raise
    model = zoo.load(path)
    if form != "onnx":
        raise ExportError(f"{path} is a model of the zoo, whose only export is --to onnx.")
    return model


def _check_options(form: str, given: list[str]) -> None:
    from clearwood._checks import check_choice

    check_choice("--to", form, _FORMS)
    for name in given:
        if name not in _FORMS[form]:
            others = " or ".join(other for other, names in _FORMS.items() if name in names)
            raise ParameterError(f"--{name.replace('_', '-')} is for --to {others}, not {form}.")


def _check_printable(query: str) -> None:
    """A terminal is shown escapes in place of control characters, and a name has none in SQL."""
    from clearwood._text import printable

    if printable(query, keep="\n") != query:
        raise ParameterError(
            "A name in the query holds a control character, which a terminal cannot show. "
            "Write the query to a file, as in --out model.sql."
        )
