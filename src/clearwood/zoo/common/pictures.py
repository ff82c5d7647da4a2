"""Curves and sheets of images, as the bytes of PNG files."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._fonts import font_families
from clearwood.errors import import_extra

Array = NDArray[Any]


def require_libraries() -> None:
    """Say that an extra is missing before the training, and not after it."""
    for module in ("PIL", "matplotlib"):
        import_extra(module, "zoo")


def curves(history: Mapping[str, Mapping[str, Sequence[Sequence[float]]]]) -> bytes:
    """A panel for each figure, with its course in training and in validation."""
    names = list(dict.fromkeys(name for part in history.values() for name in part))
    n_columns = 2 if len(names) == 4 else max(1, min(3, len(names)))
    n_rows = max(1, math.ceil(len(names) / n_columns))
    figure = new_figure(4 * n_columns, 2.8 * n_rows)
    for place, name in enumerate(names, start=1):
        ax = figure.add_subplot(n_rows, n_columns, place)
        for part, color in (("training", "C0"), ("validation", "C1")):
            if points := history[part].get(name):
                marker = "." if len(points) <= 20 else None
                ax.plot(*np.transpose(points), color=color, marker=marker, label=part)
        values = np.concatenate([line.get_ydata() for line in ax.lines])
        if "loss" in name and values.min() > 0 and values.max() > 20 * values.min():
            ax.set_yscale("log")
        ax.set(xlabel="step", ylabel=name.replace("_", " "), xlim=(0, None))
        ax.locator_params(axis="x", nbins=5, integer=True)
        ax.legend(fontsize="small")
    return png(figure)


def sheet(images: Array, n_columns: int, side: int = 64) -> Array:
    """Images (n, height, width, 1 or 3) of uint8 as one, each enlarged to about `side` pixels."""
    zoom = max(1, round(side / max(images.shape[1:3])))
    images = images.repeat(zoom, axis=1).repeat(zoom, axis=2)
    margins = ((0, -len(images) % n_columns), (1, 1), (1, 1), (0, 0))
    framed = np.pad(images, margins, constant_values=255)
    _, height, width, n_channels = framed.shape
    rows = framed.reshape(-1, n_columns, height, width, n_channels).swapaxes(1, 2)
    return rows.reshape(-1, n_columns * width, n_channels)


def captioned(images: Array, captions: Sequence[str], wrong: Sequence[bool], title: str) -> bytes:
    """Images in rows of eight, each under its caption, which is red where it is `wrong`."""
    n_rows = math.ceil(len(images) / 8)
    figure = new_figure(8, 1.3 * n_rows + 0.3)
    figure.suptitle(title, fontsize="medium")
    for place, (image, caption, is_wrong) in enumerate(zip(images, captions, wrong, strict=True)):
        ax = figure.add_subplot(n_rows, 8, place + 1)
        ax.imshow(image, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
        ax.set_title(caption, fontsize="x-small", color="firebrick" if is_wrong else "black")
        ax.set_axis_off()
    return png(figure)


def new_figure(width: float, height: float) -> Any:
    """A matplotlib figure of so many inches, which needs no window."""
    return import_extra("matplotlib.figure", "zoo").Figure((width, height), layout="constrained")


def png(picture: Any) -> bytes:
    """A matplotlib figure, or an image (height, width, 1 or 3) of uint8."""
    content = io.BytesIO()
    if isinstance(picture, np.ndarray):
        pixels = picture[..., 0] if picture.shape[-1] == 1 else picture
        import_extra("PIL.Image", "zoo").fromarray(pixels).save(content, "png")
        return content.getvalue()
    # Users' names stay text, in which $ is no formula, and get a font that has their letters.
    texts = picture.findobj(import_extra("matplotlib.text", "zoo").Text)
    families = font_families(frozenset("".join(text.get_text() for text in texts)))
    for text in texts:
        if words := text.get_text():
            is_ours = words.startswith(r"$\mathdefault{")  # A tick of a logarithmic axis.
            text.set(parse_math=is_ours, fontfamily=[*text.get_fontfamily(), *families])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # `font_families` has said so once.
        picture.savefig(content, format="png", dpi=100, metadata={"Software": None})
    return content.getvalue()
