"""Text for the models that can use all of it: a linear model of its words and pairs."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from clearwood._archive import checked_array
from clearwood._types import Floats, Indices
from clearwood.derived.derivation import Derivation, check_names
from clearwood.derived.tokens import written
from clearwood.description import Section
from clearwood.table.schema import Column

if TYPE_CHECKING:
    import polars as pl

    from clearwood.derived.sparse import SparseRows
    from clearwood.derived.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class TextScore(Derivation):
    """Each score is the sum over the text's terms of TF-IDF × weight. A missing text scores 0.

    scores: what each one speaks for: a class, or a target. None at all if the text says nothing.
    terms: words and pairs, as in `Words`. rarity: each one's factor in TF-IDF; see vocabulary.py.
    weights: (n_terms, n_scores), in log-odds or in the target's units.
    """

    kind = "text_score"
    reads = "text"

    scores: tuple[str, ...]
    terms: tuple[str, ...]
    rarity: Floats
    weights: Floats

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        name = self.column.name
        return tuple(Column(f"words of {name}, for {score}", "number") for score in self.scores)

    @cached_property
    def vocabulary(self) -> "Vocabulary":
        from clearwood.derived.vocabulary import Vocabulary

        return Vocabulary(self.terms)

    def compute(self, cells: "pl.Series") -> Floats:
        return self._tf_idf(cells).times(self.weights)

    def strongest(self, score: int = 0, n: int = 10) -> list[tuple[str, float]]:
        """The `n` terms that move one score most, up or down, each with its weight."""
        weights = self.weights[:, score]
        top = np.argsort(-np.abs(weights), kind="stable")[:n]
        return [(written(self.terms[term]), float(weights[term])) for term in top]

    def shares(self, text: str | None) -> tuple[list[str], Floats]:
        """One text's known terms, and what each adds to its scores: (n_found, n_scores)."""
        import polars as pl

        row = self._tf_idf(pl.Series([text], dtype=pl.String))
        found = [written(self.terms[term]) for term in row.columns]
        return found, row.values[:, None] * self.weights[row.columns]

    def leading_terms(
        self, texts: "pl.Series", score: Indices, direction: Floats, n: int = 3
    ) -> list[list[str]]:
        """For each text, up to `n` terms that push its own `score` most in its `direction`, ±1."""
        matrix = self._tf_idf(texts)
        rows = matrix.row_of_entries
        push = matrix.values * self.weights[matrix.columns, score[rows]] * direction[rows]
        order = np.lexsort((-push, rows))
        leading = order[(np.arange(len(rows)) - matrix.starts[rows] < n) & (push[order] > 0)]
        found: list[list[str]] = [[] for _ in range(len(texts))]
        for row, term in zip(rows[leading].tolist(), matrix.columns[leading].tolist(), strict=True):
            found[row].append(written(self.terms[term]))
        return found

    def describe(self) -> Section:
        """The strongest terms of each score, as a table."""
        rows = [
            (term, name, f"{weight:+.4g}")
            for score, name in enumerate(self.scores)
            for term, weight in self.strongest(score, max(3, 20 // len(self.scores)))
        ]
        words = (
            f"Of the {len(self.terms):,} words and pairs in {self.column.name!r}, these weigh "
            "most. Each adds its weight times its TF-IDF, which is at most 1."
        )
        return Section(words, ("Words", "For", "Weight"), rows)

    def _tf_idf(self, texts: "pl.Series") -> "SparseRows":
        from clearwood.derived.vocabulary import tf_idf

        return tf_idf(self.vocabulary.count(texts), self.rarity)

    def check(self) -> None:
        check_names(self.scores)
        check_names(self.terms)
        checked_array(self.rarity, np.float64, len(self.terms))
        checked_array(self.weights, np.float64, len(self.terms), len(self.scores))
        if not (
            np.isfinite(self.weights).all() and ((self.rarity > 0) & (self.rarity < 1e3)).all()
        ):
            raise ValueError("the weights of its words are no numbers")
