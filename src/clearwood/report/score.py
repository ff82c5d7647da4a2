"""The scores against the baseline: of all scored rows, of each subgroup, and of each contender."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from clearwood import families
from clearwood.metrics.registry import baseline_answers
from clearwood.report.charts import Bar
from clearwood.report.figures import score_text
from clearwood.workflow.result import Result
from clearwood.workflow.subgroups import Subgroup

FEWEST_ROWS = 20  # In a subgroup that is named as the weakest.
_STANDINGS = {True: "better", None: "unclear", False: "worse"}


class Row(NamedTuple):
    """A line of a table of scores. interval: of 95%, empty where there is none."""

    label: str
    score: str
    interval: str
    baseline: str


@dataclass(frozen=True)
class Score:
    """standing: "better", "unclear" or "worse" than the baseline; "untested", "leak" or
    "optimistic" if it cannot be said. rows: one for each metric, the deciding one first.

    plain_answer: the commonest class, or the mean.
    """

    standing: str
    rows: dict[str, Row]
    plain_answer: Any
    comparison: list[Bar]


def score(result: Result) -> Score:
    names = dict.fromkeys([result.deciding_metric, *result.scores])
    rows = {name: _row(result, result, name, result.metrics[name].title) for name in names}
    plain = baseline_answers(result.held_out.answers, result.y.to_numpy(), result.sample_weight)
    return Score(_standing(result), rows, plain.predicted[0], _comparison(result))


def title_of(result: Result) -> str:
    """The family of the model, or the name of a class that belongs to none."""
    family = families.of(result.model.innermost)
    return result.model_name if family is None else family.title


def subgroups(result: Result) -> list[tuple[Subgroup, Row]]:
    """By the deciding metric, the weakest first."""
    return [
        (group, _row(result, group, result.deciding_metric, str(group.name)))
        for group in result.subgroups
    ]


def weakest(groups: list[tuple[Subgroup, Row]]) -> tuple[Subgroup, Row] | None:
    """The first of those whose score is more than luck, if there are two such to compare."""
    large = [each for each in groups if each[0].n_rows >= FEWEST_ROWS and each[1].interval]
    return large[0] if len(large) > 1 else None


def _row(result: Result, of: Result | Subgroup, name: str, label: str) -> Row:
    metric, value, margin = result.metrics[name], of.scores[name], of.margins[name]
    lowest, highest = (-math.inf if name == "r2" else 0), 1 if metric.sign > 0 else math.inf
    low, high, middle, baseline = (
        score_text(metric, each, result.scores[name] or result.baselines[name])
        for each in (
            max(value - margin, lowest),
            min(value + margin, highest),
            value,
            of.baselines[name],
        )
    )
    has_interval = margin > 0 and low != high and result.held_out.method != "training_rows"
    return Row(label, middle, f"{low} to {high}" * has_interval, baseline)


def _standing(result: Result) -> str:
    kinds = {note.kind for note in result.warnings}
    if result.held_out.method == "training_rows":
        return "untested"
    if "leak" in kinds:
        return "leak"
    if "optimistic_score" in kinds and result.beats_baseline:
        return "optimistic"
    return _STANDINGS[result.beats_baseline]


def _comparison(result: Result) -> list[Bar]:
    metric, bars = result.metrics[result.deciding_metric], []
    for each in result.comparison:
        title = families.get(each.name).title if each.name in families.names() else "Baseline"
        value, spread = each.scores[metric.name], each.spreads[metric.name]
        parts = (value, spread) if spread else (value,)  # A single fold has no spread.
        text = " ± ".join(score_text(metric, part, value) for part in parts)
        bars.append(Bar(title + " (chosen)" * each.chosen, value, text, spread, not each.chosen))
    return bars
