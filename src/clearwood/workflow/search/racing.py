"""The loop that spends the time.

1. Each family's defaults are fitted on one fold, and then on as many more as the time allows.
2. Families take turns, and the more of the best so far is a family's, the more time it gets.
3. A candidate races through the folds, and is dropped once it is clearly of no use.
4. Throughout, enough time is kept back to fit the best so far on all rows.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from statistics import median_low
from typing import Any

from clearwood import families
from clearwood._jit import on_first_compile
from clearwood._reuse import Store, reusing
from clearwood.errors import ClearwoodError
from clearwood.workflow.choosing import Progress
from clearwood.workflow.sample import Sample
from clearwood.workflow.search.blending import Choice, alone, blend
from clearwood.workflow.search.budget import Budget, OutOfTimeError
from clearwood.workflow.search.proposals import Proposer
from clearwood.workflow.search.trials import MOST_ROWS_JUDGED, Folds, Trial

PILOT_ROWS = 5000  # On a larger fold, a fit on so many first tells how slow each family is.
PILOT_ERROR = 2  # Its estimate can be so many times too high.
# Shares of the whole budget.
SLOW_SHARE = 0.05  # For one fit. Beyond it, a family starts from its quickest settings.
DEFAULTS_SHARE = 0.25  # For the defaults on all folds.
ENDING_SHARE = 0.03  # For scoring and diagnosing, after the last fit.
CAUTION = 1.2  # A fit on more rows can take more than proportionally longer.
LEAST_WEIGHT = 0.1  # What a family counts for that has no part in the best so far.
TRIAL_WEIGHT = 0.2  # With this weight, a candidate shows whether it would help the best so far.
N_PARENTS, N_KEPT = 3, 12

Fit = Callable[[Trial, Sample, Progress], Any]


class Race:
    """fit: gives a trial's fitted model of some rows.

    final_rows: the rows that the fits after the search will learn, all added up.
    trials: those that went through all `n_folds`, the best first. choice: the best so far.
    """

    def __init__(
        self,
        proposers: Mapping[str, Proposer],
        fit: Fit,
        folds: Folds,
        budget: Budget,
        final_rows: float,
        progress: Progress,
    ) -> None:
        self.proposers, self.fit, self.folds = proposers, fit, folds
        self.budget, self.final_rows, self.progress = budget, final_rows, progress
        self.trials: list[Trial] = []
        self.choice: Choice | None = None
        self.n_folds, self.n_tried = 1, 0
        self.spent = dict.fromkeys(proposers, 0.0)
        self.stores: dict[Sample, Store] = defaultdict(partial(Store, budget.clock))

    @property
    def defaults(self) -> list[Trial]:
        return [trial for trial in self.trials if not trial.changes]

    def run(self) -> None:
        try:
            self._start()
            if self.choice is not None:
                self._add_folds()
                self._take_turns()
        except KeyboardInterrupt:
            if self.choice is None:
                raise
            self.budget.is_interrupted = True

    def _start(self) -> None:
        """Fit each family's defaults on the first fold, or where they are slow, less than that."""
        postponed = []
        for family, seconds in self._estimates().items():
            changes: dict[str, Any] | None = {}
            if seconds > SLOW_SHARE * self.budget.seconds:
                postponed.append((family, seconds))
                changes = self.proposers[family].quickest()
            if changes is not None:
                self._try(Trial(family, changes))
        for family, seconds in sorted(postponed, key=lambda each: -self._weight(each[0])):
            is_promising = self._weight(family) > 0 or not self._parents(family)
            trial = Trial(family, {})
            if is_promising and seconds < PILOT_ERROR * self._allowance(trial):
                self._try(trial)

    def _estimates(self) -> dict[str, float]:
        """The seconds that each family's defaults will take on a fold, the quickest first."""
        rows, estimates = self.folds.learnt(0), dict.fromkeys(self.proposers, 0.0)
        if len(rows) > 2 * PILOT_ROWS:
            some = rows.at_most(PILOT_ROWS)
            for family in estimates:
                trial, seconds = Trial(family, {}), math.inf
                with suppress(OutOfTimeError):
                    seconds = self._timed(trial, some, SLOW_SHARE * self.budget.seconds)[1]
                estimates[family] = seconds * len(rows) / len(some)
        return dict(sorted(estimates.items(), key=lambda item: item[1]))

    def _add_folds(self) -> None:
        """More folds tell candidates apart more surely, but leave time for fewer of them."""
        while self.n_folds < len(self.folds.splits):
            cost = self._seconds(self.trials, len(self.folds.learnt(0))) * (self.n_folds + 1)
            has_enough_rows = len(self.folds.rows(self.n_folds)) >= MOST_ROWS_JUDGED
            if has_enough_rows or cost > DEFAULTS_SHARE * self.budget.seconds:
                return
            try:
                for trial in self.trials:
                    self._advance(trial)
            except OutOfTimeError:
                return
            self.n_folds += 1
            self._choose(afresh=True)

    def _take_turns(self) -> None:
        waiting = list(dict.fromkeys(trial.family for trial in self.trials))
        while waiting and not self.budget.is_interrupted:
            family = min(waiting, key=lambda name: self.spent[name] / self._share(name))
            parents = self._parents(family)
            changes = self.proposers[family].propose([each.changes for each in parents])
            needed = min(self._seconds([each], len(self.folds.learnt(0))) for each in parents)
            if changes is None or needed > self._allowance(trial := Trial(family, changes)):
                waiting.remove(family)
                continue
            # Some settings do not go with the user's, or diverge. Those of the defaults are errors.
            with suppress(ClearwoodError):
                self._try(trial)

    def _share(self, family: str) -> float:
        """A family with more settings needs more trials."""
        return (LEAST_WEIGHT + self._weight(family)) * max(1, len(self.proposers[family].space))

    def _weight(self, family: str) -> float:
        """Its part in the best so far."""
        picked = list(self.choice.picks.elements()) if self.choice else []
        return sum(trial.family == family for trial in picked) / max(1, len(picked))

    def _parents(self, family: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.family == family][:N_PARENTS]

    def _try(self, trial: Trial) -> None:
        """Take a candidate through the folds, for as long as it may be of use."""
        started = self.budget.clock()
        try:
            self._advance(trial)
            self.n_tried += 1
            while len(trial.scores) < self.n_folds:
                if self._is_hopeless(trial):
                    return
                self._advance(trial)
            self.trials.append(trial)
            self._choose()
        except OutOfTimeError:
            return
        finally:
            self.spent[trial.family] += self.budget.clock() - started

    def _advance(self, trial: Trial) -> None:
        rows = self.folds.learnt(len(trial.scores))
        self.folds.record(trial, *self._timed(trial, rows, self._allowance(trial)))

    def _timed(self, trial: Trial, rows: Sample, allowance: float) -> tuple[Any, float]:
        """A fitted model and its seconds. A fit that had to compile is done again, for its time."""
        compiled: list[bool] = []
        with on_first_compile(lambda: compiled.append(True)), suppress(OutOfTimeError):
            timed = self._fit_within(trial, rows, allowance)
            if not compiled:
                return timed
        if not compiled:
            raise OutOfTimeError
        self.stores.pop(rows, None)
        return self._fit_within(trial, rows, min(allowance, self._allowance(trial)))

    def _fit_within(self, trial: Trial, rows: Sample, allowance: float) -> tuple[Any, float]:
        """The seconds include the work that it was spared, since a final fit will have to do it."""
        # A tree makes folds of its own, and another's family may write to its matrix.
        shares = families.is_ours(trial.family) and trial.family != "tree"
        store, stage = self.stores[rows], self._stage(trial)
        started = self.budget.clock() + store.saved
        with self.budget.within(allowance) as check, reusing(store) if shares else nullcontext():

            def step(_: str) -> None:
                self.progress(stage)
                check()

            self.progress(stage)
            model = self.fit(trial, rows, step)
        return model, self.budget.clock() + store.saved - started

    def _stage(self, trial: Trial) -> str:
        if self.choice is None:
            return f"trying {trial.family}"
        metric = self.folds.metric
        best = metric.shown(-metric.sign * self.choice.loss)
        return f"best {metric.words} so far {best} after {self.n_tried:,} tried, now {trial.family}"

    def _is_hopeless(self, trial: Trial) -> bool:
        """Whether it is clearly behind its family's best, and would not help the best so far."""
        folds, n_folds, choice = self.folds, len(trial.scores), self.choice
        own, rival = trial.pooled(n_folds), self._parents(trial.family)[0]
        if choice and len(self.proposers) > 1 and choice.can_take(trial):
            best = choice.pooled(n_folds)
            mixed = best + TRIAL_WEIGHT * (own - best)
            if folds.loss(mixed, trial.link, n_folds) < folds.loss(best, trial.link, n_folds):
                return False
        theirs = folds.answers(rival.pooled(n_folds), rival.link, n_folds)
        lag = folds.lead(theirs, folds.answers(own, trial.link, n_folds), n_folds)
        return lag.value > lag.error

    def _choose(self, afresh: bool = False) -> None:
        """Rank the trials, and take the best one or the best blend for which there is time."""
        for trial in self.trials:
            if afresh or trial.loss == math.inf:
                trial.loss = self.folds.loss(trial.pooled(self.n_folds), trial.link, self.n_folds)
        self.trials.sort(key=lambda trial: trial.loss)
        options = [] if afresh or self.choice is None else [self.choice]
        members = {trial for option in options for trial in option.picks}
        # The others' scores would only fill the memory, and make blending slow.
        parents = {trial for family in self.proposers for trial in self._parents(family)}
        kept = {*self.trials[:N_KEPT], *members, *parents, *self.defaults}
        contenders = [trial for trial in self.trials if self._is_affordable([trial])]
        if not (contenders or options):
            contenders = [min(self.trials, key=lambda trial: self._seconds([trial], 1))]
        options += map(alone, contenders[:1])
        if len(self.proposers) > 1 and any(trial.blends for trial in contenders):
            options.append(blend(contenders, self.folds, self.n_folds, self._is_affordable))
        self.choice = min(options, key=lambda option: option.loss)
        self.trials = [each for each in self.trials if each in kept or each in self.choice.picks]
        self.budget.has_result = True

    def _seconds(self, trials: Collection[Trial], n_rows: float) -> float:
        """How long these would take on so many rows. A first fit is slowed by loading code."""
        return n_rows * sum(
            median_low(
                seconds / len(self.folds.learnt(fold)) for fold, seconds in enumerate(each.seconds)
            )
            for each in trials
        )

    @property
    def _left(self) -> float:
        return self.budget.left - ENDING_SHARE * self.budget.seconds

    def _is_affordable(self, members: Collection[Trial]) -> bool:
        return CAUTION * self._seconds(members, self.final_rows) <= self._left

    def _allowance(self, trial: Trial) -> float:
        """The seconds for a trial's next fit.

        They leave time for the final fits of the best so far. And a trial that needs more could not
        finish its folds and then its own final fits.
        """
        members = self.choice.picks if self.choice else ()
        spare = self._left - CAUTION * self._seconds(members, self.final_rows)
        n_fits = max(1, self.n_folds - len(trial.scores))
        final_fits = CAUTION * self.final_rows / len(self.folds.learnt(0))
        return min(spare / n_fits, self._left / (n_fits + final_fits))
