"""The checks of a `layout_` that comes from a file, which may hold anything."""

import re
from collections.abc import Callable
from typing import Any, NoReturn

from clearwood.errors import ModelFileError

Check = Callable[[Any], bool]


def _whole(least: int) -> Check:
    return lambda value: type(value) is int and least <= value < 2**31


def _text(pattern: str = ".*") -> Check:
    return lambda value: type(value) is str and bool(re.fullmatch(pattern, value, re.DOTALL))


def _list_of(check: Check) -> Check:
    return lambda value: type(value) is list and len(value) > 0 and all(map(check, value))


def _is_shape(value: Any) -> bool:
    return _list_of(_whole(1))(value) and len(value) == 3 and max(value) < 2**14


def _is_backbone(value: Any) -> bool:
    return (
        type(value) is dict
        and value.keys() == {"depths", "bottleneck", "width"}
        and _list_of(_whole(1))(value["depths"])
        and len(value["depths"]) <= 4
        and sum(value["depths"]) <= 1000
        and type(value["bottleneck"]) is bool
        and _whole(1)(value["width"])
    )


def least_weights(layout: dict[str, Any]) -> int:
    """Of a layout's backbone, each of whose blocks has a 3 × 3 convolution as wide as its stage."""
    backbone = layout.get("backbone", {"depths": []})
    depths = enumerate(backbone["depths"])
    return sum(9 * depth * (backbone["width"] * 2**stage) ** 2 for stage, depth in depths)


_CHECKS: dict[str, Check] = {
    "backbone": _is_backbone,
    "shape": _is_shape,
    "shapes": lambda value: _list_of(_is_shape)(value) and len(value) == 2,
    "classes": _list_of(_text(r"[^\ud800-\udfff]*")),  # Half a character cannot be written out.
    "labels": _list_of(_text("-?[0-9]+|#[0-9a-fA-F]{6}")),
    "anchor_sides": _list_of(lambda side: type(side) is float and 0 < side < 2**31),
    "first_action": _whole(-(2**31)),
    "side": lambda value: _whole(1)(value) and value < 2**14,
    **dict.fromkeys(["inputs", "actions"], _whole(1)),
    **dict.fromkeys(["alphabet", "opening", "column", "environment"], _text()),
    **dict.fromkeys(["is_on_black", "inverts"], lambda value: type(value) is bool),
}


class SavedLayout(dict[str, Any]):
    """Refuses an entry of the wrong form, and later one that a model asks for in vain."""

    def __init__(self, entries: dict[str, Any]) -> None:
        super().__init__(entries)
        for name, value in self.items():
            if name in _CHECKS and not _CHECKS[name](value):
                raise ValueError(f"its entry {name!r} has the wrong form")
        if "opening" in self and self["opening"] not in list(self["alphabet"]):
            raise ValueError("its first letter is not in its alphabet")

    def __missing__(self, name: str) -> NoReturn:
        raise ModelFileError(f"The model's file is damaged: it lacks {name!r}. Copy it again.")
