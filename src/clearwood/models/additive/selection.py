"""Which terms to keep, and how far to trust the rows: what held-out rows decide.

One model is fitted without each fold, and one on all rows, all in step. Each finds its own pairs
and ranks its own terms, so that no held-out row has had a say in the model that predicts it. The
folds only decide how far each stage goes:

1. Fit a curve to each column. Smooth more, if that predicts better.
2. Add pairs, the most promising first, while that predicts better.
3. Drop the terms with the least evidence, while that predicts no worse.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clearwood._threads import Threads
from clearwood._types import Floats, Indices
from clearwood.models.additive.backfitting import Backfit, Problem, Snapshot
from clearwood.models.additive.pairs import PairChoice, PairSearch

OPT = {
    "warm": (64, 16, 4, 2),
    "n": 6,
    "nc": 3,
    "np": 2,
    "nd": 2,
    "se_p": 0.5,
    "se_d": 1.0,
    "floor": 5e-4,
    "patience": 2,
    "levels": (0, 2, 4, 8, 16),
    "nf": 2,
    "first": 1,
    "grow": 2,
}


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
    if folds:
        _choose_caution(team)
    if len(choice.given):
        team.each(_add_given_pairs, choice.given)
    elif folds and choice.most:
        _choose_pairs(team, choice)
    _choose_terms(team, keeps_pairs=bool(len(choice.given)))
    _sweep(team.fits[-1], OPT["nf"])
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
    for fit.caution in OPT["warm"]:
        fit.sweep()
    fit.caution = 1.0
    _sweep(fit, OPT["n"])


def _choose_caution(team: _Team) -> None:
    """Rows of one group or time say less than independent ones. Held-out rows tell how much."""

    def smooth(fit: Backfit, caution: float) -> None:
        fit.caution = caution
        _sweep(fit, OPT["nc"])

    stops, cautions = [team.stop()], [1.0]
    while _best(stops) == len(stops) - 1 and cautions[-1] < len(team.fits[-1].weight):
        cautions.append(3 * cautions[-1])
        team.each(smooth, cautions[-1])
        stops.append(team.stop())
    chosen = _as_good_as_the_best(stops, 1.0)[0]
    team.go_back(stops[chosen])
    for fit in team.fits:
        fit.caution = cautions[chosen]


def _add_given_pairs(fit: Backfit, pairs: Indices) -> None:
    fit.add_pairs(pairs, fit.rate_pairs(pairs)[1])
    _sweep(fit, OPT["n"])


def _choose_pairs(team: _Team, choice: PairChoice) -> None:
    searches = {fit: PairSearch(fit, choice) for fit in team.fits}

    def add(fit: Backfit, count: int) -> bool:
        if found := searches[fit].add_best(count):
            _sweep(fit, OPT["np"])
        return found

    stops, count, total = [team.stop()], OPT["first"], 0
    while total < choice.most and len(stops) - _best(stops) <= OPT["patience"]:
        if not any(team.each(add, min(count, choice.most - total))):
            break
        stops.append(team.stop())
        count, total = OPT["grow"] * count, total + count
    team.go_back(stops[_as_good_as_the_best(stops, OPT["se_p"])[0]])


def _choose_terms(team: _Team, keeps_pairs: bool) -> None:
    def drop(fit: Backfit, least: float) -> None:
        is_weak = fit.layout.is_kept & (fit.evidence < least)
        if keeps_pairs:
            is_weak &= fit.layout.features[:, 1] < 0
        if is_weak.any():
            fit.drop(np.flatnonzero(is_weak))
            _sweep(fit, OPT["nd"])

    if not team.folds:
        team.each(drop, 0)
        return
    stops = []
    for least in OPT["levels"]:
        team.each(drop, least)
        stops.append(team.stop())
        if (chosen := _as_good_as_the_best(stops, OPT["se_d"])[-1]) < len(stops) - 2:
            break
    team.go_back(stops[chosen])


def _best(stops: list[_Stop]) -> int:
    return int(np.argmin([stop.losses.sum() for stop in stops]))


def _as_good_as_the_best(stops: list[_Stop], standard_errors: float) -> list[int]:
    """The stops whose loss is above the least by no more than chance, or by next to nothing."""
    best = stops[_best(stops)].losses
    trifle = OPT["floor"] * abs(best.sum())
    return [
        number
        for number, stop in enumerate(stops)
        if not (excess := stop.losses - best).sum()
        > max(standard_errors * excess.std() * math.sqrt(len(excess)), trifle)
    ]
