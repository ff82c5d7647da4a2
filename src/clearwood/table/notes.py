"""What reading a file did or noticed, in words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from numpy.typing import NDArray

from clearwood._text import contrasted, counted, quoted, shorten
from clearwood.errors import DataError

_LINES_SHOWN, _VALUES_SHOWN, _VALUES_COUNTED = 3, 5, 10_000


@dataclass(frozen=True)
class Tally:
    """A sentence about some rows, kept in parts so that those of a file's pieces can be added up.

    wording: with fields for `str.format`. Those of `words` are given. {count} and its like count
        the rows, {place} names their lines, and {values} lists what they hold.
    lines: the first few. word: "line" or "row". values: each once; a pair is one read as another.
    """

    wording: str
    words: dict[str, str]
    count: int
    lines: tuple[int, ...]
    word: str
    values: tuple[Any, ...] = ()

    @classmethod
    def of(
        cls, wording: str, lines: Any, word: str, values: Sequence[Any] = (), **words: str
    ) -> Self:
        first = tuple(map(int, lines[:_LINES_SHOWN]))
        return cls(wording, words, len(lines), first, word, tuple(values[: _VALUES_COUNTED + 1]))

    def __add__(self, later: Self) -> Self:
        values = tuple(dict.fromkeys(self.values + later.values))[: _VALUES_COUNTED + 1]
        lines = (self.lines + later.lines)[:_LINES_SHOWN]
        return replace(self, count=self.count + later.count, lines=lines, values=values)

    def __str__(self) -> str:
        values = ", ".join(
            " as ".join(contrasted(*value)) if isinstance(value, tuple) else shorten(value)
            for value in self.values[:_VALUES_SHOWN]
        )
        if (more := min(len(self.values), _VALUES_COUNTED) - _VALUES_SHOWN) > 0:
            values += f" and {'over ' * (len(self.values) > _VALUES_COUNTED)}{more:,} more"
        return self.wording.format(
            count=f"{self.count:,}",
            rows=counted(self.count, "row"),
            empty_rows=counted(self.count, "empty row"),
            cells=counted(self.count, "cell"),
            such_cells=f" ({self.count:,} such cells)" * (self.count > 1),
            place=name_lines(self.lines, self.word, self.count),
            values=values,
            **self.words,
        )


@dataclass(frozen=True)
class Note:
    """Something that reading did or noticed. `column` is None if it concerns the whole file."""

    kind: str
    column: str | None
    message: str
    tally: Tally | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, kind: str, column: str | None, words: str | Tally) -> Self:
        return cls(kind, column, str(words), words if isinstance(words, Tally) else None)


class ColumnError(DataError):
    """A column cannot be read. note: which, and why. position: among the file's columns."""

    note: Note
    position: int

    @classmethod
    def of(cls, note: Note, position: int = 0) -> Self:
        error = cls(note.message)
        error.note, error.position = note, position
        return error


def name_lines(lines: Sequence[int] | NDArray[Any], word: str = "line", count: int = 0) -> str:
    """As in "lines 4, 7, 9 and 2 others". count: of all, if `lines` are only the first."""
    count = count or len(lines)
    listed = ", ".join(map(str, lines[:_LINES_SHOWN]))
    more = f" and {counted(count - _LINES_SHOWN, 'other')}" if count > _LINES_SHOWN else ""
    return f"{word}{'s' if count > 1 else ''} {listed}{more}"


def added_up(notes: Iterable[Note]) -> list[Note]:
    """The notes of a file's pieces, as they would be for the whole file."""
    found: dict[tuple[str, str | None, str], Note] = {}
    for note in notes:
        # Of a column, there is one note of each kind. Of the file, several can be of one kind.
        about = "" if note.column else note.tally.wording if note.tally else note.message
        key = (note.kind, note.column, about)
        if (first := found.get(key)) is None:
            found[key] = note
        elif first.tally and note.tally:
            found[key] = Note.of(note.kind, note.column, first.tally + note.tally)
    return list(found.values())


def one_of_each_kind(notes: Iterable[Note]) -> list[Note]:
    """The first note of each kind, which goes on to name the other columns that have one."""
    groups: dict[str | Note, list[Note]] = {}
    for note in notes:
        groups.setdefault(note if note.column is None else note.kind, []).append(note)
    merged = []
    for first, *others in groups.values():
        names = dict.fromkeys(note.column for note in others if note.column != first.column)
        more = f" Likewise in {counted(len(names), 'other column')}: {quoted(names, 10)}."
        merged.append(replace(first, message=first.message + more) if names else first)
    return merged
