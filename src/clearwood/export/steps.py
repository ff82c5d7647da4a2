"""Named values that are worked out from one another, as a chain of SELECT lists."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clearwood.export.dialects import BREAK


class Expression(NamedTuple):
    """Some SQL, and the names of the values that it reads."""

    text: str
    reads: Sequence[str] = ()


class _Value(NamedTuple):
    first_step: int
    expressions: Sequence[Expression]

    @property
    def last_step(self) -> int:
        return self.first_step + len(self.expressions) - 1


class Steps:
    """A step sees only the one before, so a value is handed on for as long as it is needed."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self._values: dict[str, _Value] = {}
        self._names: dict[tuple[str, ...], str] = {}

    def define(self, name: str, expressions: Sequence[Expression]) -> str:
        """A value that takes a step for each expression. Each finds the last under `name`."""
        ready = (self._values[read].last_step + 1 for each in expressions for read in each.reads)
        self._values[name] = _Value(max(ready, default=0), expressions)
        return name

    def total(self, terms: Sequence[Expression], per_step: int = 1) -> str:
        """The name of a sum, added in order and a few terms at a time. Equal sums get one name."""
        key = tuple(term.text for term in terms)
        if key not in self._names:
            name, sums = f"{self.prefix}{len(self._names)}", []
            for first in range(0, len(terms), per_step):
                some = terms[first : first + per_step]
                texts = [name] * (first > 0) + [term.text for term in some]
                reads = {read for term in some for read in term.reads}
                sums.append(Expression(f"{BREAK}+ ".join(texts), list(reads)))
            self._names[key] = self.define(name, sums)
        return self._names[key]

    def named(self, text: str, *reads: str) -> str:
        return self.total([Expression(text, reads)])

    def selects(self, wanted: Iterable[str]) -> list[list[str]]:
        """The SELECT list of each step that these values need. The last list has them all."""
        wanted = list(wanted)
        n_steps = max((self._values[name].last_step + 1 for name in wanted), default=0)
        needed_until = dict.fromkeys(wanted, n_steps)  # The last step that reads each value.
        for name, value in reversed(self._values.items()):
            for step, expression in enumerate(value.expressions, value.first_step):
                for read in expression.reads if name in needed_until else ():
                    needed_until[read] = max(step, needed_until.get(read, 0))

        selects: list[list[str]] = [[] for _ in range(n_steps)]
        for name, value in self._values.items():
            items = [f"{each.text} AS {name}" for each in value.expressions]
            for age, step in enumerate(range(value.first_step, needed_until.get(name, 0))):
                selects[step].append(items[age] if age < len(items) else name)
        return selects
