"""Why training went wrong: causes that reruns confirm, each with the setting to change.

Any object with `fit` and `predict` can be diagnosed. It gets more checks if it also has:

- `get_params`, as every `BaseEstimator` does, so that it can be rerun with other settings;
- a numeric setting `learning_rate` (or `lr`, `eta0`, `learning_rate_init`), and `loss_history_`,
  the loss after each iteration. If it blows up, it raises `DivergenceError` or predicts NaN;
- `validation_loss_history_`, which shows whether it went on for too long;
- a setting `standardize`. Without one, the reruns get standardised columns instead;
- for a clustering, `inertia_history_`.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from clearwood import zoo
from clearwood._checks import check_number
from clearwood.debug import generalization
from clearwood.debug.findings import Diagnosis, Finding
from clearwood.debug.optimization import Descent
from clearwood.debug.scales import Scales
from clearwood.debug.trials import (
    Examples,
    Trial,
    first_rise,
    history_of,
    quietly,
    refit,
    settings_of,
)
from clearwood.errors import DataError, DivergenceError, ParameterError
from clearwood.metrics.registry import Metric, metric_for
from clearwood.model_selection import count_rows, take_rows, task_of
from clearwood.splitting import Splitter
from clearwood.table.targets import row_weights

MIN_ROWS = 30  # Below that, held-out rows are too few to judge by.
MAX_SCORED = 20_000


def diagnose(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    X_val: Any = None,
    y_val: Any = None,
    task: str | None = None,
    max_rows: int = 4000,
    seed: Any = 0,
    metric: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    sample_weight_val: Any = None,
    splitter: Splitter | None = None,
) -> Diagnosis:
    """Findings about a model and the rows that it was fitted on. A healthy run gives none.

    The model is left as it is. If it is not fitted, as after a `DivergenceError`, a copy is.
    Reruns use at most `max_rows` rows. A model fares worse on fewer rows, so
    what they suggest about a larger table is checked by one fit on three quarters of it. Rows that
    the model never saw, as `X_val` and `y_val`, spare that fit.

    metric: the name of the one that judges held-out rows; by default accuracy or R².
    splitter: how the reruns hold rows out; by default at random.

    A model of the zoo is judged by its own run, and needs no X. Given X, dead units are looked for
    on it.
    """
    if zoo.is_model(model):
        from clearwood.debug.networks import diagnose_network

        return diagnose_network(model, X, y, seed)
    if X is None:
        raise DataError(f"To diagnose a {type(model).__name__}, this needs X.")
    check_number("max_rows", max_rows, at_least=MIN_ROWS, whole=True)
    if (X_val is None) != (y_val is None):
        raise DataError("Validation rows need both X_val and y_val.")
    if task_of(model, y, task) == "clustering":
        fitted = model if _is_fitted(model) else refit(model, X, None)
        return Diagnosis(_about_clustering(fitted, X))
    if y is None:
        raise DataError(f"To diagnose a {type(model).__name__}, this needs y as well as X.")
    is_quantile = settings_of(model).get("loss") == "quantile"
    if is_quantile and metric is None:
        return Diagnosis(
            skipped="Not checked: a quantile is not meant to have a low squared error. Pass "
            "metric='pinball'."
        )
    n_rows = count_rows(X, y)
    weight = None if sample_weight is None else row_weights(sample_weight, n_rows)
    if splitter is not None and splitter.n_rows != n_rows:
        raise DataError(f"X has {n_rows} rows, but the splitter {splitter.n_rows}.")
    try:
        fitted = model if _is_fitted(model) else refit(model, X, y, weight, splitter)
        history = history_of(fitted)
    except DivergenceError as error:
        fitted, history = None, history_of(error)

    some = np.arange(0, n_rows, 1 + n_rows // 100)
    with quietly():
        predicted = None if fitted is None else fitted.predict(take_rows(X, some))
    task = task_of(model if fitted is None else fitted, y, task, predicted)
    judge = _judge(metric, task, model, is_weighted=weight is not None)
    positive = getattr(fitted, "positive_", None) if positive is None else positive
    rows = replace(Examples.of(X, y, task), metric=judge, positive=positive)
    rows = _weighted(replace(rows, splitter=splitter or rows.splitter), weight)
    sample = rows.sample(max_rows, seed)
    scored = rows.sample(MAX_SCORED, seed).errors(fitted)
    validation = None
    if X_val is not None:
        count_rows(X_val, y_val)
        validation = Examples.of(X_val, y_val, task, rows.classes)
        validation = replace(validation, metric=judge, positive=positive)
        validation = _weighted(validation, sample_weight_val).sample(MAX_SCORED, seed)
    try:
        # A descent is judged by the squared error, which a quantile is not meant to lower.
        failures = [] if is_quantile else Descent(model, fitted, history, sample, seed).findings()
        if failures:
            return Diagnosis(failures)  # The scores of such a fit say nothing about model or data.
        if not np.isfinite(scored.loss).all():
            return Diagnosis(skipped="The model's predictions are not finite.")
        if len(rows) < MIN_ROWS:
            return Diagnosis(skipped=f"{len(rows)} rows are too few to judge on held-out ones.")
        reruns = cache(partial(generalization.rerun, model, sample, seed))
        findings = []
        if validation is not None and len(validation) >= MIN_ROWS:
            sample.classes = validation.classes
            findings = generalization.judge(
                model, sample, scored, validation.errors(fitted), reruns
            )
        elif not generalization.looks_healthy(model, sample, reruns().seen, reruns().unseen):
            trial = reruns() if sample is rows else Trial(model, rows, rows.folds(seed)[:1])
            findings = generalization.judge(model, sample, trial.seen, trial.unseen, reruns)
    except ValueError as error:
        return Diagnosis(skipped=f"Some checks were left out, since a rerun failed: {error}")
    return Diagnosis(findings or generalization.trained_too_long(fitted))


def _judge(given: Any, task: str, model: Any, is_weighted: bool) -> Metric | None:
    """None for plain accuracy or R². RMSE ranks models as R² does."""
    usual = "accuracy" if task == "classification" else "r2"
    if callable(given) and not isinstance(given, Metric):
        raise ParameterError("diagnose takes a metric by its name, such as 'roc_auc'.")
    metric = metric_for(given or usual, task, model)
    if metric.name not in (usual, "rmse"):
        return metric
    return metric_for(usual, task) if is_weighted else None


def _weighted(rows: Examples, sample_weight: Any) -> Examples:
    if sample_weight is None:
        return rows
    weight = row_weights(sample_weight, len(rows))
    return replace(rows, weight=weight).take(np.flatnonzero(weight))


def _is_fitted(model: Any) -> bool:
    if hasattr(model, "__sklearn_is_fitted__"):
        return bool(model.__sklearn_is_fitted__())
    learnt = [value for name, value in vars(model).items() if name.endswith("_")]
    return any(
        value is not None and not (isinstance(value, list) and not value) for value in learnt
    )


def _about_clustering(model: Any, X: Any) -> list[Finding]:
    findings = []
    history = history_of(model)
    if (rise := first_rise(history, tolerance=1e-9)) and history.max() > 1e-20:
        before, after = history[rise - 2 : rise]
        message = (
            f"The inertia rose from {before:.6g} to {after:.6g} in iteration {rise}, which neither "
            "step of k-means can cause. Check that each row goes to its nearest centre, that each "
            "centre moves to the mean of its rows, and what happens to an empty cluster."
        )
        evidence = {"before": float(before), "after": float(after)}
        findings.append(Finding("inertia_rose", message, {}, evidence, iteration=rise))
    n_rows = count_rows(X)
    sample = take_rows(X, np.arange(0, n_rows, 1 + n_rows // MAX_SCORED))
    scales = Scales.of(sample, settings_of(model).get("categorical_features"))
    if columns := scales.dominant():
        narrowest = int(scales.deviation.argmin())
        message = (
            f"Distances are decided by {scales.describe(columns)}, while "
            f"{scales.describe([narrowest])} hardly counts. Unless the columns share a unit, "
            "standardise them."
        )
        names = tuple(scales.names[column] for column in columns)
        findings.append(Finding("unscaled_features", message, columns=names))
    return findings
