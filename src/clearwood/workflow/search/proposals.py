"""Which settings a family tries next: its portfolio, and then small changes to its best so far."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from clearwood import families
from clearwood._checks import suggest
from clearwood.errors import ParameterError
from clearwood.families import Settings

_CHANCE_OF_CHANGE = 0.35  # For each setting, so that about two of a booster's change at once.
_DRAWS = 100  # If so many in a row give nothing new, the space counts as used up.

# What the defaults leave out because it serves only one metric, and spoils the others.
_FOR_METRIC: dict[str, dict[str, tuple[Any, ...]]] = {
    "mae": {"loss": ("absolute_error", "huber")},
    "poisson": {"loss": ("poisson",)},
    "f1": {"class_weight": ("balanced",)},
    "balanced_accuracy": {"class_weight": ("balanced",)},
}


class Proposer:
    """Changes to the settings of one estimator, each given only once. The `fixed` stay."""

    def __init__(self, estimator: Any, fixed: Collection[str], metric: str, seed: int) -> None:
        family = families.of(estimator)
        self.own, self.generator = estimator.get_params(), np.random.default_rng(seed)
        self.seen = {repr({})}
        space, portfolio = {}, []
        if family is not None and (family.search_space or family.portfolio):
            extra = _FOR_METRIC.get(metric, {}) if families.is_ours(family.name) else {}
            space = {**_checked_space(family), **extra}
            # What suits the metric is tried early: only the quickest settings come before it.
            suited = [{name: values[0]} for name, values in extra.items()]
            portfolio = [*family.portfolio[:1], *suited, *family.portfolio[1:]]
        self.free = self.own.keys() - fixed
        self.space = {
            name: [self.own[name], *map(_plain, values)]
            for name, values in space.items()
            if name in self.free
        }
        self.portfolio: list[Settings] = portfolio

    def quickest(self) -> dict[str, Any] | None:
        """What to try before the defaults, where those are slow."""
        return self._if_new(self.portfolio.pop(0)) if self.portfolio else None

    def propose(self, parents: Sequence[Settings]) -> dict[str, Any] | None:
        """parents: the changes that have done best. None if there is nothing left to try."""
        while self.portfolio:
            if (changes := self._if_new(self.portfolio.pop(0))) is not None:
                return changes
        drawn = map(self._if_new, self._mutations(parents or [{}]))
        return next((changes for changes in drawn if changes is not None), None)

    def _mutations(self, parents: Sequence[Settings]) -> Iterator[Settings]:
        for draw in range(_DRAWS):
            # Where the parents' neighbours have all been tried, the steps grow.
            chance = max(_CHANCE_OF_CHANGE, 2 * draw / _DRAWS)
            parent = parents[int(self.generator.integers(len(parents)))]
            # A count that only the portfolio sets, such as a quick booster's rounds, can double.
            space = {name: [2 * each] for name, each in parent.items() if type(each) is int}
            yield dict(parent) | {
                name: values[self.generator.integers(len(values))]
                for name, values in (space | self.space).items()
                if self.generator.random() < chance
            }

    def _if_new(self, wanted: Settings) -> dict[str, Any] | None:
        changes = {
            name: wanted[name]
            for name, own in self.own.items()
            if name in wanted and name in self.free and repr(wanted[name]) != repr(own)
        }
        is_new = repr(changes) not in self.seen
        self.seen.add(repr(changes))
        return changes if is_new else None


def _checked_space(family: families.Family) -> Mapping[str, Sequence[Any]]:
    """A setting may be one that only the classifier has, or only the regressor."""
    space = family.search_space or {}
    known = [name for kind in family.classes() for name in kind().get_params()]
    for name, values in space.items():
        whose = f"The search_space of the family {family.name!r}"
        if name not in known:
            raise ParameterError(
                f"{whose} has the unknown setting {name!r}. {suggest(name, known)}"
            )
        if isinstance(values, str) or not np.iterable(values):
            raise ParameterError(f"{whose} needs a list of values for {name!r}, not {values!r}.")
    return space


def _plain(value: Any) -> Any:
    """NumPy's numbers are printed in a way that `--set` cannot read."""
    return value.item() if isinstance(value, np.generic) else value
