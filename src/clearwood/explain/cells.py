"""What a row holds in a column, in words: "age = 73", or "review contains 'refund'"."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clearwood._text import quoted
from clearwood._types import Floats, Indices
from clearwood.base import Encoded
from clearwood.derived.text_score import TextScore
from clearwood.table.encode import Source
from clearwood.table.schema import UNSEEN, Column, Schema
from clearwood.table.spelling import match_names

Texts = NDArray[np.object_]


@dataclass(frozen=True)
class Cells:
    """matrix: the encoded rows. texts: by position, the columns of text, which it cannot hold."""

    schema: Schema
    matrix: Floats
    texts: dict[int, Any]

    @classmethod
    def of(cls, model: Any, X: Any) -> Self:
        schema, matrix = model.schema_, model.encode(X).copy()
        wanted = {at: each.name for at, each in enumerate(schema.columns) if each.kind == "text"}
        if not wanted or isinstance(X, Encoded):
            return cls(schema, matrix, {})
        source, places = Source(X), {at: at for at in wanted}
        if schema.named and source.names is not None:
            found = match_names(wanted.values(), source.names)
            places = {at: source.names.index(found[name]) for at, name in wanted.items()}
        return cls(schema, matrix, {at: source.strings(places[at], wanted[at]) for at in wanted})

    def __len__(self) -> int:
        return len(self.matrix)

    def words(self, column: int, rows: Indices, push: Floats, about: Texts, sign: Floats) -> Texts:
        """For some rows, the input column, or that part of a date or a text which pushes most.

        push: (len(rows), n_features), how strongly each feature speaks for what is explained.
        about, sign: that is a rise (1) or a fall (-1) of this, such as "price" or "churn = yes".
        """
        schema = self.schema
        features = np.flatnonzero(schema.sources == column)
        if len(features) == 1 or schema.columns[column].is_categorical:
            return _stated(schema.columns[column], self.matrix[rows, column])
        features = features[1:] if column in schema.replaced else features
        strongest, words = features[push[:, features].argmax(axis=1)], np.empty(len(rows), object)
        for feature in np.unique(strongest):
            own = strongest == feature
            derivation = feature != column and schema.origins[feature - len(schema.columns)][0]
            if isinstance(derivation, TextScore) and column in self.texts:
                cells = self.texts[column].gather(rows[own])
                words[own] = _leading_words(derivation, cells, about[own], sign[own])
            else:
                words[own] = _stated(schema.features[feature], self.matrix[rows[own], feature])
        return words


def _stated(column: Column, cells: Floats) -> Texts:
    def words(cell: float) -> str:
        if cell != cell or (column.is_categorical and cell == UNSEEN):
            return f"{column.name} is {column.describe(cell)}"
        if column.negation:
            return column.name if cell else column.negation
        if column.kind == "text":
            return f"the words of {column.name}"
        value = f"{cell:.10g}" if column.kind == "number" else column.describe(cell)
        return f"{column.name} = {value}"

    distinct, places = np.unique(cells, return_inverse=True)
    return np.array([words(cell) for cell in distinct.tolist()], object)[places]


def _leading_words(derivation: TextScore, cells: Any, about: Texts, sign: Floats) -> list[str]:
    """Two classes share one score, so a word that speaks for one speaks against the other."""
    position = {name: score for score, name in enumerate(derivation.scores)}
    score = np.array([position.get(str(each), -1) for each in about])
    terms = derivation.leading_terms(cells, score.clip(0), np.where(score < 0, -sign, sign))
    name = derivation.column.name
    return [f"{name} contains {quoted(own)}" if own else f"what {name} lacks" for own in terms]
