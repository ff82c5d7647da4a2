"""What a cut-off costs, and how intervals lie around the truth."""

import numpy as np

from clearwood._axes import number_axis
from clearwood.report.charts import Bar, Chart
from clearwood.report.evidence import some_rows
from clearwood.report.figures import amount
from clearwood.workflow.decisions.costs import Decision
from clearwood.workflow.result import HeldOut

MOST_INTERVALS = 80


def cost_bars(decision: Decision) -> list[Bar]:
    costs = {
        "This model": decision.cost,
        "Flagging none": decision.cost_of_none,
        "Flagging all": decision.cost_of_all,
    }
    return [
        Bar(label, cost, amount(cost), is_muted=place > 0)
        for place, (label, cost) in enumerate(costs.items())
    ]


def interval_chart(held_out: HeldOut) -> Chart:
    """Some rows' intervals and true values against their predictions. Misses are marked."""
    rows = some_rows(len(held_out.truth), MOST_INTERVALS)
    predicted, truth = held_out.predicted[rows], held_out.truth[rows]
    bounds = np.empty((len(held_out.truth), 2))
    for fold in held_out.folds:
        if (is_drawn := np.isin(fold.rows, rows)).any():
            bounds[fold.rows[is_drawn]] = fold.model.predict_interval(fold.X.take(is_drawn))
    lower, upper = bounds[rows].T
    outside = np.flatnonzero((truth < lower) | (truth > upper))
    return Chart(
        number_axis(predicted, margin=0.02),
        number_axis([lower, upper, truth], margin=0.02),
        dots=(predicted, truth),
        marks=[(predicted[row], truth[row], "") for row in outside],
        spans=list(zip(predicted, lower, upper, strict=True)),
    )
