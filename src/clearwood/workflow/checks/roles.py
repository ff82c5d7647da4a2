"""The columns that have a role other than input: time, group, weight and subgroup."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from clearwood._text import counted, option, quoted, shorten
from clearwood._types import Floats, Indices
from clearwood.errors import DataError, ParameterError
from clearwood.table import Note, Table


@dataclass(frozen=True)
class Roles:
    """The name of the column that has each role, or None."""

    time: str | None = None
    group: str | None = None
    weight: str | None = None
    by: str | None = None

    @property
    def named(self) -> dict[str, str]:
        return {role: name for role, name in asdict(self).items() if name is not None}

    @property
    def no_inputs(self) -> dict[str, str]:
        """The columns that their role keeps from the model, each with that reason."""
        named = self.named
        return {named[role]: f"the {role}" for role in ("weight", "group") if role in named}


def settle_roles(
    table: Table, target: str, given: Roles, keep: Collection[str]
) -> tuple[Table, Roles]:
    """The table with its time read as one, and the table's own names of the columns."""
    found = {}
    for role, name in given.named.items():
        if not isinstance(name, str):
            raise ParameterError(f"{role} must be the name of one column, not {shorten(name)}.")
        try:
            found[role] = table.find(name)
        except DataError as error:
            raise DataError(f"For --{role}: {error}") from None
        if found[role] == target:
            raise ParameterError(f"{target!r} is the target, so --{role} cannot name it.")
    roles = Roles(**found)
    if roles.group is not None and roles.group in (roles.time, roles.weight):
        other = "--time" if roles.group == roles.time else "--weight"
        raise ParameterError(f"Both --group and {other} name {roles.group!r}. Choose one.")
    for name in set(map(table.find, keep)) & set(roles.no_inputs):
        raise ParameterError(
            f"{name!r} is {roles.no_inputs[name]}, which is no input, so --keep cannot name it."
        )
    return table if roles.time is None else _with_time(table, roles.time), roles


def usable_rows(table: Table, roles: Roles) -> tuple[Any, list[Note]]:
    """A mask of the rows that have a time and a weight above 0, and a note on what others lack."""
    usable, notes = np.ones(len(table), bool), []

    def note(kind: str, column: str, rows: Any, words: str) -> None:
        if rows.any():
            count = f"{counted(int(rows.sum()), 'row')} of {len(rows):,}"
            place = table.place(np.flatnonzero(rows))
            notes.append(Note(kind, column, words.format(count, repr(column), place)))

    if roles.time is not None:
        usable &= table[roles.time].is_not_null().to_numpy()
        words = "Left out {} in which the time {} is missing ({}): they are neither early nor late."
        note("missing_time", roles.time, ~usable, words)
    if roles.weight is not None:
        is_zero = weights(table, roles.weight) == 0
        note("zero_weight", roles.weight, is_zero, "Left out {} in which the weight {} is 0 ({}).")
        usable &= ~is_zero
    if roles.group is not None:
        words = "In {} the group {} is missing ({}). Together they count as one group."
        note("missing_group", roles.group, table[roles.group].is_null().to_numpy(), words)
    if not usable.any():
        raise DataError(f"No row is left. {' '.join(each.message for each in notes)}")
    return usable, notes


def check_variety(table: Table, roles: Roles) -> None:
    """Refuse a time or a group by which no rows can be held out."""
    for role, unseen in (("time", "later rows"), ("group", "other groups")):
        name = roles.named.get(role)
        if name is not None and len(known := table[name].drop_nulls().unique()) < 2:
            value = shorten(known[0] if known.dtype == pl.String else str(known.first()))
            what = f"only one {role}, {value}" if len(known) else "no value"
            raise DataError(
                f"Column {name!r} holds {what}, so there are no {unseen} to score on. Name "
                f"another column, or leave --{role} out."
            )


def weights(table: Table, name: str) -> Floats:
    column = table[name]
    if table.readings[name].kind != "number":
        raise DataError(
            f"Weights must be numbers, but {name!r} holds "
            f"{quoted(map(str, column.drop_nulls().unique(maintain_order=True)), 3)}."
        )
    values = column.cast(pl.Float64).to_numpy()
    for fault, is_faulty in (("missing", np.isnan(values)), ("negative", values < 0)):
        if len(rows := np.flatnonzero(is_faulty)):
            raise DataError(
                f"The weight {name!r} is {fault} in {counted(len(rows), 'row')} "
                f"({table.place(rows)}). Give every row a weight of 0 or more: 0 leaves it out."
            )
    return values


def time_order(column: pl.Series) -> Floats:
    """Numbers that rise with the time. Ranks, since a float cannot hold every microsecond."""
    return column.rank("dense").cast(pl.Float64).to_numpy()


def group_numbers(column: pl.Series) -> Indices:
    """A number for each row, and 0 for those that have no group."""
    return column.rank("dense").fill_null(0).to_numpy().astype(np.intp)


def _with_time(table: Table, name: str) -> Table:
    """A frame can hold its dates as text."""
    if table.readings[name].kind in ("number", "date"):
        return table
    hint = ""
    try:
        dated = table.retype(name, "date")
        if dated[name].null_count() == table[name].null_count():
            return dated
        if dated[name].count():
            hint = f" To read every other cell as missing, pass {option('type', f'{name}=date')}."
        odd = table[name].filter(dated[name].is_null())
    except DataError as error:
        odd, hint = table[name], f" {error}" * ("--date-format" in str(error))
    raise DataError(
        f"The time {name!r} cannot be ordered: it holds "
        f"{quoted(odd.drop_nulls().unique(maintain_order=True), 3)}. --time needs dates or "
        f"numbers.{hint}"
    )
