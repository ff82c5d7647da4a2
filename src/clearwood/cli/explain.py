"""`clearwood explain`: why a model does what it does."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from clearwood.cli.options import ModelFile, TableOptions, reads_table
from clearwood.cli.terminal import working
from clearwood.errors import ParameterError


@reads_table
def explain(
    model: ModelFile,
    file: Annotated[Path, typer.Argument(help="The rows. For --node, those it was fitted on.")],
    reading: TableOptions,
    node: Annotated[
        int | None, typer.Option(metavar="N", help="Show the splits that lost at a tree's node.")
    ] = None,
    row: Annotated[
        int | None, typer.Option(metavar="N", help="Explain one row's answer. The first is 0.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="Rank the columns by it, such as roc_auc.")
    ] = None,
) -> None:
    """Say which columns matter, why a node splits as it does, or why a row gets its answer."""
    if node is not None and row is not None:
        raise ParameterError("Pass --node or --row, not both.")
    if metric is not None and (node, row) != (None, None):
        raise ParameterError("--metric ranks the columns. Leave out --node and --row.")
    with working("Explaining"):
        from clearwood import load, read_table
        from clearwood.workflow import explaining

        loaded, rows = load(model), partial(read_table, file, **reading)
        if node is not None:
            text = explaining.explain_node(loaded, rows, node)
        elif row is not None:
            text = explaining.explain_row(loaded, rows, row)
        else:
            text = explaining.explain_columns(loaded, rows, metric)
    print(text)
