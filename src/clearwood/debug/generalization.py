"""Is what the model learnt of any use on rows that it never saw?"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from clearwood.base import TableModel
from clearwood.debug.findings import Finding, spelled
from clearwood.debug.trials import (
    Errors,
    Examples,
    Trial,
    history_of,
    is_clearly_lower,
    settings_in_effect,
    settings_of,
)

Reruns = Callable[..., Trial]  # From changes of settings to the trial of them.

ENOUGH_UNSEEN = 1000  # With so many held-out rows in one fold, the others are not run.
ENOUGH_TO_LEARN = 300  # With so many rows, even a weak pattern shows in a simpler model.
GAP = 0.1  # Of `score`, between seen and unseen rows.
LEAST_GAIN = 0.005  # Of `score`. A change that gains less is no advice.


def score(errors: Errors, rows: Examples) -> float:
    """Accuracy, R² or the like. A loss becomes the share of the baseline's that is avoided."""
    metric = rows.metric
    is_share = metric.is_share if metric else rows.classes is not None
    scale = 1 if is_share else errors.plain.mean()
    return float(1 - errors.cost.mean() / scale) if scale else 0.0


def figure(errors: Errors, rows: Examples) -> float:
    """The value of the metric that judges."""
    is_loss = rows.metric and not rows.metric.higher_is_better
    return float(errors.cost.mean()) if is_loss else score(errors, rows)


def rerun(model: Any, rows: Examples, seed: Any, **changes: Any) -> Trial:
    folds = rows.folds(seed)
    enough = len(folds[0][1]) >= ENOUGH_UNSEEN
    return Trial(model, rows, folds[:1] if enough else folds, **changes)


def judge(
    model: Any, rows: Examples, seen: Errors, unseen: Errors, reruns: Reruns
) -> list[Finding]:
    """Findings from a model's errors. Remedies are tried by `reruns` on `rows`."""
    imbalance = _imbalance(model, rows, unseen)
    overfitting, cured = _overfitting(model, rows, seen, unseen, reruns)
    if cured or imbalance or _beats_baseline(unseen, rows):
        return [*imbalance, *overfitting]
    if len(rows) >= ENOUGH_TO_LEARN:
        return [_no_better(unseen, rows, bool(overfitting)), *overfitting]
    return [*overfitting, _no_better(unseen, rows, bool(overfitting))]


def looks_healthy(model: Any, rows: Examples, seen: Errors, unseen: Errors) -> bool:
    close = score(seen, rows) - score(unseen, rows) < GAP or _stops_itself(model)
    return close and _beats_baseline(unseen, rows) and not _imbalance(model, rows, unseen)


def trained_too_long(model: Any) -> list[Finding]:
    """The model's own record of validation losses may show that it went on past its best."""
    settings, history = settings_of(model), history_of(model)
    losses = np.array(getattr(model, "validation_loss_history_", []), float)
    keeps_best = settings.get("n_iter_no_change") and "n_estimators" not in settings
    if keeps_best or _stops_itself(model) or not 0 < len(losses) == len(history):
        return []
    best = int(losses.argmin())
    rise = losses[-1] - losses[best]
    if not (rise > max(0.2 * losses[best], 0.05 * losses[0]) and history[-1] < history[best]):
        return []
    remedy: dict[str, Any] = {
        name: best + 1 for name in ("n_estimators", "max_iter") if name in settings
    }
    message = (
        f"After iteration {best + 1} the training loss went on falling, but the validation loss "
        f"rose from {losses[best]:.3g} to {losses[-1]:.3g}: the model has learnt noise. "
        + (f"Use {spelled(remedy)}." if remedy else "Stop there.")
    )
    evidence = {"loss": float(losses[-1]), "loss_after_change": float(losses[best])}
    return [Finding("overfitting", message, remedy, evidence, iteration=best + 1)]


def _stops_itself(model: Any) -> bool:
    """Whether held-out rows have already decided how closely it fits."""
    return _can_stop_itself(model) and model.n_estimators is None


def _can_stop_itself(model: Any) -> bool:
    """Of Clearwood's models, one with both settings reads n_estimators=None as early stopping."""
    names = settings_of(model).keys()
    return isinstance(model, TableModel) and {"n_estimators", "n_iter_no_change"} <= names


def _baseline(errors: Errors) -> Errors:
    return errors._replace(cost=errors.plain)


def _beats_baseline(errors: Errors, rows: Examples) -> bool:
    plain = errors.plain
    if rows.metric:
        return not plain.any() or is_clearly_lower(errors.cost, plain)
    if rows.classes is None:
        return not plain.any() or is_clearly_lower(errors.miss, plain, 0.01 * plain.mean(), z=1)
    # Every class counts alike here, or a model that is made to find a rare class would fail.
    sizes = np.bincount(errors.truth)
    weight = len(plain) / np.count_nonzero(sizes) / sizes[errors.truth]
    if is_clearly_lower(errors.miss, plain, 0.01, z=2.5) or not plain.any():
        return True
    by_chance = np.mean(weight**2) * (1 - 1 / np.count_nonzero(sizes)) / np.count_nonzero(sizes)
    gain = np.mean(weight * (plain - errors.miss))
    return bool(gain > max(0.02, 2.5 * np.sqrt(by_chance / len(plain))))


