"""The few trials whose mean does best: ensemble selection (Caruana et al. 2004).

Start from the best trial. Then add, again and again, whichever one makes the mean of all picks best
on the rows that the folds held out. A trial can be picked several times, which gives the weights.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from clearwood._types import Floats
from clearwood.forms import Function
from clearwood.workflow.search.trials import Folds, Trial

MOST_MEMBERS = 6
MOST_PICKS = 10
LEAST_GAIN = 0.0002  # The share of the loss that more picks must save.


@dataclass(frozen=True)
class Choice:
    """picks: how often each member was picked. A single member is no blend."""

    picks: Counter[Trial]
    loss: float

    @property
    def link(self) -> Function:
        return next(iter(self.picks)).link

    def pooled(self, n_folds: int) -> Floats:
        first, *others = (count * trial.pooled(n_folds) for trial, count in self.picks.items())
        return sum(others, first) / self.picks.total()

    def can_take(self, trial: Trial) -> bool:
        """Whether a blend could have both the trial and these members."""
        return all(each.blends and each.link == trial.link for each in (trial, *self.picks))


def alone(trial: Trial) -> Choice:
    return Choice(Counter([trial]), trial.loss)


def blend(
    trials: Sequence[Trial],
    folds: Folds,
    n_folds: int,
    is_affordable: Callable[[Collection[Trial]], bool],
) -> Choice:
    """trials: the best first, each affordable by itself. At least one must blend."""
    best = alone(next(trial for trial in trials if trial.blends))
    scores = {trial: trial.pooled(n_folds) for trial in trials if best.can_take(trial)}
    picks, total = best.picks.copy(), best.pooled(n_folds)
    for count in range(2, MOST_PICKS + 1):
        losses = {
            trial: folds.loss((total + own) / count, best.link, n_folds)
            for trial, own in scores.items()
            if trial in picks or (len(picks) < MOST_MEMBERS and is_affordable([*picks, trial]))
        }
        picked = min(losses, key=losses.__getitem__)
        picks[picked] += 1
        total = total + scores[picked]
        if losses[picked] < best.loss - LEAST_GAIN * abs(best.loss):
            best = Choice(picks.copy(), losses[picked])
    return best
