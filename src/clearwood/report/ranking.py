"""What the probabilities of the positive class are worth, at every cut-off.

A cut-off flags the rows whose probability reaches it. The ROC, precision-recall and lift charts and
the slider are all views of one count: the weight that is flagged, and the cases found in it.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from clearwood._axes import number_axis
from clearwood._types import Floats
from clearwood.report.charts import Chart, Line
from clearwood.report.figures import amount, percent
from clearwood.workflow.decisions.costs import Decision
from clearwood.workflow.result import Result

STEPS = 100  # Along each axis of a curve.
MOST_BINS, FEWEST_IN_BIN = 10, 20


@dataclass(frozen=True)
class Ranked:
    """chance: of the positive class, for each scored row. A row that has the class is a case.

    cut_offs: the different chances, falling. flagged, found: the weight of the rows, and of the
        cases, at or above each. Both start with one more entry, 0, for flagging nothing.
    """

    chance: Floats
    cut_offs: Floats
    flagged: Floats
    found: Floats

    @classmethod
    def of(cls, chance: Floats, is_case: Floats, weight: Floats) -> Self:
        negated, level = np.unique(-chance, return_inverse=True)
        flagged, found = (
            np.append(0, np.bincount(level, each).cumsum()) for each in (weight, weight * is_case)
        )
        return cls(chance, -negated, flagged, found)

    def at(self, cut_off: float) -> tuple[float, float]:
        """What is flagged, and what is found."""
        count = np.searchsorted(-self.cut_offs, -cut_off, side="right")
        return self.flagged[count], self.found[count]


def ranked_rows(result: Result) -> Ranked | None:
    """None without a positive class or probabilities, or if the scored rows are all alike."""
    answers = result.held_out.answers.take(result.held_out.weight > 0)
    if answers.probabilities is None or answers.positive_code is None:
        return None
    chance = answers.probabilities[:, answers.positive_code]
    is_case = (answers.true_codes == answers.positive_code).astype(float)
    return Ranked.of(chance, is_case, answers.weight) if np.ptp(is_case) else None


class Curves(NamedTuple):
    """base_rate: the cases' share of all rows. tenth: the lift in the likeliest tenth."""

    roc: Chart
    precision_recall: Chart
    lift: Chart
    calibration: Chart
    base_rate: float
    tenth: float


def curves(ranked: Ranked) -> Curves:
    total, cases = ranked.flagged[-1], ranked.found[-1]
    base_rate, steps = cases / total, np.arange(1, STEPS + 1) / STEPS
    # Even steps in the rows, and the cut-offs at even steps in the cases, so that no corner is cut.
    corners = ranked.flagged[np.searchsorted(ranked.found, steps * cases)]
    flagged = np.union1d(steps * total, corners)
    # Among rows of equal chance, the cases are found at an even rate (Davis and Goadrich 2006).
    found = np.interp(flagged, ranked.flagged, ranked.found)
    recall, precision = found / cases, found / flagged
    false_alarms = (flagged - found) / (total - cases)
    is_steady = flagged >= 0.02 * total  # The lift of the first few rows is mostly luck.
    lift = precision[is_steady] / base_rate

    shares = number_axis([0, 1], shares=True)
    diagonal, flat = (Line([0, 1], ends, is_guide=True) for ends in ([0, 1], [base_rate] * 2))
    roc = Line(np.append(0, false_alarms), np.append(0, recall))
    lifts = [Line([0, 1], [1, 1], is_guide=True), Line(flagged[is_steady] / total, lift)]
    return Curves(
        Chart(shares, shares, [diagonal, roc]),
        Chart(shares, shares, [flat, Line(np.append(0, recall), [precision[0], *precision])]),
        Chart(shares, number_axis([0, 1.05 * lift.max()]), lifts),
        _calibration(ranked),
        base_rate,
        np.interp(total / 10, ranked.flagged, ranked.found) / (cases / 10),
    )


def _calibration(ranked: Ranked) -> Chart:
    """The share of cases against the mean chance, in bins of about equal weight."""
    n_bins = np.clip(len(ranked.chance) // FEWEST_IN_BIN, 2, MOST_BINS)
    middles = (ranked.flagged[:-1] + ranked.flagged[1:]) / 2 / ranked.flagged[-1]
    bins = np.unique((middles * n_bins).astype(int), return_inverse=True)[1]
    weight, cases = np.diff(ranked.flagged), np.diff(ranked.found)
    said, seen = (
        np.bincount(bins, each) / np.bincount(bins, weight)
        for each in (weight * ranked.cut_offs, cases)
    )
    axis = number_axis([0, 0.01, said.max(), seen.max()], shares=True)
    diagonal = Line([0, axis.high], [0, axis.high], is_guide=True)
    return Chart(axis, axis, [diagonal, Line(said, seen)], dots=(said, seen))


class Slider(NamedTuple):
    """stops: for each cut-off, rising, the `texts` of its figures and the `widths` of its bars."""

    stops: list[dict[str, Any]]
    start: int


def slider(ranked: Ranked, decision: Decision | None) -> Slider:
    """It stops at each whole percent, and more often where the rows' chances crowd."""
    start, costs = (decision.threshold, decision.costs) if decision else (0.5, None)
    total, cases = ranked.flagged[-1], ranked.found[-1]
    steps = np.arange(STEPS + 1) / STEPS
    crowded = [float(f"{chance:.2g}") for chance in np.quantile(ranked.chance, steps)]
    cut_offs = np.unique([*steps, *(each for each in crowded if each >= 1e-4), start])
    stops = []
    for cut_off in cut_offs:
        flagged, found = ranked.at(cut_off)
        missed, false_alarms = max(cases - found, 0), max(flagged - found, 0)
        parts = [(flagged, total), (found, cases), (missed, cases), (false_alarms, total - cases)]
        texts = [f"{100 * cut_off:.3g}%"]
        texts += [f"{amount(part)} ({percent(min(part / whole, 1))})" for part, whole in parts]
        texts.append(percent(found / flagged) if flagged else "none")
        if costs:
            texts.append(amount(costs["missed"] * missed + costs["false_alarm"] * false_alarms))
        widths = [round(100 * part / whole, 1) for part, whole in parts]
        stops.append({"texts": texts, "widths": widths})
    return Slider(stops, int(np.searchsorted(cut_offs, start)))
