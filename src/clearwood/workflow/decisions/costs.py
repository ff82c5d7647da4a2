"""What acting on a threshold costs on the scored rows, beside flagging none of them and all."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from clearwood._text import shorten, tabulate
from clearwood.table import Note

if TYPE_CHECKING:
    from clearwood.workflow.result import Result


@dataclass(frozen=True)
class Decision:
    """The model flags a row as `positive` where that class's probability is at least `threshold`.

    The counts and costs are totals over the `n_rows` scored rows, each by its weight. Each of those
    rows was flagged by a model, and a threshold, that had not seen it.
    """

    positive: Any
    threshold: float
    costs: dict[str, float]
    n_rows: float
    flagged: float
    found: float
    missed: float
    false_alarms: float
    cost: float
    cost_of_none: float
    cost_of_all: float

    @property
    def rule(self) -> str:
        return (
            f"A row is flagged as {shorten(self.positive)} from a probability of "
            f"{self.threshold:.3g}, as a miss costs {amount(self.costs['missed'])} and a false "
            f"alarm {amount(self.costs['false_alarm'])}."
        )

    @property
    def summary(self) -> str:
        return (
            f"{self.rule} On the scored rows that costs {amount(self.cost)}, against "
            f"{amount(self.cost_of_none)} for flagging none and {amount(self.cost_of_all)} for "
            "flagging all."
        )

    @property
    def text(self) -> str:
        positives = self.found + self.missed
        rows = {
            "By the threshold": (self.flagged, self.found, self.missed, self.false_alarms),
            "None": (0, 0, positives, 0),
            "All": (self.n_rows, positives, 0, self.n_rows - positives),
        }
        costs = (self.cost, self.cost_of_none, self.cost_of_all)
        lines = [
            (name, *(f"{count:,.0f}" for count in counts), amount(cost))
            for (name, counts), cost in zip(rows.items(), costs, strict=True)
        ]
        header = ("Flagging", "Flagged", "Found", "Missed", "False alarms", "Cost")
        return f"{self.rule}\n\n{tabulate([header, *lines])}"


def decision_of(result: "Result") -> Decision | None:
    if result.costs is None:
        return None
    model, held_out, weight = result.model, result.held_out, result.held_out.weight
    is_positive, is_flagged = (
        labels == model.positive_ for labels in (held_out.truth, held_out.predicted)
    )
    found, missed, false_alarms, negatives = (
        float(weight[rows].sum())
        for rows in (
            is_flagged & is_positive,
            ~is_flagged & is_positive,
            is_flagged & ~is_positive,
            ~is_positive,
        )
    )
    per_miss, per_alarm = model.costs_["missed"], model.costs_["false_alarm"]
    return Decision(
        positive=model.positive_,
        threshold=model.threshold_,
        costs=model.costs_,
        n_rows=found + missed + negatives,
        flagged=found + false_alarms,
        found=found,
        missed=missed,
        false_alarms=false_alarms,
        cost=per_miss * missed + per_alarm * false_alarms,
        cost_of_none=per_miss * (found + missed),
        cost_of_all=per_alarm * negatives,
    )


def decision_warnings(result: "Result") -> list[Note]:
    decision = result.decision
    if decision is None or decision.cost < min(decision.cost_of_none, decision.cost_of_all):
        return []
    plain = "none" if decision.cost_of_none <= decision.cost_of_all else "all"
    message = (
        f"At these costs the model saves nothing: flagging {plain} of the scored rows costs "
        f"{amount(min(decision.cost_of_none, decision.cost_of_all))}, and following the model "
        f"{amount(decision.cost)}."
    )
    return [Note("no_saving", result.target, message)]


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
