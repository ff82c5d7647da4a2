"""Choosing and learning the derived columns of a table.

A model names the kinds that it can use:

    "calendar"            a date's parts: the weekday as a category, and the others as numbers
    "indicators"          with "calendar": all parts as categories, for a model that draws lines
    "target_statistics"   in place of a column of many names
    "names"               no statistics, but such a column is left out if it is only noise
    "words"               whether a text contains each of the most telling terms
    "text_score"          a linear model of the whole text

Whatever is only noise is left out, since every model loses by it: see `evidence.py`.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from clearwood._types import Floats, Indices
from clearwood.derived.calendar import Calendar, supported_parts
from clearwood.derived.derivation import Derivation
from clearwood.derived.evidence import Evidence, parts_of
from clearwood.derived.learn_statistics import learn_statistics
from clearwood.derived.setting import FEW_NAMES, Request
from clearwood.derived.statistics import Statistics
from clearwood.derived.target import MOST_CLASSES, Target
from clearwood.derived.zones import zone_offsets
from clearwood.table.schema import Column, Schema

if TYPE_CHECKING:
    from clearwood.base import Rows

Learnt = tuple[Derivation, Floats]  # With its columns' values for the training rows.

FEWEST_ROWS = 100  # With fewer, a lack of evidence is no reason to leave an input column out.
MANY_ROWS = 5000  # With so many, a tree loses nothing to a few parts of a calendar that are noise.
WELL_FILLED = 50  # Rows for each name, with which a tree can sort the names into sets itself.


def derive(
    model: Any, kinds: Collection[str], rows: "Rows", request: Request
) -> tuple[Schema, Floats]:
    """The model's schema with its derived columns, and the matrix to train on."""
    learner = _Learner(model, kinds, rows, request)
    learnt = [*learner.calendars(), *learner.names(), *learner.texts()]
    if not learnt:
        return model.schema_, rows.X
    learnt.sort(key=lambda each: each[0].source)
    schema = replace(model.schema_, derived=tuple(derivation for derivation, _ in learnt))
    matrix = np.ascontiguousarray(np.hstack([rows.X, *(values for _, values in learnt)]))
    matrix[:, sorted(schema.replaced)] = 0  # No tree splits on a constant.
    return schema, matrix


class _Learner:
    def __init__(self, model: Any, kinds: Collection[str], rows: "Rows", request: Request) -> None:
        self.model, self.kinds, self.rows, self.request = model, kinds, rows, request
        self.columns: tuple[Column, ...] = model.schema_.columns

    def calendars(self) -> list[Learnt]:
        learnt: list[Learnt] = []
        for calendar, values in self._supported_calendars:
            source, evidence = calendar.source, self._evidence
            parts = tuple(part for part in calendar.parts if evidence.tells((source, part)))
            if parts and len(values) >= MANY_ROWS and "indicators" not in self.kinds:
                parts = calendar.parts
            if not parts and (
                len(values) < FEWEST_ROWS or evidence.has_trend(source) or evidence.tells(source)
            ):
                continue
            categorical = tuple(part for part in calendar.categorical if part in parts)
            values = values[:, [calendar.parts.index(part) for part in parts]]
            learnt.append((replace(calendar, parts=parts, categorical=categorical), values))
        return learnt

    def names(self) -> list[Learnt]:
        if "target_statistics" not in self.kinds and "names" not in self.kinds:
            return []
        learnt: list[Learnt] = []
        averaged: dict[int, Floats] = {}
        staying: set[int] = set()
        for source, column, cells in self._open_columns("category"):
            if (n_names := len(column.categories)) <= FEW_NAMES:
                continue
            if len(cells) >= FEWEST_ROWS and not self._evidence.tells(source):
                nothing = Statistics(source, column, (), np.empty((n_names + 2, 0)))
                learnt.append((nothing, nothing.compute(cells)))
            elif self._takes_statistics and self._evidence.moves_mean(source):
                # One number cannot say how a name changes what another column does.
                if self._evidence.interacts(source):
                    staying.add(source)
                if source not in staying or len(cells) < WELL_FILLED * n_names:
                    averaged[source] = cells
        if averaged:
            others = self._strongest_but(averaged)
            for each, values in learn_statistics(averaged, self.columns, self._target, others):
                learnt.append((replace(each, replaces=each.source not in staying), values))
        return learnt

    @property
    def _takes_statistics(self) -> bool:
        return "target_statistics" in self.kinds and len(self._target.names) <= MOST_CLASSES

    def _strongest_but(self, sources: Collection[int]) -> list[Indices]:
        evidence = self._evidence
        return [evidence.columns[name] for name in evidence.strongest if name not in sources]

    def texts(self) -> list[Learnt]:
        kept = self.rows.kept
        texts = {
            s: each if kept is None else each.gather(kept) for s, each in self.request.texts.items()
        }
        if not texts:
            return []
        from clearwood.derived.learn_text import learn_scores, learn_words

        if "text_score" in self.kinds:
            return [*learn_scores(texts, self.columns, self._target, self._strongest_but(()))]
        chosen = [
            learn_words(source, self.columns[source], each, self._target, self._evidence.residuals)
            for source, each in texts.items()
        ]
        return [(words, words.compute(texts[words.source])) for words in chosen]

    @cached_property
    def _supported_calendars(self) -> list[tuple[Calendar, Floats]]:
        supported = []
        for source, column, cells in self._open_columns("date") if "calendar" in self.kinds else ():
            known = cells[~np.isnan(cells)]
            calendar = Calendar(source, column, (), (), *zone_offsets(column.zone, known.min()))
            parts = supported_parts(calendar.local(known))
            if "indicators" in self.kinds:
                categorical = parts = tuple(part for part in parts if part != "day of year")
            else:
                categorical = tuple(part for part in parts if part == "weekday")
            calendar = replace(calendar, parts=parts, categorical=categorical)
            supported.append((calendar, calendar.compute(cells)))
        return supported

    @cached_property
    def _target(self) -> Target:
        return Target.of(self.model, self.rows)

    @cached_property
    def _evidence(self) -> Evidence:
        """Of each input by its position, and of each calendar's part by (position, part)."""
        parts: dict[object, Any] = {
            source: parts_of(self.rows.X[:, source], column)
            for source, column in enumerate(self.columns)
            if column.kind != "text"
        }
        for calendar, values in self._supported_calendars:
            for part, column, cells in zip(calendar.parts, calendar.columns, values.T, strict=True):
                parts[calendar.source, part] = parts_of(cells, column)
        return Evidence(parts, self._target.commonest().values)

    def _open_columns(self, kind: str) -> list[tuple[int, Column, Floats]]:
        """The columns of one kind that may be derived from, with their positions and cells."""
        return [
            (source, column, self.rows.X[:, source])
            for source, column in enumerate(self.columns)
            if column.kind == kind and source not in self.request.plain
        ]
