"""One additive model while it is being fitted, on all rows or without a fold of them."""

from typing import NamedTuple

import numpy as np

from clearwood._types import Floats, Indices
from clearwood.losses import Array
from clearwood.models.additive.cells import Grid
from clearwood.models.additive.curves import SCRATCH_ROWS, column_prior
from clearwood.models.additive.objective import Objective
from clearwood.models.additive.surfaces import AREA, column_shapes
from clearwood.models.additive.sweep import Design, Estimates, Layout, add_terms, sweep

_RESTRAINT = 0.5  # A term's log-odds or logarithms are expected to spread by 1 / this.


class Problem:
    """What all folds share. fine, coarse: the cells of the curves, and of the surfaces."""

    def __init__(self, fine: Grid, coarse: Grid, monotone: Indices, objective: Objective) -> None:
        self.fine, self.coarse, self.objective = fine, coarse, objective
        spacing, trend = zip(*map(column_prior, fine.cells, fine.weight), strict=True)
        self.design = Design(
            fine.codes,
            coarse.codes,
            np.array([cells.n_ranges for cells in fine.cells]),
            monotone,
            np.concatenate(spacing),
            np.concatenate(trend),
            column_shapes(coarse),
            0.0 if objective.link == "identity" else _RESTRAINT,
            objective.n_rows,
            not objective.is_of_classes,
        )


class Snapshot(NamedTuple):
    caution: float
    constant: Floats
    layout: Layout
    estimates: Estimates


class Backfit:
    """The terms, and each row's `raw` score. Rows that are held out have a `weight` of 0.

    caution: the noise is taken to be this many times as large as it seems.
    """

    def __init__(self, problem: Problem, weight: Floats) -> None:
        self.problem, self.weight, self.caution = problem, weight, 1.0
        self.constant = problem.objective.start.copy()
        self.raw = np.repeat(self.constant[:, None], len(weight), axis=1)
        sizes = [cells.size for cells in problem.fine.cells]
        features = np.column_stack([np.arange(len(sizes)), np.full(len(sizes), -1)])
        varies = np.array([np.count_nonzero(each) > 1 for each in problem.fine.weight])
        self.layout = Layout(features, np.cumsum([0, *sizes]), varies)
        self.estimates = self._blank(sum(sizes), len(sizes))

    @property
    def evidence(self) -> Floats:
        """For each term, in all scores together."""
        return self.estimates.evidence.sum(axis=0)

    def cells(self, term: int) -> slice:
        return slice(*self.layout.starts[term : term + 2])

    def sweep(self) -> None:
        """One Newton step on all terms."""
        derivatives, dispersion = self.derivatives()
        before, change = self.estimates.values.copy(), np.zeros_like(self.raw)
        known, scratch = (self.problem.design, self.layout, self.estimates), self._scratch()
        levels = [
            sweep(*known, which, derivatives[which], dispersion, change[which], *scratch)
            for which in range(len(self.raw))
        ]
        share = self.problem.objective.trusted_share(change)
        if share < 1:
            self.estimates.values[:] += (1 - share) * (before - self.estimates.values)
            change *= share
        self.constant += share * np.array(levels)
        self.raw += change

    def add_pairs(self, pairs: Indices, prior: Floats) -> None:
        features, starts, is_kept = self.layout
        self.layout = Layout(
            np.vstack([features, pairs]),
            np.append(starts, starts[-1] + AREA * np.arange(1, len(pairs) + 1)),
            np.append(is_kept, np.ones(len(pairs), bool)),
        )
        added = self._blank(AREA * len(pairs), len(pairs))._replace(prior=prior)
        self.estimates = Estimates(*map(np.hstack, zip(self.estimates, added, strict=True)))

    def drop(self, terms: Indices) -> None:
        self._add(terms, -self.estimates.values)
        self.layout.is_kept[terms], self.estimates.freedom[:, terms] = False, 0

    def snapshot(self) -> Snapshot:
        layout = self.layout._replace(is_kept=self.layout.is_kept.copy())
        return Snapshot(
            self.caution, self.constant.copy(), layout, Estimates(*map(np.copy, self.estimates))
        )

    def go_back(self, snapshot: Snapshot) -> None:
        self.caution, self.constant, self.layout, self.estimates = snapshot
        self.raw[:] = self.constant[:, None]
        self._add(np.flatnonzero(self.layout.is_kept), self.estimates.values)

    def derivatives(self) -> tuple[Floats, float]:
        """For each score, the rows' gradients and hessians side by side; and the dispersion."""
        freedom = self.estimates.freedom.sum() + 1
        derivatives, dispersion = self.problem.objective.derivatives(self.raw, self.weight, freedom)
        return derivatives.reshape(len(self.raw), -1), dispersion * self.caution

    def _add(self, terms: Indices, values: Floats) -> None:
        add_terms(self.problem.design, self.layout, terms, values, self.raw, self._scratch()[0])

    def _blank(self, n_cells: int, n_terms: int) -> Estimates:
        return Estimates(*(np.zeros((len(self.raw), n)) for n in [n_cells] * 4 + [n_terms] * 3))

    def _scratch(self) -> tuple[Array, Floats]:
        longest = 2 * max(AREA, np.diff(self.layout.starts).max())
        return np.empty(len(self.weight), np.uint16), np.empty((SCRATCH_ROWS + 3, longest))
