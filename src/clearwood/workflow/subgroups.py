"""`--by`: the scores within each value, or each range, of one column."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from clearwood._types import Indices
from clearwood.workflow.scorecard import Scorecard

MOST_VALUES = 50  # The rarer ones share one subgroup.
MOST_NUMBERS = 12  # Numbers and dates with more values are cut into ranges.
N_RANGES = 5


@dataclass(frozen=True, eq=False)
class Subgroup:
    """rows: positions among the scored rows. The rest is as in `Result`, on those rows.

    The baseline is that of the whole table. A figure that these rows do not define is NaN.
    """

    name: str
    rows: Indices
    scores: dict[str, float]
    baselines: dict[str, float]
    margins: dict[str, float]
    beats_baseline: bool | None

    @property
    def n_rows(self) -> int:
        return len(self.rows)


def subgroups(column: pl.Series, scorecard: Scorecard) -> tuple[Subgroup, ...]:
    """The weakest by the deciding metric first. `column` has a value for each scored row."""
    found = []
    for name, rows in parts(column):
        card = scorecard.take(rows)
        figures = card.scores, card.baselines, card.margins, card.beats_baseline
        found.append(Subgroup(name, rows, *figures))

    def strength(subgroup: Subgroup) -> float:
        score = scorecard.deciding.sign * subgroup.scores[scorecard.deciding.name]
        return math.inf if math.isnan(score) else score

    return tuple(sorted(found, key=strength))


def parts(column: pl.Series) -> list[tuple[str, Indices]]:
    """The name and the rows of each subgroup."""
    is_known = column.is_not_null().to_numpy()
    known, values = np.flatnonzero(is_known), column.drop_nulls()
    code = values.rank("dense").to_numpy().astype(np.intp) - 1
    counts, found = np.bincount(code), []
    if column.dtype != pl.String and len(counts) > MOST_NUMBERS:
        code = ((counts.cumsum() - counts) * N_RANGES // len(code))[code]
        counts = np.bincount(code)
    commonest = np.argsort(-counts, kind="stable")[: min(MOST_VALUES, np.count_nonzero(counts))]
    for each in np.sort(commonest):
        own = values.filter(code == each)
        ends = dict.fromkeys(map(_shown, (own.min(), own.max())))
        found.append((" to ".join(ends), known[code == each]))
    if (is_rare := ~np.isin(code, commonest)).any():
        found.append((f"({len(counts) - MOST_VALUES:,} rarer values)", known[is_rare]))
    if not is_known.all():
        found.append(("(missing)", np.flatnonzero(~is_known)))
    return found


def _shown(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")
