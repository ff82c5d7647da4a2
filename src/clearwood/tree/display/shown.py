"""One tree of a model, with all that it takes to write or draw it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from clearwood.table.schema import Schema
from clearwood.tree.tree import Tree


@dataclass(frozen=True)
class ShownTree:
    """tree: numbered from its own root. name: of the model's class.

    outcome: a node's answer and its support in words, as in "yes  (81% of 633 rows)".
    target: what the answers are values of; empty for the steps of boosting.
    classes: the labels, if a node's value is a share for each of them.
    """

    tree: Tree
    schema: Schema
    outcome: Callable[[int], str]
    name: str
    target: str = ""
    classes: tuple[Any, ...] = ()
