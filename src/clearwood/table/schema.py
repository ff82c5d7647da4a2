"""What a model knows about its columns.

A model sees every table as one float64 matrix. A number is itself, a date is its seconds since
1970, a category is its position in `Column.categories`, and a missing value is NaN. Free text is
its length in characters: models read it through the columns that are derived from it.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from clearwood.table.missing import spellings
from clearwood.table.spelling import SPACES, fold, lookup, meaning

if TYPE_CHECKING:
    from clearwood.derived import Derivation

Kind = Literal["number", "date", "category", "boolean"]
Category = str | int | float | bool

KINDS: tuple[Kind, ...] = get_args(Kind)
UNSEEN = -1  # The code of a category that the training rows did not have.
# Other programs take these pairs for booleans, and write them back as false and true.
_BOOLEANS = (("no", "yes"), ("n", "y"), ("f", "t"), ("0", "1"))


@dataclass(frozen=True)
class Reading:
    """How a column's cells were read from a file, so that a later file is read the same way."""

    kind: Kind
    missing: tuple[str, ...] = ()  # Spellings of a missing value, beside the empty cell.
    decimal: str = "."
    grouped: bool = False  # Whether there were points or commas between thousands.
    unit: str = ""  # A currency sign, "%" or a word. For "seconds", 1:30:00 is a number too.
    date_format: str = ""  # Empty if every date started with the year or named its month.
    exact: bool = False  # Whether spellings stay apart that differ in case, spacing or form.
    lenient: bool = False  # Whether a cell of another kind is missing, and not an error.
    zone: str = ""  # Of stored dates that have one, as in `Column.zone`.

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        reading = cls(**{**state, "missing": tuple(state["missing"])})
        texts = (*reading.missing, reading.unit, reading.date_format, reading.zone)
        if not (
            reading.kind in KINDS
            and reading.decimal in (".", ",")
            and all(isinstance(text, str) for text in texts)
            and all(isinstance(f, bool) for f in (reading.grouped, reading.exact, reading.lenient))
        ):
            raise ValueError("a column's reading is not described properly")
        return reading


@dataclass(frozen=True)
class Column:
    """One input column. `categories` are sorted, and empty for numbers and dates.

    `reading` is None unless the column came from `read_table`. `spellings` has each text of the
    training file that is no category as it was typed, with the category that it was read as, or
    None for a missing value. The exports need them, since they have no rules for spelling.
    """

    name: str
    kind: Kind | Literal["text"]
    categories: tuple[Category, ...] = ()
    has_missing: bool = False
    reading: Reading | None = None
    is_empty: bool = False  # Whether no training row had a value, so that its kind is a guess.
    spellings: tuple[tuple[str, str | None], ...] = field(default=(), compare=False)
    zone: str = ""  # Of dates that name one: such as "Europe/Paris" or "+05:30".
    negation: str = ""  # Of a derived boolean whose name is a statement: the opposite statement.

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("category", "boolean")

    @cached_property
    def codes(self) -> dict[Category, int]:
        """Each category's position."""
        return {category: code for code, category in enumerate(self.categories)}

    @cached_property
    def _by_fold(self) -> dict[Hashable, str]:
        return lookup(c for c in self.categories if isinstance(c, str))

    @cached_property
    def _by_meaning(self) -> dict[Hashable, str]:
        return lookup((c for c in self.categories if isinstance(c, str)), meaning)

    def spelling_of(self, text: str) -> str | None:
        """The category that `text` is, but for case, spacing, Unicode form, zeros and points."""
        if self.reading is not None and self.reading.exact:
            return None
        return self._by_fold.get(fold(text)) or self.meant_by(text)

    def meant_by(self, text: str) -> str | None:
        """The one category that spells the same number, moment or word as `text`."""
        key = meaning(text)
        if key in ("false", "true") and len(self.categories) <= 2:
            for words in _BOOLEANS:
                if self._by_fold.keys() <= set(words):
                    return self._by_fold.get(words[key == "true"])
        return self._by_meaning.get(key)

    def is_gap(self, text: str) -> bool:
        """Whether the training file's reading takes `text` for a missing value."""
        return self.reading is not None and text.strip(SPACES) in spellings(self.reading.missing)

    def with_spellings(self, texts: Iterable[str]) -> Self:
        """This column, knowing what becomes of these cells of its file."""
        if self.kind != "category":
            return self
        found: dict[str, str | None] = {}
        for text in sorted(text for text in texts if text not in self.codes):
            if self.is_gap(text):
                found[text] = None
            elif (category := self.spelling_of(text)) is not None:
                found[text] = category
        return replace(self, spellings=tuple(found.items()))

    def describe(self, value: float) -> str:
        """An encoded value in the user's own terms."""
        if np.isnan(value):
            return "missing"
        if self.is_categorical:
            return "unseen" if value == UNSEEN else str(self.categories[int(value)])
        if self.kind == "date" and abs(value) < 1e15:  # A model file can hold any number.
            moment = np.datetime64(int(np.floor(value)), "s")
            return str(moment).replace("T", " ").removesuffix(" 00:00:00")
        return f"{value:.15g}"

    def state(self) -> dict[str, Any]:
        """As `dataclasses.asdict` would give it, whose deep copies take a hundred times as long."""
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        return own | {"reading": self.reading and dict(vars(self.reading))}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        reading = None if state["reading"] is None else Reading.restore(state["reading"])
        pairs = tuple((text, category) for text, category in state.get("spellings", ()))
        categories = tuple(state["categories"])
        column = cls(**{**state, "categories": categories, "reading": reading, "spellings": pairs})
        if not (
            isinstance(column.name, str)
            and column.kind in (*KINDS, "text")
            and isinstance(column.zone, str)
            and isinstance(column.negation, str)
            and all(isinstance(category, Category) for category in column.categories)
            and isinstance(column.has_missing, bool)
            and isinstance(column.is_empty, bool)
            and len(column.codes) == len(column.categories)
            and (column.is_categorical or not column.categories)
            and all(isinstance(text, str) and text not in column.codes for text, _ in pairs)
            and all(category is None or category in column.codes for _, category in pairs)
        ):
            raise ValueError("a column is not described properly")
        return column


