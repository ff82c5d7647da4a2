"""Text for a single tree, which asks questions that a person can check."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from clearwood._types import Floats
from clearwood.derived.derivation import Derivation, check_names
from clearwood.derived.tokens import written
from clearwood.table.schema import Column

if TYPE_CHECKING:
    import polars as pl

    from clearwood.derived.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Words(Derivation):
    """For each of the `terms`, 1 if the text contains it and else 0, as a missing text gives.

    A term is a word, or two words in a row with a space between them. See `tokens.py`.
    """

    kind = "words"
    reads = "text"

    terms: tuple[str, ...]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        name = self.column.name
        return tuple(
            Column(
                f"{name} contains {term!r}",
                "boolean",
                (False, True),
                negation=f"{name} does not contain {term!r}",
            )
            for term in map(written, self.terms)
        )

    @cached_property
    def vocabulary(self) -> "Vocabulary":
        from clearwood.derived.vocabulary import Vocabulary

        return Vocabulary(self.terms)

    def compute(self, cells: "pl.Series") -> Floats:
        return self.vocabulary.count(cells).presence()

    def check(self) -> None:
        check_names(self.terms)