def _no_better(unseen: Errors, rows: Examples, overfits: bool) -> Finding:
    reached, baseline = figure(unseen, rows), figure(_baseline(unseen), rows)
    plain = "the mean" if rows.classes is None else "the commonest class"
    plain = "the same answer" if rows.metric else plain
    attempt = "more rows" if overfits else "a more flexible model"
    return Finding(
        "no_better_than_baseline",
        f"On held-out rows the {_metric(rows)} is {reached:.3f}, not clearly better than the "
        f"{baseline:.3f} of always giving {plain}. Check that X and y are in the same row order, "
        f"try {attempt}, or look for columns that say more about the target.",
        evidence={"score": reached, "baseline": baseline},
    )


def _imbalance(model: Any, rows: Examples, unseen: Errors) -> list[Finding]:
    settings = settings_of(model)
    is_seen_to = settings.get("class_weight") is not None or hasattr(model, "threshold_")
    if rows.classes is None or is_seen_to:
        return []
    sizes = np.bincount(unseen.truth)
    recall = 1 - np.bincount(unseen.truth, unseen.miss) / np.maximum(sizes, 1)
    common = sizes.argmax()
    neglected = (
        (sizes >= 3) & (6 * sizes <= sizes[common]) & (recall < min(0.75, recall[common] - 0.2))
    )
    if not neglected.any():
        return []
    rare = np.where(neglected, sizes, 0).argmax()
    share = sizes[rare] / sizes.sum()
    remedy = {"class_weight": "balanced"} if "class_weight" in settings else {}
    message = (
        f"Class {rows.classes[rare]!r} has only {share:.1%} of the rows, and the model finds "
        f"{recall[rare]:.0%} of them, against {recall[common]:.0%} of class "
        f"{rows.classes[common]!r}. Accuracy hides that. If the rare class matters, lower the "
        "threshold at which it is flagged: ThresholdClassifier finds it from what a miss and a "
        "false alarm cost."
    )
    if remedy:
        message += f" {spelled(remedy)} flags more rows too, but inflates their probabilities."
    evidence = {"share": float(share), "recall": float(recall[rare])}
    return [Finding("class_imbalance", message, remedy, evidence)]


def _overfitting(
    model: Any, rows: Examples, seen: Errors, unseen: Errors, reruns: Reruns
) -> tuple[list[Finding], bool]:
    """The finding, and whether a simpler model is of use.

    A gap alone proves little: a forest knows its training rows by heart, and is none the worse.
    So either a simpler model must do better, or most of the skill must be lost on unseen rows.
    """
    on_seen, on_unseen = score(seen, rows), score(unseen, rows)
    gap = on_seen - on_unseen
    baseline = score(_baseline(seen), rows)
    skill = on_seen - baseline
    # A model that hardly fits its own rows has not learnt their noise.
    if not (gap >= GAP and skill >= (1 - baseline) / 2) or _stops_itself(model):
        return [], False
    is_forest = settings_of(model).get("bootstrap")
    is_wide = gap >= max(2 * GAP, skill / 2) and not is_forest
    evidence = {"training_score": figure(seen, rows), "score": figure(unseen, rows)}
    message = (
        f"The {_metric(rows)} is {evidence['training_score']:.3f} on the training rows, but "
        f"{evidence['score']:.3f} on held-out ones: the model has learnt their noise. "
    )
    if trials := [reruns(**changes) for changes in _simpler(model, len(rows))]:
        best, plain = min(trials, key=lambda trial: trial.unseen.cost.mean()), reruns().unseen
        before, after = score(plain, rows), score(best.unseen, rows)
        # On noisy rows, larger leaves help any forest a little. That is tuning, and no illness.
        is_clear = is_clearly_lower(best.unseen.cost, plain.cost, z=3 if is_forest else 1.5)
        helps = is_clear and after > max(
            before + (GAP / 2 if is_forest else 0.02), on_unseen - 0.02
        )
        if helps or (is_wide and after >= before + LEAST_GAIN):
            before, after = figure(plain, rows), figure(best.unseen, rows)
            message += f"Use {spelled(best.changes)}: reruns went from {before:.3f} to {after:.3f}."
            finding = Finding(
                "overfitting", message, best.changes, evidence | {"score_after_change": after}
            )
            return [finding], helps and _beats_baseline(best.unseen, rows)
    message += "Use a simpler model, fewer columns or more rows."
    return [Finding("overfitting", message, {}, evidence)] * is_wide, False


def _simpler(model: Any, n_rows: int) -> Iterator[dict[str, Any]]:
    """Settings that leave a model less room to learn noise."""
    settings = settings_in_effect(model)
    if "learning_rate" in settings and isinstance(rounds := settings.get("n_estimators"), int):
        yield {"n_estimators": None if _can_stop_itself(model) else 1 + rounds // 10}
    if isinstance(leaf := settings.get("min_samples_leaf"), int):
        yield {"min_samples_leaf": max(4 * leaf, round(n_rows**0.5 / 2))}
    if "max_depth" in settings and (settings["max_depth"] or np.inf) > 3:
        yield {"max_depth": 3}
    if isinstance(alpha := settings.get("alpha"), int | float):
        yield from ({"alpha": max(10 * alpha, 1.0) * factor} for factor in (3, 30))
    if isinstance(inverse := settings.get("C"), int | float):
        penalty = {"penalty": "l2"} if settings.get("penalty", "l2") is None else {}
        yield from ({**penalty, "C": min(inverse, 1.0) / factor} for factor in (10, 100))
    if isinstance(neighbors := settings.get("n_neighbors"), int) and 10 * neighbors < n_rows:
        yield {"n_neighbors": 5 * neighbors}


def _metric(rows: Examples) -> str:
    if rows.metric:
        return rows.metric.name
    return "R²" if rows.classes is None else "accuracy"
