"""How generated images compare with real ones, by their pixels alone. All images are uint8."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clearwood import nn
from clearwood._threads import blocks
from clearwood.zoo.base import Array

_DIRECTIONS = 256
_BLOCK_ROWS = 2048
_CLEARLY_WORSE = 1.3
_PATCH_SIDE, _N_PATCHES = 5, 8192


def distance(first: Array, second: Array) -> float:
    """The sliced Wasserstein distance between two sets of whole images, with white as 1.

    It sees colours and where they lie, but hardly whether neighbouring pixels fit together.
    """
    return _sliced_wasserstein(_rows(first), _rows(second), _DIRECTIONS)


def patch_distance(samples: Array, real: Array) -> float:
    """The same between small patches, which show edges and texture (Karras et al. 2018, section 5).

    It is the mean over the images at their own size and halved again and again, in units of the
    real patches' contrast. So noise and blur are both far from real images.
    """
    sets, distances = [images * np.float32(1 / 255) for images in (samples, real)], []
    while min(sets[0].shape[1:3]) >= _PATCH_SIDE:
        ours, theirs = map(_patches, sets)
        contrast = max(float(theirs.std()), 1 / 255)
        distances.append(_sliced_wasserstein(ours, theirs, _DIRECTIONS // 4) / contrast)
        sets = [nn.avg_pool2d(images, 2).data for images in sets]
    return float(np.mean(distances))


def _patches(images: Array) -> Array:
    """Rows of patches from random places, each less its own mean colour."""
    windows = sliding_window_view(images, _PATCH_SIDE, axis=1)
    windows = sliding_window_view(windows, _PATCH_SIDE, axis=2)
    places = np.random.default_rng(0).integers(windows.shape[:3], size=(_N_PATCHES, 3))
    patches = windows[*places.T]
    return (patches - patches.mean(axis=(2, 3), keepdims=True)).reshape(_N_PATCHES, -1)


def _sliced_wasserstein(first: Array, second: Array, n_directions: int) -> float:
    """Between two sets of rows (Rabin et al. 2011).

    Along one direction, the cheapest way to move a set onto another matches their quantiles.
    """
    shape = first.shape[1], n_directions
    directions = np.random.default_rng(0).standard_normal(shape, np.float32)
    directions /= np.linalg.norm(directions, axis=0)
    levels = (np.arange(100) + 0.5) / 100
    ours, theirs = (
        np.sort(rows @ directions, axis=0)[(levels * len(rows)).astype(int)]
        for rows in (first, second)
    )
    return float(np.abs(ours - theirs).mean())


def nearest(images: Array, others: Array, own: Array | None = None) -> tuple[Array, Array]:
    """The row of `others` that is nearest to each image, and how far it is.

    own: where each image itself lies in `others`, to be passed over.
    """
    rows = _rows(images)
    places, least = np.zeros(len(rows), np.intp), np.full(len(rows), np.inf)
    for block in blocks(len(others), _BLOCK_ROWS):
        candidates = _rows(others[block])
        # |a - b|² = |a|² - 2 a·b + |b|², whose first term is the same for all b.
        squares = np.square(candidates).sum(axis=1) - 2 * (rows @ candidates.T)
        if own is not None:
            squares[own[:, np.newaxis] == np.arange(block.start, block.stop)] = np.inf
        closer = squares.min(axis=1) < least
        places[closer] = block.start + squares.argmin(axis=1)[closer]
        least = np.minimum(least, squares.min(axis=1))
    return places, np.linalg.norm(rows - _rows(others[places]), axis=1)


def variety(samples: Array, real: Array) -> float:
    """How far a sample is from the nearest other, relative to as many real images."""
    own = np.arange(min(len(samples), len(real)))
    return _ratio(*(nearest(each[own], each[own], own)[1] for each in (samples, real)))


def novelty(samples: Array, real: Array, rows: Array) -> float:
    """How far a sample is from the nearest real image, relative to these rows of `real`."""
    return _ratio(nearest(samples, real)[1], nearest(real[rows], real, rows)[1])


def is_near_best(distances: Sequence[float]) -> bool:
    """Whether the last is about the least. Pixels show a relapse well, but not finer progress."""
    return distances[-1] <= _CLEARLY_WORSE * min(distances)


def _ratio(ours: Array, theirs: Array) -> float:
    # Real images that all have a twin are 0 apart, and one grey level stands in for that.
    return float(ours.mean() / max(theirs.mean(), 1 / 255))


def _rows(images: Array) -> Array:
    return images.reshape(len(images), -1) * np.float32(1 / 255)
