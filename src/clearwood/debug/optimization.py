"""Did the descent do its job? The loss curve raises a suspicion, and reruns confirm the cause."""

from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from clearwood.base import TableModel
from clearwood.debug.findings import Finding, spelled
from clearwood.debug.scales import Scales
from clearwood.debug.trials import (
    Array,
    Examples,
    Trial,
    first_rise,
    is_clearly_lower,
    settings_in_effect,
    settings_of,
)
from clearwood.errors import DataError
from clearwood.forms import Linear, parts

MAX_RUNGS = 14  # How many factors of 10 a learning rate may be off by.
RATE_NAMES = ("learning_rate", "learning_rate_init", "eta0", "lr")


class Descent:
    """The questions about one model's training. `fitted` is None if that diverged."""

    def __init__(self, model: Any, fitted: Any, history: Array, rows: Examples, seed: Any) -> None:
        self.model, self.history, self.rows = model, history, rows
        self.settings = settings = settings_in_effect(model if fitted is None else fitted)
        rates = [name for name in RATE_NAMES if isinstance(settings.get(name), Real)]
        self.rate_name = rates[0] if rates else ""
        self.rate = float(settings[self.rate_name]) if rates else None
        self.split = rows.folds(seed)[:1]
        self.trained, self.tested = map(rows.take, self.split[0])
        self.start_loss = self.trained.baseline_loss
        self.fitted, self.rise = fitted, first_rise(history)

    def findings(self) -> list[Finding]:
        if self._is_above_suspicion() or self.rows.baseline_loss == 0:
            return []
        self.own = self.tested.errors(self.fitted)
        self.diverged = not np.isfinite(self.own.loss).all()
        if self.rate is None:
            if _rises_steadily(self.history):
                return [_wrong_way("in every iteration. Unless the steps are too large, they go")]
            return self._scale_findings(None)
        if self._climbs_at_any_rate():
            return [_wrong_way(f"at any {self.rate_name}, however small. So the steps go")]
        tuned = self._best_rate(self.rerun, self.rows)
        about_rate = [self._rate_finding(tuned)] if tuned.changes and self._cures(tuned) else []
        if self.diverged and not about_rate:
            message = f"Training diverged. Lower {self.rate_name}, and check the gradient."
            about_rate = [Finding("learning_rate_too_large", message, iteration=self.rise)]
        if about_scale := self._scale_findings(tuned):
            return about_scale + about_rate * self.diverged
        return about_rate

    @cached_property
    def rerun(self) -> Trial:
        """The trial with nothing changed."""
        trial = Trial(self.model, self.rows, self.split)
        if self.rise and self.own.loss.mean() > trial.unseen.loss.mean():
            # Where a loss jumps about, it is luck how a run ends. The model's own end counts.
            trial.seen, trial.unseen = self.trained.errors(self.fitted), self.own
        return trial

    def _is_above_suspicion(self) -> bool:
        model = self.fitted
        if not isinstance(model, TableModel):
            return False
        form = model.form()
        if (
            hasattr(model, "converged_")
            and form
            and any(isinstance(p, Linear) for p in parts(form))
        ):
            return model.converged_  # The loss is convex, so a level place is the best one.
        own = settings_of(model)
        is_automatic = own.get("learning_rate") == "auto" and own.get("n_estimators") is None
        return is_automatic or self.rate is None

    def _climbs_at_any_rate(self) -> bool:
        """Whether even tiny steps raise the loss. Against the gradient, they would lower it."""
        if len(self.history) > 1 and self.history[-1] <= self.history[0]:
            return False
        if not (len(self.history) or self.diverged):
            return False
        n_gentle = 0  # Runs whose loss crept up. One may be chance, at the edge of stability.
        for rung in range(1, MAX_RUNGS + 1):
            changes = {self.rate_name: (self.rate or 0) * 0.1**rung}
            try:
                history = Trial(self.model, self.rows, self.split, **changes).history
            except ValueError:
                return False
            if len(history) > 1 and history[-1] <= history[0]:
                return False
            n_gentle += _rises_steadily(history) and history[-1] < 1.05 * history[0]
            if n_gentle == 2:
                return True
        return False

    def _best_rate(self, start: Trial, rows: Examples) -> Trial:
        """Go by factors of 10 from the model's rate, down or else up, for as long as that helps."""
        if self.rate is None:
            return start
        suspect = self.rise or self.diverged or start.seen.loss.mean() > 0.9 * self.start_loss
        found = [self._climb(start, rows, factor) for factor in (0.1, 10)[not suspect :]]
        return min(found, key=lambda trial: trial.unseen.loss.mean())

    def _climb(self, start: Trial, rows: Examples, factor: float) -> Trial:
        best, baseline = start, rows.baseline_loss
        for rung in range(1, MAX_RUNGS + 1):
            rate = float(f"{(self.rate or 0) * factor**rung:.3g}")
            try:
                trial = Trial(
                    self.model, rows, self.split, **start.changes | {self.rate_name: rate}
                )
            except ValueError:  # The model refuses such a rate.
                break
            loss, best_loss = trial.unseen.loss.mean(), best.unseen.loss.mean()
            if self._fits_better(trial, start) and loss < best_loss - 0.005 * baseline:
                best = trial
                continue
            # Far from a good rate, a factor of 10 changes little: all runs blow up, or none moves.
            unmoved = self._is_at_start(trial.seen.loss.mean()) or loss <= best_loss * 1.001
            if not (unmoved if factor > 1 else trial.is_wild):
                break
        return best

    def _cures(self, trial: Trial) -> bool:
        """A cure fits the seen rows better, so it is no mere brake on overfitting, and the unseen
        ones better than both the plain rerun and the model itself."""
        if self.diverged:
            return bool(trial.unseen.loss.mean() <= 1.5 * self.rows.baseline_loss)
        # The model has seen these rows, so it gets no say if its own loss ended above its start.
        own = self.own.loss.mean()
        went_up = len(self.history) and self.history[-1] > self.history[0]
        beats_own = went_up or trial.unseen.loss.mean() < own - self._margin(own) / 2
        return bool(beats_own) and self._beats(trial, self.rerun)

    def _beats(self, trial: Trial, other: Trial) -> bool:
        margin = self._margin(other.unseen.loss.mean())
        z = 2 if self._is_at_start(other.seen.loss.mean()) else 1
        is_lower = is_clearly_lower(trial.unseen.loss, other.unseen.loss, margin, z)
        return is_lower and self._fits_better(trial, other)

    def _fits_better(self, trial: Trial, other: Trial) -> bool:
        seen = other.seen.loss.mean()
        return bool(trial.seen.loss.mean() < seen - self._margin(seen))

    def _margin(self, loss: float) -> float:
        """A gain worth reporting: a fifth of the loss, but 1% to 5% of the baseline's.

        For a model that has learnt nothing, the least of these is enough.
        """
        baseline = self.rows.baseline_loss
        wanted = 0 if self._is_at_start(self.rerun.seen.loss.mean()) else loss / 5
        return float(np.clip(wanted, 0.01 * baseline, 0.05 * baseline))

    def _is_at_start(self, loss: float) -> bool:
        return abs(loss - self.start_loss) < 0.01 * self.start_loss

    def _rate_finding(self, trial: Trial) -> Finding:
        too_large = trial.changes[self.rate_name] < (self.rate or 0)
        symptom = "is too small: training ends long before the loss has finished falling"
        if too_large:
            blew_up = self.own.loss.mean() > 100 * self.start_loss
            symptom = f"is too large: {'training diverges' if blew_up else 'steps overshoot'}"
        return self._finding(
            f"learning_rate_too_{'large' if too_large else 'small'}",
            f"{self.rate_name}={self.rate:g} {symptom}.",
            trial,
            self.rise if too_large else None,
        )

    def _scale_findings(self, tuned: Trial | None) -> list[Finding]:
        # Trees do not care about units, and a model that standardises has seen to them.
        if self.settings.get("standardize") or "max_leaf_nodes" in self.settings:
            return []
        try:
            scales = Scales.of(self.rows.X, self.settings.get("categorical_features"))
        except DataError:  # A user's model may take what is no table.
            return []
        columns = scales.unscaled()
        can_standardize = "standardize" in self.settings
        if not columns or not (can_standardize or scales.standardized is not None):
            return []
        rows = self.rows if can_standardize else replace(self.rows, X=scales.standardized)
        changes = {"standardize": True} if can_standardize else {}
        trial, tuned = Trial(self.model, rows, self.split, **changes), tuned or self.rerun
        # Units are the cause if standardising alone does as much as another rate, or more.
        as_good = trial.unseen.loss.mean() < tuned.unseen.loss.mean() + 0.05 * rows.baseline_loss
        if not (self._cures(trial) and as_good):
            trial = self._best_rate(trial, rows)
            if not (self._cures(trial) and self._beats(trial, tuned)):
                return []
        trouble = "The model is hampered by" if self.rate is None else "No one step size suits"
        cause = f"{trouble} columns of such sizes: {scales.describe(columns)}."
        finding = self._finding("unscaled_features", cause, trial, self.rise, not can_standardize)
        return [replace(finding, columns=tuple(scales.names[column] for column in columns))]

    def _finding(
        self, kind: str, cause: str, trial: Trial, iteration: int | None, by_hand: bool = False
    ) -> Finding:
        before, after = self.rerun.unseen.loss.mean(), trial.unseen.loss.mean()
        measure = "mean squared error" if self.rows.classes is None else "Brier score"
        change = " and ".join(
            ["standardised columns"] * by_hand + [spelled(trial.changes)] * bool(trial.changes)
        )
        was = f"against {before:.3g} without" if np.isfinite(before) else "and stayed stable"
        message = (
            f"{cause} Use {change}: with that, a rerun reached a {measure} of {after:.3g} on "
            f"held-out rows, {was}."
        )
        evidence = {"loss": float(before), "loss_after_change": float(after)}
        iteration = iteration or len(self.history) or None
        return Finding(kind, message, trial.changes, evidence, iteration=iteration)


def _rises_steadily(history: Array) -> bool:
    with np.errstate(invalid="ignore"):
        return len(history) > 2 and bool(np.mean(np.diff(history) > 0) >= 0.9)


def _wrong_way(symptom: str) -> Finding:
    message = (
        f"The loss rises {symptom} uphill: suspect the sign. A step is theta -= rate * gradient. "
        "If yours is, test the gradient with debug.check_gradient."
    )
    return Finding("wrong_sign", message, iteration=2)
