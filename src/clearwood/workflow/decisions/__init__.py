"""From a prediction to a decision: what `train` does for `costs`, `interval` and `log_target`.

Before any fit, `check_options` refuses what cannot work. `wrap` puts the chosen model inside its
wrappers, and each scoring fold fits them afresh, so no scored row has chosen a cut-off or a width.
At the end, `assess` measures on the scored rows:

calibration  whether the probabilities mean what they say
costs        what acting on the cut-off costs
coverage     how often the intervals hold the target
"""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from clearwood._text import counted, quoted
from clearwood._types import Indices
from clearwood.errors import DataError, ParameterError
from clearwood.models.wrappers import (
    CalibratedClassifier,
    IntervalRegressor,
    LogTargetRegressor,
    ThresholdClassifier,
)
from clearwood.models.wrappers.classifiers import checked_costs
from clearwood.models.wrappers.intervals import CALIBRATION_FRACTION, calibration_split, rows_needed
from clearwood.profile import MOST_ROWS, Profile, design_effects, spread_rows
from clearwood.table.encode import encode
from clearwood.workflow.decisions.calibration import (
    COST_EXAMPLE,
    calibration_of,
    calibration_warnings,
    has_class_weights,
)
from clearwood.workflow.decisions.costs import decision_of, decision_warnings
from clearwood.workflow.decisions.coverage import coverage_of, coverage_warnings

if TYPE_CHECKING:
    from clearwood.workflow.result import Result
    from clearwood.workflow.sample import Sample

# Times the rows that an interval needs. A scoring fold then keeps half of its rows to learn from.
_ROWS_TO_SPARE = 2.5


def check_options(
    task: str,
    costs: Mapping[str, float] | None,
    interval: float | None,
    log_target: bool,
    sample: "Sample",
) -> None:
    """Refuse the options that do not suit the target or the number of rows."""
    name = sample.y.name
    if costs is not None:
        checked_costs(costs)
        if task == "regression":
            raise ParameterError(
                f"--cost is for a target of two classes, but {name!r} is read as a quantity. For "
                "the doubt about a quantity, pass --interval 0.9."
            )
        if len(classes := sample.y.unique().sort()) > 2:
            raise ParameterError(
                f"--cost is for a target of two classes, but {name!r} has {len(classes):,}: "
                f"{quoted(classes)}. Make a column that says whether a row is of the one to flag."
            )
    for option, is_given in (("--interval", interval is not None), ("--log-target", log_target)):
        if is_given and task != "regression":
            raise ParameterError(
                f"{option} is for a quantity, but {name!r} is read as classes. If its values are "
                "quantities, pass --task regression."
            )
    counts = _weight_of(sample) > 0
    if log_target and len(rows := np.flatnonzero((sample.y.to_numpy() <= 0) & counts)):
        raise DataError(
            f"--log-target needs values above 0, but {name!r} is 0 or less in "
            f"{counted(len(rows), 'row')} ({sample.X.place(rows)}). Leave the option out; for "
            "counts, try --model boosting --set loss=poisson."
        )
    if interval is not None:
        needed = rows_needed(interval)
        if counts.sum() < (in_all := int(np.ceil(_ROWS_TO_SPARE * needed))):
            raise DataError(
                f"An interval of {interval * 100:.6g}% needs {needed:,} rows to calibrate it, and "
                f"more to learn from and to score: {in_all:,} in all. The table has "
                f"{counts.sum():,}, which is too few. Add rows, or lower --interval."
            )


def rows_for_choosing(sample: "Sample", interval: float | None) -> Indices:
    """The rows that may choose the model's family and size: not those that will calibrate it."""
    if interval is None:
        return np.arange(len(sample))
    weight = _weight_of(sample)
    return calibration_split(sample.splitter, weight, interval, CALIBRATION_FRACTION, sample.seed)[
        0
    ]


def wrap(
    model: Any, sample: "Sample", costs: Mapping[str, float] | None, interval: float | None
) -> Any:
    """An unfitted model inside the wrappers that the options ask for."""
    seed = sample.seed
    if interval is not None:
        # On the log scale, widths grow with the prediction and no bound is negative.
        # Asks for the class, since the interval goes inside this one wrapper and around any other.
        if isinstance(model, LogTargetRegressor):
            return replace(model, model=IntervalRegressor(model.model, interval, random_state=seed))
        return IntervalRegressor(model, interval, random_state=seed)
    if costs is None or sample.y.n_unique() < 2:  # A fold of a tiny table can have one class.
        return model
    if not has_class_weights(model):  # Calibrating would undo what the user asked for.
        model = CalibratedClassifier(model, random_state=seed)
    costs = checked_costs(costs)
    return ThresholdClassifier(model, costs, positive=sample.positive, random_state=seed)


def assess(result: "Result") -> "Result":
    """Add the measures of calibration, cost and coverage, and give the model its full profile."""
    result = replace(
        result,
        calibration=calibration_of(result),
        decision=decision_of(result),
        coverage=coverage_of(result),
    )
    result.model.profile_ = _profile(result)
    notes = (*calibration_warnings(result), *decision_warnings(result), *coverage_warnings(result))
    return replace(result, warnings=(*result.warnings, *notes))


def as_text(result: "Result") -> str:
    """The cut-off with its cost, or the intervals' coverage. Empty without those options."""
    measured = result.decision or result.coverage
    return "" if measured is None else measured.text


def as_json(result: "Result") -> dict[str, Any]:
    """Values that `json.dumps` takes, for each measure that applies."""
    parts = {name: getattr(result, name) for name in ("calibration", "decision", "coverage")}
    return {name: asdict(part) for name, part in parts.items() if part is not None}


def rare_class_advice(result: "Result") -> str:
    """How to find more of a rare class. A class weight would too, but distorts probabilities."""
    if result.costs is not None or result.held_out.probabilities is None:
        return ""
    if len(result.model.classes_) > 2:
        return (
            "To find more of one, make a target of that class against the rest, and choose its "
            f"threshold with {COST_EXAMPLE}."
        )
    return f"To find more of it, let the costs of mistakes set the threshold: {COST_EXAMPLE}."


def _profile(result: "Result") -> Profile:
    """From more rows than `fit` can afford, and with the scores on unseen rows."""
    weight, schema = result.sample_weight, replace(result.model.schema_, derived=())
    rows = np.arange(len(result.X)) if weight is None else np.flatnonzero(weight)
    rows = rows[spread_rows(len(rows), MOST_ROWS)]
    matrix = encode(schema, result.X.take(rows))
    groups = result.splitter.groups if result.group and result.splitter else None
    scores = dict(result.scores)
    if result.decision:
        scores["cost_per_row"] = result.decision.cost / result.decision.n_rows
    if result.coverage:
        scores["coverage"] = result.coverage.covered
    is_honest = result.held_out.method != "training_rows"
    return replace(
        Profile.of(schema, matrix, MOST_ROWS),
        n_rows=max(result.n_rows, len(matrix)),
        scores=scores if is_honest else {},
        margins=dict(result.margins) if is_honest else {},
        weight=result.weight,
        clocks=tuple(name for name in schema.names if name == result.time),
        design_effects=None if groups is None else design_effects(schema, matrix, groups[rows]),
    )


def _weight_of(sample: "Sample") -> Any:
    return np.ones(len(sample)) if sample.weight is None else sample.weight
