"""The rows to train, validate and test on, with all copies of an image in one of the three."""

import warnings
from collections.abc import Sequence

import numpy as np

from clearwood._text import counted
from clearwood.errors import DataWarning
from clearwood.splitting import Splitter
from clearwood.zoo.base import Array
from clearwood.zoo.common.copies import groups_of_copies

TEST_SHARE, VALIDATION_SHARE, MOST_VALIDATION_ROWS = 0.15, 0.1, 5000
_FEWEST_GROUPS = 3  # One for each part.


def three_parts(splits: Array, strata: Array, groups: Array) -> tuple[Array, Array, Array]:
    """Keep the user's own parts, and hold out those that are missing, alike for every seed.

    A missing part takes its share of each stratum. Rows of one of the `groups` stay together.
    """
    train, validation, test = (np.flatnonzero(splits == s) for s in ("train", "validation", "test"))
    validation = _without_copies(validation, test, strata, groups, "validation")
    train = _without_copies(train, np.r_[validation, test], strata, groups, "training")

    def held_out(share: float, most: int) -> list[Array]:
        n_groups = len(np.unique(groups[train]))
        count = min(max(1, round(share * n_groups)), most)
        splitter = Splitter(len(train), groups[train])
        return [train[side] for side in splitter.hold_out(count / n_groups, 0, strata[train])]

    if not len(test):
        train, test = held_out(TEST_SHARE, len(train))
    if not len(validation):
        train, validation = held_out(VALIDATION_SHARE, MOST_VALIDATION_ROWS)
    return train, validation, test


def parts_of_images(
    images: Sequence[Array] | Array, splits: Array, joins_copies: bool
) -> tuple[tuple[Array, Array, Array], Array]:
    """The three parts of images that have no classes, and each image's group of copies."""
    strata, groups = np.zeros(len(splits), int), np.arange(len(splits))
    if joins_copies:
        groups = separable(groups_of_copies(images), splits, strata)
    return three_parts(splits, strata, groups), groups


def separable(groups: Array, splits: Array, strata: Array) -> Array:
    """The groups, except in a stratum that has too few to split. There, each row is its own."""
    groups, n_alike = groups.copy(), 0
    can_split = len(np.unique(groups[splits == "train"])) >= _FEWEST_GROUPS
    for stratum in np.unique(strata):
        rows = np.flatnonzero((strata == stratum) & (splits == "train"))
        count = len(np.unique(groups[rows]))
        if count < _FEWEST_GROUPS and len(rows) > (2 * count if can_split else count):
            groups[rows], n_alike = len(groups) + rows, n_alike + len(rows)
    if n_alike:
        message = (
            f"{n_alike:,} images look like copies of too few others to be kept on one side of a "
            "split. So the scores flatter the model. Add different images."
        )
        warnings.warn(message, DataWarning, stacklevel=2)
    return groups


def _without_copies(rows: Array, held: Array, strata: Array, groups: Array, part: str) -> Array:
    """The rows that show none of the images that the user holds out, unless too few are left."""
    is_copy = np.isin(groups[rows], groups[held])
    if not is_copy.any():
        return rows
    kept = rows[~is_copy]
    is_enough = len(np.unique(groups[kept])) >= _FEWEST_GROUPS
    is_enough &= len(np.unique(strata[kept])) == len(np.unique(strata[rows]))
    outcome = (
        "They are left out, so that they cannot flatter the scores."
        if is_enough
        else "Too few would be left without them, so the scores flatter. Hold out other images."
    )
    found = counted(int(is_copy.sum()), "image")
    message = f"The {part} part has {found} that may be copies of held-out ones. {outcome}"
    warnings.warn(message, DataWarning, stacklevel=2)
    return kept if is_enough else rows
