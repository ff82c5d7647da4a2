"""From what a search chose to a fitted model, and the words about it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearwood import families
from clearwood._text import counted
from clearwood.base import clone
from clearwood.errors import ParameterError
from clearwood.models.wrappers.wrapper import ENOUGH_HELD_OUT
from clearwood.table import Note
from clearwood.workflow.choosing import Fitted, Progress, Recipe, within
from clearwood.workflow.comparison import contenders
from clearwood.workflow.families import candidates
from clearwood.workflow.foreign import Foreign
from clearwood.workflow.preparing import Prepared
from clearwood.workflow.result import Contender, Search
from clearwood.workflow.sample import N_FOLDS, Sample
from clearwood.workflow.scoring import Scored, fit_and_score
from clearwood.workflow.search.blending import Choice, alone
from clearwood.workflow.search.budget import Budget
from clearwood.workflow.search.proposals import Proposer
from clearwood.workflow.search.racing import Race
from clearwood.workflow.search.trials import Folds, Trial

FEWEST_ROWS = 50  # With fewer, a search would only choose the luckiest.


class _NoSearchError(Exception):
    """Its message says why the default model takes the place of a search."""


def check_searchable(recipe: Recipe) -> None:
    for name, estimator in recipe.estimators.items():
        if isinstance(estimator, Foreign) or families.of(estimator) is None:
            raise ParameterError(
                f"minutes cannot go with a {name}, since only a family says which settings to try. "
                "Pass one of Clearwood's models, or register a family with a search_space."
            )


def search_and_score(
    recipe: Recipe,
    settings: Mapping[str, Any],
    budget: Budget,
    prepared: Prepared,
    test: Sample | None,
    progress: Progress,
) -> tuple[Scored, list[Note]]:
    """As `fit_and_score`, with a search. settings: those that the user gave."""
    searching = _Searching(
        **vars(recipe), settings=settings, budget=budget, whole=prepared.sample, refits=test is None
    )
    try:
        if len(prepared.sample.originals) < FEWEST_ROWS:
            raise _NoSearchError(f"Fewer than {FEWEST_ROWS} different rows cannot compare settings")
        # A search is too slow to repeat for each fold of a score, so it never takes turns.
        scored = fit_and_score(searching, prepared, test, progress, may_take_turns=False)
    except _NoSearchError as reason:
        message = f"{reason}, so this is the default model, as without --minutes."
        return fit_and_score(recipe, prepared, test, progress), [
            Note("not_searched", None, message)
        ]
    message = "Ctrl-C ended the search early. The model is the best that it had found by then."
    return scored, [Note("search_interrupted", None, message)] * budget.is_interrupted


@dataclass(frozen=True, kw_only=True)
class _Searching(Recipe):
    """whole: all the rows. refits: whether a fit on those is still to come after `fit`."""

    settings: Mapping[str, Any]
    budget: Budget
    whole: Sample
    refits: bool

    def fit(self, sample: Sample, progress: Progress) -> Fitted:
        """Search and fit, with no other rows than these."""
        folds = Folds(self.rows_that_choose(sample), self.judge.deciding, self.log_target)
        if not folds.splits:
            raise _NoSearchError(
                "So few different targets, groups or times cannot compare settings"
            )
        sizes = [len(sample), len(self.whole)] if self.refits else [len(sample)]
        final_rows = sum(size * self._fits_in_wrappers(size) for size in sizes)
        proposers, searching = self._proposers(sample.seed), within(progress, "searching")
        race = Race(proposers, self._fit_trial, folds, self.budget, final_rows, searching)
        race.run()
        if race.choice is None:
            raise _NoSearchError(f"{self.budget.minutes:g} minutes were too few for a search")

        family, settings, estimator = self._chosen(race.choice)
        search = Search(self.budget.minutes, race.n_tried, family, settings)
        step = within(
            progress, f"fitting the best {'so far' if self.budget.is_interrupted else 'one'}"
        )
        return replace(
            self.fit_estimator(family, estimator, sample, step),
            comparison=self._comparison(race, race.choice, family),
            winning=_story(race, race.choice, family),
            search=search if self.given is not None else replace(search, model=None),
        )

    def _proposers(self, seed: int) -> dict[str, Proposer]:
        binding, proposers = families.BINDING_SETTINGS & self.settings.keys(), {}
        for family, estimator in self.estimators.items():
            own, fixed = estimator.get_params(), set(self.settings)
            if self.given is None:  # The user's own estimator.
                fixed |= _changed(estimator, {}).keys()
            if self.costs is not None:  # A threshold does that job, and keeps the probabilities.
                fixed.add("class_weight")
            if all(name in own for name in binding):
                proposers[family] = Proposer(estimator, fixed, self.judge.deciding.name, seed)
        if len(proposers) == 1 and not any(each.space for each in proposers.values()):
            raise _NoSearchError(
                f"The family {next(iter(proposers))} has no setting left to search"
            )
        return proposers

    def _fit_trial(self, trial: Trial, rows: Sample, progress: Progress) -> Any:
        """Without wrappers: neither a threshold nor an interval changes which model is best."""
        plain = replace(self, costs=None, interval=None, log_target=False)
        if self.log_target:
            plain = replace(plain, judge=plain.judge.of(None, rows.task, None))
        return plain.fit_estimator(trial.family, self._estimator(trial), rows, progress).model

    def _estimator(self, trial: Trial) -> Any:
        return clone(self.estimators[trial.family], **trial.changes)

    def _fits_in_wrappers(self, n_rows: int) -> float:
        """How many fits on all rows one model is worth, with the folds that a wrapper adds."""
        if not self.is_wrapped:
            return 1
        n_folds = min(N_FOLDS, math.ceil(N_FOLDS * ENOUGH_HELD_OUT / n_rows))
        return 1 + n_folds * (1 - 1 / N_FOLDS)

    def _chosen(self, choice: Choice) -> tuple[str, dict[str, Any], Any]:
        """A family, the settings with which `train` would repeat the choice, and its estimator."""
        first, *others = picked = [trial for trial, _ in choice.picks.most_common()]
        if not others:
            estimator = self._estimator(first)
            return first.family, self._given_to(estimator) | first.changes, estimator
        given = self._given_to(families.get("blend").estimator(self.whole.task)())
        blend = candidates("blend", self.whole, given, len(self.whole))["blend"]
        # `train` may have flipped the monotone signs since the user gave them.
        own = self.estimators[first.family].get_params()
        blend.set_params(**{name: own[name] for name in given.keys() & own.keys()})
        shared = {name: value for name, value in blend.get_params().items() if value is not None}
        blend.members = [
            (trial.family, choice.picks[trial], _changed(self._estimator(trial), shared))
            for trial in picked
        ]
        return "blend", given | {"members": blend.members}, blend

    def _given_to(self, estimator: Any) -> dict[str, Any]:
        own = estimator.get_params()
        return {name: value for name, value in self.settings.items() if name in own}

    def _comparison(self, race: Race, choice: Choice, chosen: str) -> tuple[Contender, ...]:
        """Each family's best, and the blend."""
        if len(self.estimators) == 1:
            return ()
        best = {trial.family: alone(trial) for trial in reversed(race.trials)} | {chosen: choice}
        folds, n_folds, by_fold = race.folds, race.n_folds, {}
        ends = np.cumsum([len(test) for _, test in folds.splits[:n_folds]])
        for name in (name for name in (*self.estimators, "blend") if name in best):
            answers = folds.answers(best[name].pooled(n_folds), best[name].link, n_folds)
            by_fold[name] = list(map(answers.take, np.split(np.arange(ends[-1]), ends[:-1])))
        return contenders(by_fold, chosen, self.judge, folds.y, folds.sample.weight)


def _changed(estimator: Any, shared: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that differ from the `shared` ones, or else from those of its class."""
    usual = {**type(estimator)().get_params(deep=False), **shared}
    own = estimator.get_params(deep=False)
    return {name: value for name, value in own.items() if repr(value) != repr(usual[name])}


def _story(race: Race, choice: Choice, family: str) -> str:
    metric, rows = race.folds.metric, counted(len(race.folds.sample), "row")
    winner = f"A blend of {len(choice.picks)}" if family == "blend" else f"This {family} model"
    words = (
        f"The search tried {counted(race.n_tried, 'model')} on {counted(race.n_folds, 'fold')} of "
        f"{rows}. {winner} had the best {metric.words} there, "
        f"{metric.shown(-metric.sign * choice.loss)}"
    )
    if race.defaults:
        default = min(race.defaults, key=lambda trial: trial.loss)
        score = metric.shown(-metric.sign * default.loss)
        words += f", against {score} for the default {default.family} model"
    untried = [name for name in race.proposers if name not in {t.family for t in race.defaults}]
    return f"{words}." + f" It had no time for the defaults of {', '.join(untried)}." * bool(
        untried
    )
