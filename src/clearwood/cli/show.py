"""`clearwood show`: a saved model in words."""

from clearwood.cli.options import ModelFile


def show(model: ModelFile) -> None:
    """Print a saved model, and the columns that it needs."""
    from clearwood.store import load
    from clearwood.workflow.summary import describe_model

    print(describe_model(load(model)))
