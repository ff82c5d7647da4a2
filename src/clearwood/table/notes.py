"""Notes as they are shown: a table of many columns can have the same to say about each."""

from collections.abc import Iterable
from dataclasses import replace

from clearwood._text import counted, quoted
from clearwood.table.grid import Note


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
