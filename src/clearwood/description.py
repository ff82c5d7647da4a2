"""What a fitted model says of itself, for the text export, the notebook and the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from clearwood._text import tabulate

if TYPE_CHECKING:
    from clearwood.tree.display.shown import ShownTree

__all__ = ["Description", "Section"]

_LINKS = {
    "identity": "the prediction",
    "exp": "the logarithm of the prediction",
    "sigmoid": "the log-odds of {second!r}",
    "softmax": "a score for each class, and the highest wins",
}


@dataclass(frozen=True)
class Section:
    """Some words, a table, or both. Each row of the table is a name and then figures.

    constant: a row that stands apart from the others, such as an intercept. It is shown even where
        a long table is cut short.
    """

    words: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    constant: Sequence[str] = ()

    def __str__(self) -> str:
        rows = [*self.rows, self.constant] if self.constant else self.rows
        table = tabulate([self.header, *rows]) if rows else ""
        return "\n\n".join(part for part in (self.words, table) if part)


@dataclass(frozen=True)
class Description:
    """`str` of it is its sections as text.

    n_trees, tree: how many trees the model has, and a function that gives one by its number.
    is_one_tree: whether that tree is the whole model, so that a leaf's answer is the prediction.
    picture: a function that draws the model as a piece of HTML.
    """

    sections: Sequence[Section] = ()
    n_trees: int = 0
    tree: "Callable[[int], ShownTree] | None" = None
    is_one_tree: bool = False
    picture: Callable[[], str] | None = None

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.sections))


def raw_score_meaning(model: Any, link: str) -> str:
    """What the sum that goes into a model's link is, in words."""
    return _LINKS[link].format(second=model.classes_.tolist()[-1] if link == "sigmoid" else None)
