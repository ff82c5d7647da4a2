"""Any model in words, with the user's own column and category names."""

from collections.abc import Callable
from typing import Any

from clearwood._checks import check_number
from clearwood.errors import ParameterError
from clearwood.export.rules import rules_text
from clearwood.export.shown import check_model, shown_tree
from clearwood.tree.display.text import tree_text

_GLIMPSE = 3  # The levels shown of the first of many trees.


def to_text(
    model: Any, *, rules: bool = False, max_depth: int | None = None, tree: int | None = None
) -> str:
    """A tree, a summary of many trees, or a table of coefficients, centres or layers.

    rules: write a tree as an if-then rule for each leaf, with the training rows that it covers.
    max_depth: show only so many levels of a tree.
    tree: the number of the one tree to show of a forest or boosting model, counting from 0.
    """
    check_model(model)
    check_number("max_depth", max_depth, at_least=0, whole=True, optional=True)
    description = model.describe()
    if not description.n_trees:
        if rules or max_depth is not None or tree is not None:
            raise ParameterError(
                f"A {model.name} has no trees, so no rules, depth or tree can be chosen."
            )
        return str(description)

    def written(depth: int | None) -> str:
        shown = shown_tree(description, tree or 0)
        write: Callable[..., str] = rules_text if rules else tree_text
        return write(shown.tree, shown.schema, shown.outcome, depth)

    if tree is not None:
        return written(max_depth)
    if description.is_one_tree:
        return "\n\n".join([*map(str, description.sections), written(max_depth)])
    depth = _GLIMPSE if max_depth is None and not rules else max_depth
    top = "" if depth is None else f", to depth {depth}"
    return f"{description}\n\nThe first tree{top}:\n{written(depth)}"
