"""Which terms to keep, and how far to trust the rows: what held-out rows decide.

One model is fitted without each fold, and one on all rows, all in step. Each finds its own pairs
and ranks its own terms, so that no held-out row has had a say in the model that predicts it. The
folds only decide how far each stage goes:

1. Fit a curve to each column.
2. Add pairs, the most promising first, while that predicts better.
3. Smooth more, or less, while that predicts better.
4. Drop the terms with the least evidence, while that predicts no worse.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clearwood._threads import Threads
from clearwood._types import Floats, Indices
from clearwood.models.additive.backfitting import Backfit, Problem, Snapshot
from clearwood.models.additive.pairs import PairChoice, PairSearch

# For each stage of dropping terms: the least evidence that a term needs to stay, and by how many
# standard errors the loss may rise. It takes a clear rise to save a term that has no evidence.
_DROPS = ((0, 2.0), (3, 1.5), (7, 0.5), (16, 0.5))
_TRIFLE = 5e-4  # A share of the loss that is not worth a term, however many rows show it.


class Fold(NamedTuple):
    """The rows to train on, those to test on, and the weight and the group of each tested row."""

    train: Indices
    test: Indices
    weight: Floats
    groups: Indices | None


class _Stop(NamedTuple):
    """The models at one point of a stage, and their weighted loss on each held-out row or group."""

    snapshots: list[Snapshot]
    losses: Floats


def select(
    problem: Problem, weight: Floats, folds: list[Fold], choice: PairChoice, threads: Threads
) -> Backfit:
    """The finished model. `weight` is 0 for validation rows, which no fold trains on."""
    team = _Team(problem, weight, folds, threads)
    team.each(_fit_curves)
    if len(choice.given):
        team.each(_add_given_pairs, choice.given)
    elif folds and choice.most:
        _choose_pairs(team, choice)
    if folds:
        _choose_caution(team, 3.0)
        if team.fits[-1].caution == 1:
            _choose_caution(team, 0.5)
    _choose_terms(team, keeps_pairs=bool(len(choice.given)))
    _sweep(team.fits[-1], 2)
    return team.fits[-1]


class _Team:
    """A model for each fold, and last the one on all training rows."""

    def __init__(
        self, problem: Problem, weight: Floats, folds: list[Fold], threads: Threads
    ) -> None:
        self.folds, self.threads, self.objective = folds, threads, problem.objective
        self.fits = []
        for fold in folds:
            own = np.zeros_like(weight)
            own[fold.train] = weight[fold.train]
            self.fits.append(Backfit(problem, own))
        if not folds or not np.array_equal(self.fits[-1].weight, weight):
            self.fits.append(Backfit(problem, weight))

    def each(self, step: Callable[..., object], *arguments: object) -> list[object]:
        return self.threads.map(lambda fit: step(fit, *arguments), self.fits)

    def stop(self) -> _Stop:
        losses = np.concatenate(
            [
                self.objective.losses(fit.raw, fold.test) * fold.weight
                for fit, fold in zip(self.fits, self.folds, strict=False)
            ]
        )
        if self.folds[0].groups is not None:
            groups = np.concatenate([fold.groups for fold in self.folds])
            losses = np.bincount(np.unique(groups, return_inverse=True)[1], losses)
        return _Stop([fit.snapshot() for fit in self.fits], losses)

    def go_back(self, stop: _Stop) -> None:
        self.threads.map(
            lambda number: self.fits[number].go_back(stop.snapshots[number]), range(len(self.fits))
        )


def _sweep(fit: Backfit, times: int) -> None:
    for _ in range(times):
        fit.sweep()


def _fit_curves(fit: Backfit) -> None:
    # Small first steps share an effect among similar columns, or the first would take it all.
    for fit.caution in (64.0, 16.0, 4.0, 2.0):
        fit.sweep()
    fit.caution = 1.0
    _sweep(fit, 6)


def _choose_caution(team: _Team, factor: float) -> None:
    """Multiply the caution by `factor` while that predicts clearly better.

    The priors take the rows to be independent. Rows of one group or one time say less than that.
    """

    def refit(fit: Backfit) -> None:
        fit.caution *= factor
        _sweep(fit, 3)

    stops = [team.stop()]
    while _best(stops) == len(stops) - 1 and 0.1 < team.fits[-1].caution < len(team.objective.y):
        team.each(refit)
        stops.append(team.stop())
    team.go_back(stops[_as_good_as_the_best(stops, 1.0)[0]])


def _add_given_pairs(fit: Backfit, pairs: Indices) -> None:
    fit.add_pairs(pairs, np.zeros((len(fit.raw), len(pairs))))
    _sweep(fit, 6)


def _choose_pairs(team: _Team, choice: PairChoice) -> None:
    searches = {fit: PairSearch(fit, choice) for fit in team.fits}

    def add(fit: Backfit, count: int) -> bool:
        if found := searches[fit].add_best(count):
            _sweep(fit, 2)
        return found

    stops, count, total = [team.stop()], 1, 0
    while total < choice.most and len(stops) - _best(stops) <= 2:
        if not any(team.each(add, min(count, choice.most - total))):
            break
        stops.append(team.stop())
        count, total = 2 * count, total + count
    team.go_back(stops[_as_good_as_the_best(stops, 0.5)[0]])


def _choose_terms(team: _Team, keeps_pairs: bool) -> None:
    def drop(fit: Backfit, least: float) -> None:
        may_go = (fit.layout.features[:, 1] < 0) | (not keeps_pairs)
        while len(weak := np.flatnonzero(may_go & fit.layout.is_kept & (fit.evidence < least))):
            # One of two similar columns shows its worth only when the other has gone.
            most = math.ceil(fit.layout.is_kept.sum() / 4)
            fit.drop(weak[np.argsort(fit.evidence[weak], kind="stable")[:most]])
            _sweep(fit, 2)

    if not team.folds:
        team.each(drop, 0)
        return
    stops, chosen = [team.stop()], 0
    for least, standard_errors in _DROPS:
        team.each(drop, least)
        stops.append(team.stop())
        if len(stops) - 1 in _as_good_as_the_best(stops, standard_errors):
            chosen = len(stops) - 1
        elif chosen < len(stops) - 2:
            break
    team.go_back(stops[chosen])


def _best(stops: list[_Stop]) -> int:
    return int(np.argmin([stop.losses.sum() for stop in stops]))


def _as_good_as_the_best(stops: list[_Stop], standard_errors: float) -> list[int]:
    """The stops whose loss is above the least by no more than chance, or by next to nothing."""
    best = stops[_best(stops)].losses
    excess = (np.array([stop.losses for stop in stops]) - best) / (abs(best.sum()) or 1)
    chance = standard_errors * excess.std(axis=1) * math.sqrt(len(best))
    return np.flatnonzero(~(excess.sum(axis=1) > np.maximum(chance, _TRIFLE))).tolist()
