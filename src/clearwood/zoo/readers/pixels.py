"""Image files as a viewer shows them: upright, with white behind what is transparent."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood.errors import DataError, ignoring, import_extra
from clearwood.zoo.readers.files import READ_ERRORS, File

Array = NDArray[Any]
Size = tuple[int, int]  # Height and width.

GREY_SHARES = np.array([0.299, 0.587, 0.114])  # Of red, green and blue: ITU-R BT.601.
# Pillow knows many more, some of which it reads by starting another program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_ORIENTATION = 0x0112  # The EXIF tag. From 5 on, its values swap height and width.


def is_image(file: File) -> bool:
    """By the name alone."""
    return file.path.suffix.lower() in _suffixes()


@contextmanager
def open_image(file: File) -> Iterator[Any]:
    """Pillow's image, not yet decoded. Whatever goes wrong with it raises `DataError`."""
    pillow = import_extra("PIL.Image", "zoo")
    try:
        # Pillow warns about tags that do not matter here, and about what is refused below.
        with (
            ignoring(UserWarning),
            ignoring(pillow.DecompressionBombWarning),
            file.open() as stream,
        ):
            image = pillow.open(stream, formats=_FORMATS)
            if image.width * image.height > (pillow.MAX_IMAGE_PIXELS or float("inf")):
                raise pillow.DecompressionBombError
            yield image
    except pillow.DecompressionBombError:
        raise DataError(f"it has over {pillow.MAX_IMAGE_PIXELS:,} pixels") from None
    except pillow.UnidentifiedImageError:
        raise DataError("it is not an image in a known format") from None
    except (*READ_ERRORS, SyntaxError) as error:
        raise DataError(f"it cannot be read ({error})") from None


def upright_size(file: File) -> Size:
    with open_image(file) as image:
        is_turned = image.getexif().get(_ORIENTATION) in (5, 6, 7, 8)
        return (image.width, image.height) if is_turned else (image.height, image.width)


def read_pixels(file: File, size: Size | None = None) -> Array:
    """(height, width, 3) of uint8, stretched to `size` if there is one."""
    with open_image(file) as image:
        if size:
            image.draft(None, (2 * max(size),) * 2)  # JPEG can decode a photograph small.
        return _as_rgb(import_extra("PIL.ImageOps", "zoo").exif_transpose(image), size)


def fit_pixels(images: Array, size: Size, n_channels: int) -> Array:
    """Images of uint8 with 1 to 4 channels, at another size, and grey (1) or in colour (3)."""
    if images.shape[1:3] != size or images.shape[3] not in (1, 3):
        from_array = import_extra("PIL.Image", "zoo").fromarray
        planes = images[..., 0] if images.shape[3] == 1 else images
        images = np.stack([_as_rgb(from_array(image), size) for image in planes])
    if images.shape[3] == n_channels:
        return images
    if n_channels == 3:
        return images.repeat(3, axis=3)
    grey = np.empty((*images.shape[:3], 1), np.uint8)
    for image, target in zip(images, grey, strict=True):
        target[..., 0] = np.rint(image @ GREY_SHARES)
    return grey


def is_grey(images: Array) -> bool:
    return images.shape[3] < 3 or all((image[..., 1:3] == image[..., :1]).all() for image in images)


def _as_rgb(image: Any, size: Size | None) -> Array:
    pillow = import_extra("PIL.Image", "zoo")
    if image.mode.startswith(("I", "F")):  # Pillow would cut these off at 255.
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = next((top for top in (1, 255) if values.max() <= top), 65535)
        white = 65535 if image.mode.startswith("I;16") else white
        image = pillow.fromarray(np.rint(values.clip(0, white) * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        white = pillow.new("RGBA", image.size, "white")
        image = pillow.alpha_composite(white, image.convert("RGBA"))
    image = image.convert("RGB")
    return np.asarray(image.resize(size[::-1], pillow.Resampling.BICUBIC) if size else image)


@cache
def _suffixes() -> set[str]:
    known = import_extra("PIL.Image", "zoo").registered_extensions()
    return {suffix for suffix, name in known.items() if name in _FORMATS}
