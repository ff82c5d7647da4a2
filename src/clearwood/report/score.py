"""The score against the baseline, and how far it can be trusted."""

from dataclasses import dataclass

import numpy as np

from clearwood._axes import number
from clearwood.report.charts import Bar
from clearwood.report.figures import percent
from clearwood.workflow.result import Result

FEWEST_ROWS = 10  # On fewer, the baseline's own score is mostly luck.
_FAMILIES = {
    "tree": "Decision tree",
    "id3": "ID3 decision tree",
    "c45": "C4.5 decision tree",
    "forest": "Random forest",
    "boosting": "Gradient boosting",
    "linear": "Linear model",
    "mlp": "Neural network",
    "baseline": "Baseline",
}


@dataclass(frozen=True)
class Score:
    """standing: "better", "unclear" or "worse" than the baseline; "untested" or "leak" if it
    cannot be said. misses: for numbers, the mean absolute errors of model and baseline."""

    family: str
    standing: str
    model: Bar
    baseline: Bar
    interval: tuple[str, str]
    misses: tuple[float, ...]
    comparison: list[Bar]


def score(result: Result) -> Score:
    def written(value: float) -> str:
        if result.task == "classification":
            return percent(min(max(value, 0), 1), 1)
        return number(min(value, 1), 0.001)

    def plus_or_minus(spread: float) -> str:
        return f"± {100 * spread:.1f}" if result.task == "classification" else f"± {spread:.3f}"

    held_out, margin = result.held_out, result.held_out.margin
    answers = (held_out.predicted, result.baseline_answer) if result.task == "regression" else ()
    return Score(
        family=_FAMILIES[result.model_name],
        standing=_standing(result),
        model=Bar("This model", result.score, written(result.score), margin),
        baseline=Bar("Baseline", result.baseline, written(result.baseline), is_muted=True),
        interval=(written(result.score - margin), written(result.score + margin)),
        misses=tuple(float(np.abs(held_out.truth - answer).mean()) for answer in answers),
        comparison=[
            Bar(
                _FAMILIES[each.name] + " (chosen)" * each.chosen,
                each.score,
                f"{written(each.score)} {plus_or_minus(each.spread)}",
                each.spread,
                not each.chosen,
            )
            for each in result.comparison
        ],
    )


def _standing(result: Result) -> str:
    if result.held_out.method == "training_rows":
        return "untested"
    if any(note.kind == "leak" for note in result.warnings):
        return "leak"
    if result.score <= result.baseline:
        return "worse"
    is_clear = result.score - result.held_out.margin > result.baseline
    return "better" if is_clear and len(result.held_out.truth) >= FEWEST_ROWS else "unclear"
