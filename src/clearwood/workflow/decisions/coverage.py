"""How often the intervals hold the target on the scored rows, in all and for each `by` group."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from clearwood._text import quoted, tabulate
from clearwood.table import Note
from clearwood.workflow.decisions.costs import amount

if TYPE_CHECKING:
    from clearwood.workflow.result import Result

_MOST_GROUPS = 12  # In the text.
# Coverage is short if it is this far below the level, and also this many standard errors.
_LEAST_SHORTFALL, _STANDARD_ERRORS = 0.03, 3


@dataclass(frozen=True)
class GroupCoverage:
    """covered: the share of the rows whose interval holds the target. width: the mean."""

    name: str
    n_rows: int
    covered: float
    width: float


@dataclass(frozen=True)
class Coverage:
    """level: the share that was asked for. guaranteed: False where rows are split by time.

    groups: the least covered first.
    """

    level: float
    n_rows: int
    covered: float
    width: float
    guaranteed: bool
    groups: tuple[GroupCoverage, ...]

    @property
    def summary(self) -> str:
        return (
            f"The {self.level * 100:.6g}% intervals cover {self.covered:.1%} of the scored rows, "
            f"and are {amount(self.width)} wide on average."
        )

    @property
    def text(self) -> str:
        if not self.groups:
            return self.summary
        rows = [
            (each.name, f"{each.n_rows:,}", f"{each.covered:.1%}", amount(each.width))
            for each in self.groups[:_MOST_GROUPS]
        ]
        table = tabulate([("Group", "Rows scored", "Covered", "Mean width"), *rows])
        others = len(self.groups) - len(rows)
        rest = f"\nThe other {others:,} groups are covered at least as often." * (others > 0)
        return f"{self.summary}\n\n{table}{rest}"


def coverage_of(result: "Result") -> Coverage | None:
    if result.interval is None:
        return None
    held_out = result.held_out
    bounds = np.empty((len(held_out.truth), 2))
    for fold in held_out.folds:
        bounds[fold.rows] = fold.model.predict_interval(fold.X)
    lower, upper = bounds.T
    is_covered = (lower <= held_out.truth) & (held_out.truth <= upper)

    def measured(rows: Any) -> tuple[int, float, float]:
        weight = held_out.weight[rows]
        covered, width = (
            weight @ each[rows] / weight.sum() for each in (is_covered, upper - lower)
        )
        return len(weight), float(covered), float(width)

    groups = [
        GroupCoverage(str(group.name), *measured(group.rows))
        for group in result.subgroups
        if held_out.weight[group.rows].any()
    ]
    groups.sort(key=lambda group: group.covered)
    return Coverage(float(result.interval), *measured(...), result.time is None, tuple(groups))


def coverage_warnings(result: "Result") -> list[Note]:
    coverage = result.coverage
    if coverage is None:
        return []
    level, messages = coverage.level, {}

    def is_short(part: Coverage | GroupCoverage) -> bool:
        # The calibration rows bring their luck too. They are about as many as the scored ones.
        error = math.sqrt(level * (1 - level) * (1 / part.n_rows + 1 / coverage.n_rows))
        return level - part.covered > max(_LEAST_SHORTFALL, _STANDARD_ERRORS * error)

    if is_short(coverage):
        messages["low_coverage"] = (
            f"The intervals cover only {coverage.covered:.1%} of the scored rows, where "
            f"{level * 100:.6g}% was asked for: they differ from the rows that calibrated them."
        )
    elif short := [group for group in coverage.groups if is_short(group)]:
        messages["low_coverage"] = (
            f"The intervals keep their level over all rows, but not where {result.by!r} is "
            f"{quoted(group.name for group in short)}: down to {short[0].covered:.1%}."
        )
    if not coverage.guaranteed:
        messages["coverage_not_guaranteed"] = (
            "With --time, the intervals' coverage is no longer guaranteed: that needs later rows "
            "to be like the ones that calibrated them."
        )
    return [Note(kind, result.target, message) for kind, message in messages.items()]
