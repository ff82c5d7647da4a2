"""`clearwood show`: a saved model in words."""

from clearwood.cli.options import ModelFile
from clearwood.cli.terminal import working


def show(model: ModelFile) -> None:
    """Print a saved model, and the columns that it needs."""
    with working("Describing the model"):
        from clearwood.store import load
        from clearwood.workflow.summary import describe_model

        text = describe_model(load(model))
    print(text)
