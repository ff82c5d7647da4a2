"""Images with boxes, in the form of Pascal VOC: an XML file for each image."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from clearwood._text import quoted
from clearwood.errors import DataError
from clearwood.table.spelling import fold, tidy
from clearwood.zoo.readers import pixels, scenes
from clearwood.zoo.readers.files import READ_ERRORS, File, files_in, printable
from clearwood.zoo.readers.pixels import Array, Size

LONGEST_SIDE = 256
MOST_CLASSES = 255
_MOST_BYTES = 2**22
_EDGES = ("xmin", "ymin", "xmax", "ymax")


class Objects(NamedTuple):
    """Boxes (n, 4) as left, top, right, bottom, where the first pixel spans 0 to 1.

    Each has a place among the classes. One that is difficult need not be found.
    """

    boxes: Array
    labels: Array
    is_difficult: Array


@dataclass
class Boxed:
    """Images of uint8, each with its objects and its split."""

    side: int
    images: list[Array] = field(default_factory=list)
    objects: list[Objects] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


class _Entry(NamedTuple):
    name: str
    box: list[float]
    is_difficult: bool


def read_voc(sources: list[Any], side: int | None) -> Boxed:
    """Folders and zips. Images and boxes are scaled to a longer side of `side`."""
    with files_in(sources) as files:
        notes = [file for file in files if file.path.suffix.lower() == ".xml"]
        if not notes:
            raise DataError(
                f"{', '.join(sources[:3])} has no .xml files. Boxes must be in the form of Pascal "
                "VOC: for each image, an .xml file of the same name."
            )
        # VOC keeps masks of the same names too.
        images = [
            file
            for file in files
            if pixels.is_image(file)
            and file.path.parent.name not in ("SegmentationClass", "SegmentationObject")
        ]
        listed = scenes.listed_splits(files, "main")
        pairs, skipped = scenes.pair_up(images, notes, "annotation", listed)
        data = Boxed(scenes.chosen_side(scenes.some_sizes(pairs), len(pairs), side, LONGEST_SIDE))
        found = []
        read_note = partial(_read_annotation, skipped=skipped)
        for image, entries, split in scenes.read_pairs(pairs, data.side, read_note, skipped):
            found.append(entries)
            data.images.append(image)
            data.splits.append(split)
    names = Counter(entry.name for entries in found for entry in entries)
    if not found:
        raise scenes.nothing_usable(sources, "image with a box", skipped)
    if not names:
        raise DataError(f"No annotation in {', '.join(sources[:3])} has an <object>.")
    # Names that differ only in letter case are one class, under its commonest spelling.
    spellings = {fold(name): name for name, _ in reversed(names.most_common())}
    data.classes, data.skipped = sorted(spellings.values()), sorted(skipped)
    if len(spellings) > MOST_CLASSES:
        raise DataError(
            f"There are {len(spellings):,} classes ({quoted(data.classes)}), and the limit is "
            f"{MOST_CLASSES}."
        )
    places = {fold(name): place for place, name in enumerate(data.classes)}
    data.objects = [
        Objects(
            np.reshape([entry.box for entry in entries], (-1, 4)),
            np.array([places[fold(entry.name)] for entry in entries], np.intp),
            np.array([entry.is_difficult for entry in entries], bool),
        )
        for entries in found
    ]
    return data


def _read_annotation(file: File, size: Size, new_size: Size, skipped: list[str]) -> list[_Entry]:
    root = _parse(file)
    stated = [_number(root, f"size/{name}", default="0") for name in ("height", "width")]
    if all(stated) and tuple(stated) != size:
        raise DataError(
            f"its boxes are for an image of {stated[1]:g} × {stated[0]:g}, but the image is "
            f"{size[1]} × {size[0]}. It may have been turned or resized since"
        )
    entries, faults = [], []
    for number, element in enumerate(root.findall(".//{*}object"), start=1):
        try:
            entries.append(_read_object(element, size))
        except DataError as error:
            faults.append(f"object {number} ({error})")
    if faults and not entries:  # Its image would pass for one with nothing in it.
        raise DataError(f"none of its objects can be used, such as {faults[0]}")
    if faults:
        skipped.append(f"{file.name}: only {', '.join(faults)}. The rest of it is used")
    zoom = np.tile(np.divide(new_size, size)[::-1], 2)
    return [entry._replace(box=list(entry.box * zoom)) for entry in entries]


def _parse(file: File) -> ElementTree.Element:
    try:
        with file.open() as stream:
            content = stream.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise ValueError(f"it has over {_MOST_BYTES // 2**20} MiB")
        root = ElementTree.fromstring(content.lstrip())
    except (*READ_ERRORS, ElementTree.ParseError, LookupError) as error:
        raise DataError(f"it cannot be read as XML ({error})") from None
    if root.tag.rpartition("}")[2] != "annotation":
        raise DataError("it is no VOC annotation, which starts with <annotation>")
    return root


def _read_object(element: ElementTree.Element, size: Size) -> _Entry:
    name = printable(" ".join(tidy(element.findtext("{*}name", "")).split()))
    if not name:
        raise DataError("it has no name")
    if len(element.findall("{*}bndbox")) > 1:
        raise DataError("it has several boxes, and each needs an <object> of its own")
    left, top, right, bottom = (_number(element, f"bndbox/{edge}") for edge in _EDGES)
    if right <= left or bottom <= top:
        raise DataError(f"its box from {left:g}, {top:g} to {right:g}, {bottom:g} has no area")
    if right <= 1 and bottom <= 1:
        raise DataError("its box must be in pixels, not in shares of the image")
    # VOC counts pixels from 1, and both ends belong to the box.
    box = [max(left - 1, 0), max(top - 1, 0), min(right, size[1]), min(bottom, size[0])]
    if box[2] <= box[0] or box[3] <= box[1]:
        raise DataError("its box lies outside the image")
    return _Entry(name, box, fold(element.findtext("{*}difficult", "")) in ("1", "true", "yes"))


def _number(element: ElementTree.Element, path: str, default: str = "") -> float:
    text = tidy(element.findtext("{*}" + path.replace("/", "/{*}"), "")) or default
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    said = f"{quoted([text])}, not a number" if text else "missing"
    raise DataError(f"<{path.rpartition('/')[2]}> is {said}")
