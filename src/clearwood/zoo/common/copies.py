"""Which images are copies of each other, though resized, saved anew, brightened or mirrored.

Images are compared by the correlation of their grey thumbnails. A high one is not enough, since
different handwritten ones look much alike too. A copy must also be far nearer than the image's
other neighbours are, as in the ratio test of Lowe (2004, section 7.1).
"""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

from clearwood._threads import blocks
from clearwood.errors import import_extra
from clearwood.zoo.base import Array

_SIDE = 16
_WIDEST_GAP = 0.1  # From a correlation of 1.
_BUSY_PIXELS = 80  # Of a thumbnail's 256. In most photographs, more than these carry the contrast.
_NEIGHBOUR, _RATIO = 16, 0.4  # A copy is at most so far away, relative to the 16th nearest image.
_MOST_PAIRS, _BLOCK_ROWS = 25_000_000, 256


def groups_of_copies(images: Sequence[Array] | Array) -> Array:
    """For each image (height, width, channels) of uint8, the first row that shows the same."""
    firsts: dict[bytes, int] = {}
    digests = (hashlib.sha256(image.tobytes()).digest() for image in images)
    identical = [firsts.setdefault(digest, row) for row, digest in enumerate(digests)]
    distinct, places = np.unique(identical, return_inverse=True)
    thumbnails = np.stack([_thumbnail(images[row]) for row in distinct])
    # Two thin strokes, or two tiny images, are easily alike by chance. So the fewer pixels carry an
    # image's contrast, by their participation ratio, the closer its copy must be.
    areas = np.array([np.prod(images[row].shape[:2]) for row in distinct])
    busy = np.minimum(areas / _SIDE**2, 1) / np.maximum(np.sum(thumbnails**4, axis=(1, 2)), 1e-9)
    widest = _WIDEST_GAP * np.minimum(busy / _BUSY_PIXELS, 1) ** 3
    pairs = np.hstack([*_near_pairs(thumbnails, widest)])
    # A copy of a copy belongs to the same group: each pair takes its lower number, until all agree.
    groups = np.arange(len(distinct))
    while (groups[pairs[0]] != groups[pairs[1]]).any():
        for side in pairs:
            np.minimum.at(groups, side, groups[pairs].min(axis=0))
    return distinct[groups][places]


def note(groups: Array) -> str:
    """Words for a run's summary, if there are copies."""
    count = len(groups) - len(np.unique(groups))
    return f"with {count:,} that may be copies kept beside their originals" if count else ""


def _thumbnail(image: Array) -> Array:
    """With mean 0 and length 1, so that the product of two is their correlation."""
    pillow = import_extra("PIL.Image", "zoo")
    grey = pillow.fromarray(image[..., 0] if image.shape[2] == 1 else image).convert("F")
    small = np.array(grey.resize((_SIDE, _SIDE), pillow.Resampling.BILINEAR))
    small -= small.mean()
    return small / max(np.linalg.norm(small), 1)  # A blank image is like no other.


def _near_pairs(thumbnails: Array, widest: Array) -> Iterator[Array]:
    """Arrays (2, n) of rows that are copies of each other. widest: the gap that each may have."""
    count, half = len(thumbnails), _SIDE // 2
    # Mirroring keeps the even part of an image, and turns the sign of its odd part.
    left, right = thumbnails[..., :half], thumbnails[..., : half - 1 : -1]
    even, odd = (part.reshape(count, -1) * 0.5**0.5 for part in (left + right, left - right))
    # A large set has too many pairs. It is sorted along the direction in which it varies most,
    # where copies lie close, and each image is compared with those within `reach` places.
    centred = even - even.mean(axis=0)
    order = np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1], kind="stable")
    even, odd, reach = even[order], odd[order], max(_BLOCK_ROWS, _MOST_PAIRS // count)
    widest = widest[order, np.newaxis]
    for block in blocks(count, _BLOCK_ROWS):
        near = slice(max(0, block.start - reach), block.stop + reach)
        correlation = even[block] @ even[near].T + np.abs(odd[block] @ odd[near].T)
        gaps = 1 - correlation  # Half the squared distance.
        rank = min(_NEIGHBOUR, gaps.shape[1] // 2)
        usual = np.partition(gaps, rank, axis=1)[:, [rank]]
        rows, others = np.nonzero(gaps < np.minimum(_RATIO**2 * usual, widest[block]))
        yield np.stack([order[block][rows], order[near][others]])
