"""The setting `forced_splits`, between the user's names and values and the engine's tests."""

import warnings
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import check_number, suggest
from clearwood.errors import DataWarning, ParameterError
from clearwood.table.encode import column_position
from clearwood.table.schema import Column, Schema
from clearwood.tree.grow_python import Split
from clearwood.tree.local_rows import Forced
from clearwood.tree.tree import NODE, SUBSET, THRESHOLD, Tree


def read_forced_splits(setting: Any, schema: Schema) -> list[Forced]:
    """Each entry as a column's number, or with a threshold or categories as a whole test."""
    entries = [] if setting is None else [setting] if isinstance(setting, str) else setting
    if not isinstance(entries, list | tuple):
        raise ParameterError(
            f"forced_splits must be a list such as ['sex', ('age', 65)], not {setting!r}."
        )
    names, forced = [column.name for column in schema.features], list[Forced]()
    for entry in entries:
        is_pair = isinstance(entry, list | tuple) and len(entry) == 2
        feature = column_position(entry[0] if is_pair else entry, names, "forced_splits")
        forced.append(_test(feature, schema.features[feature], entry[1]) if is_pair else feature)
    return forced


def nodes_of(tree: Tree, forced: Forced) -> NDArray[np.bool_]:
    """The nodes that make a forced split."""
    if not isinstance(forced, Split):
        return tree.nodes["is_forced"] & (tree.feature == forced)
    found = nodes_of(tree, int(forced.test["feature"]))
    for node in np.flatnonzero(found).tolist():
        same_threshold = tree.nodes["threshold"][node] == forced.test["threshold"]
        found[node] = same_threshold and np.array_equal(tree.categories(node), forced.listed)
    return found


def warn_of_unused(tree: Tree, forced: Sequence[Forced], setting: Any) -> None:
    for entry, each in zip(
        [setting] if isinstance(setting, str) else setting or (), forced, strict=True
    ):
        if not nodes_of(tree, each).any():
            warnings.warn(
                f"The tree does not make the forced split {entry!r}. No node has rows of different "
                "targets that it parts, within the limits on the tree's depth, size and leaves.",
                DataWarning,
                stacklevel=4,
            )


def _test(feature: int, column: Column, value: Any) -> Split:
    test, listed = np.zeros(1, NODE)[0], np.empty(0, np.uint32)
    test["feature"], test["n_children"] = feature, 2
    if column.is_categorical:
        values = value if isinstance(value, list | tuple | set) else [value]
        listed = np.unique([_code(column, each) for each in values]).astype(np.uint32)
        test["kind"], test["n_listed"] = SUBSET, len(listed)
    elif column.kind == "date":
        test["kind"], test["threshold"] = THRESHOLD, _seconds(column, value)
    else:
        check_number(f"In forced_splits, the threshold of {column.name!r}", value)
        test["kind"], test["threshold"] = THRESHOLD, value
    return Split(test, listed, 0.0)


def _code(column: Column, category: Any) -> int:
    texts = [str(each) for each in column.categories]
    if category in column.categories:
        return column.categories.index(category)
    if str(category) in texts:  # As it is printed, or typed on the command line.
        return texts.index(str(category))
    raise ParameterError(
        f"forced_splits gives {category!r}, which is no category of {column.name!r}. "
        f"{suggest(category, texts)}"
    )


def _seconds(column: Column, value: Any) -> float:
    try:
        if not isinstance(value, str | date | np.datetime64):
            raise ValueError
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        raise ParameterError(
            f"forced_splits gives {value!r} for {column.name!r}, which holds dates. Give one "
            "such as '2024-07-01'."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
