"""`clearwood show`: a saved model in words."""

from pathlib import Path
from typing import Annotated

import typer


def show(
    model: Annotated[Path, typer.Argument(help="A model file, as `fit --out` writes it.")],
) -> None:
    """Print a saved model, and the columns that it needs."""
    from clearwood.store import load
    from clearwood.workflow.summary import describe_model

    print(describe_model(load(model)))
