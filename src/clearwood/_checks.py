"""Checks of settings, with one wording for every model."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np

from clearwood.errors import ParameterError


def check_number(
    name: str,
    value: Any,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    whole: bool = False,
    optional: bool = False,
) -> None:
    """Refuse anything but a finite number within the bounds, or None where it is `optional`."""
    if value is None and optional:
        return
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if (
        is_number
        and -math.inf < value < math.inf
        and (at_least is None or value >= at_least)
        and (above is None or value > above)
        and (at_most is None or value <= at_most)
        and (below is None or value < below)
    ):
        return
    bounds = {"of at least": at_least, "above": above, "of at most": at_most, "below": below}
    limits = " and ".join(f"{word} {bound}" for word, bound in bounds.items() if bound is not None)
    wanted = f"{'None or ' if optional else ''}a {'whole ' if whole else ''}number {limits}"
    raise ParameterError(f"{name} must be {wanted.strip()}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse anything but one of the choices, which are text, booleans or None."""
    if not (isinstance(value, str | bool | np.bool_ | None) and value in choices):
        listed = ", ".join(map(repr, choices))
        raise ParameterError(f"{name} must be one of {listed}, not {value!r}.")


def random_generator(seed: Any) -> np.random.Generator:
    """A generator from None, a whole number, a `Generator` or a `RandomState`."""
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    if not isinstance(seed, np.random.Generator):
        check_number("The seed (random_state)", seed, at_least=0, whole=True, optional=True)
    return np.random.default_rng(seed)


def suggest(name: object, known: Collection[str]) -> str:
    """A sentence that offers the nearest of the known names, or lists them."""
    folded = {other.casefold(): other for other in known}
    if nearest := get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.65):
        return f"Did you mean {folded[nearest[0]]!r}?"
    listed = ", ".join(map(repr, list(known)[:30]))
    return f"Choose from {listed}{', ...' if len(known) > 30 else ''}."
