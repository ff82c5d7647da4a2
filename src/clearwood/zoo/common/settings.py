"""A model's settings are the fields of its dataclass. Each has its meaning and bounds beside it."""

import os
from collections.abc import Iterable
from dataclasses import Field, field, fields
from typing import Any, get_args

from clearwood._checks import check_choice, check_number, suggest
from clearwood.errors import ParameterError

_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def setting(default: Any, meaning: str, *, applies: bool = False, **bounds: Any) -> Any:
    """A field of type int, float, bool or str, which may allow None too.

    bounds: those of `check_number`, or `choices`. applies: `zoo apply --set` may change it.
    """
    return field(
        default=default, metadata={"meaning": meaning, "applies": applies, "bounds": bounds}
    )


def check(model: Any) -> None:
    """Refuse a setting of the wrong type, or out of its bounds."""
    for each in fields(model):
        value, kind, bounds = getattr(model, each.name), _kind(each), each.metadata["bounds"]
        if value is None and _is_optional(each):
            continue
        if kind is bool or "choices" in bounds:
            check_choice(each.name, value, bounds.get("choices", (True, False)))
        elif kind is not str:
            check_number(each.name, value, whole=kind is int, **bounds)
        elif isinstance(value, os.PathLike):
            setattr(model, each.name, os.fspath(value))
        elif not isinstance(value, str):
            raise ParameterError(f"{each.name} must be text, not {value!r}.")


def parse(model: Any, assignments: Iterable[str], applying: bool = False) -> dict[str, Any]:
    """Settings from texts such as "epochs=3", for a model or its class."""
    known = {each.name: each for each in fields(model) if each.metadata["applies"] or not applying}
    settings = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        name = name.strip().replace("-", "_")
        if not equals:
            raise ParameterError(f"--set takes NAME=VALUE, as in epochs=3, not {assignment!r}.")
        if name not in known:
            where = "that a trained model can change" if applying else "here"
            hint = suggest(name, known) if known else "It has none."
            raise ParameterError(f"There is no setting {name!r} {where}. {hint}")
        settings[name] = _value(known[name], text)
    return settings


def describe(model: Any) -> list[tuple[str, str]]:
    """Each setting as "name=default", with its meaning."""
    return [(f"{each.name}={each.default}", each.metadata["meaning"]) for each in fields(model)]


def _value(each: Field[Any], text: str) -> Any:
    """The text in the setting's type. What does not convert is left for `check` to refuse."""
    kind, word = _kind(each), text.strip().lower()
    if kind is str:
        return text
    if word == "none":
        return None
    try:
        return _WORDS[word] if kind is bool else kind(word)
    except (KeyError, ValueError):
        return text


def _kind(each: Field[Any]) -> Any:
    return get_args(each.type)[0] if _is_optional(each) else each.type


def _is_optional(each: Field[Any]) -> bool:
    return type(None) in get_args(each.type)