@dataclass(frozen=True)
class Schema:
    """The input columns in order. Without names of their own they are x0, x1, ...

    `target` says how the labels were read, if X came from `Table.split`.

    `derived` are columns that are worked out from the input columns. Each has its `columns`, and
    the position of its `source`. In the matrix they follow the input columns: see `features`.
    """

    columns: tuple[Column, ...]
    named: bool
    target: Column | None = None
    derived: tuple["Derivation", ...] = ()

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """The columns of the matrix that a model computes on."""
        return (*self.columns, *(column for each in self.derived for column in each.columns))

    @cached_property
    def sources(self) -> NDArray[np.intp]:
        """For each feature, the position of the input column that it is or comes from."""
        return np.array([*range(len(self.columns)), *(each.source for each, _ in self.origins)])

    @cached_property
    def origins(self) -> tuple[tuple["Derivation", int], ...]:
        """For each feature after the inputs, its derivation and its place among that one's."""
        return tuple((each, place) for each in self.derived for place in range(len(each.columns)))

    @cached_property
    def replaced(self) -> frozenset[int]:
        """The input columns that a model reads only through what is derived from them, if any."""
        return frozenset(each.source for each in self.derived if each.replaces_source)

    @property
    def names(self) -> list[str]:
        return list(self.readings)

    @cached_property
    def readings(self) -> dict[str, Reading | None]:
        return {column.name: column.reading for column in self.columns}

    @cached_property
    def is_categorical(self) -> NDArray[np.bool_]:
        """For each feature."""
        return np.array([column.is_categorical for column in self.features])

    @cached_property
    def all_numbers(self) -> bool:
        return all(column.kind == "number" for column in self.columns)

    def state(self) -> dict[str, Any]:
        """Plain values for a model file."""
        return {
            "columns": tuple(column.state() for column in self.columns),
            "named": self.named,
            "target": self.target and self.target.state(),
            "derived": [each.state() for each in self.derived],
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """The schema that `state` described."""
        from clearwood.derived import Derivation

        columns = tuple(map(Column.restore, state["columns"]))
        if len({column.name for column in columns}) < len(columns):
            raise ValueError("two columns have one name")
        if not columns or any(each.is_categorical and not each.categories for each in columns):
            raise ValueError("its columns or their categories are missing")
        target = None if state["target"] is None else Column.restore(state["target"])
        derived = tuple(Derivation.restore(each, columns) for each in state.get("derived", ()))
        return cls(columns, bool(state["named"]), target, derived)
