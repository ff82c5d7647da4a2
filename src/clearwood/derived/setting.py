"""The setting `derive`: which columns are free text, and which are left as they are."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from clearwood._checks import check_choice
from clearwood.derived.tokens import words_per_text
from clearwood.errors import ParameterError
from clearwood.table.encode import Source, column_position, marked_columns

if TYPE_CHECKING:
    import polars as pl

FEW_NAMES = 12  # Any model can take so many categories as they are.
FEWEST_WORDS = 3  # With fewer on average, the cells are names or codes.


class Request(NamedTuple):
    """texts: the columns of free text, by position. plain: those that nothing is derived from."""

    texts: "dict[int, pl.Series]"
    plain: set[int]


def requested(model: Any, source: Source) -> Request | None:
    """What a model's settings ask to be derived from a table; None for nothing."""
    setting = getattr(model, "derive", False)
    if not isinstance(setting, Mapping):
        check_choice("derive, unless it is a dict by column,", setting, (True, False, "auto"))
        if not setting:
            return None
    names = source.names or [f"x{index}" for index in range(source.shape[1])]
    monotone = _monotone_columns(getattr(model, "monotonic_cst", None), names)
    if setting == "auto":  # No column is read as text unless that is asked for.
        return Request({}, monotone)
    marked = marked_columns(getattr(model, "categorical_features", None), names)
    roles: dict[int, str | None] = dict.fromkeys(marked, "category")
    for column, role in setting.items() if isinstance(setting, Mapping) else ():
        check_choice(f"derive[{column!r}]", role, ("text", "category", None))
        roles[column_position(column, names, "derive")] = role

    texts = {}
    for index, name in enumerate(names):
        is_number = name in source.readings and source.readings[name].kind == "number"
        if roles.get(index, None if is_number else "text") != "text":
            continue
        strings = source.strings(index, name)
        if strings is None and index in roles:
            raise ParameterError(f"derive calls {name!r} text, but it holds no strings.")
        if strings is not None and (index in roles or is_free_text(strings)):
            texts[index] = strings
    plain = {index for index, role in roles.items() if role is None}
    return Request(texts, plain | monotone)


def is_free_text(strings: "pl.Series") -> bool:
    """Whether the cells have several words, and most of them differ."""
    known = strings.drop_nulls()
    return len(known) > 1 and words_per_text(known) >= FEWEST_WORDS and mostly_differ(known)


def mostly_differ(known: "pl.Series") -> bool:
    """Whether so few of the cells recur that they are of no use as categories."""
    distinct = known.hash().n_unique()
    return distinct == len(known) or distinct > max(20, len(known) / 2)


def _monotone_columns(constraints: Any, names: list[str]) -> set[int]:
    """A prediction that depends on a date's weekday could not keep rising with the date."""
    if isinstance(constraints, Mapping):
        return {
            column_position(column, names, "monotonic_cst")
            for column, direction in constraints.items()
            if direction
        }
    # The model itself refuses a setting that is neither a dict nor a list.
    listed = constraints if hasattr(constraints, "__len__") else ()
    return {index for index, direction in enumerate(listed) if direction in (-1, 1)}
