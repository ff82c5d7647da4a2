"""The words of a text column that mattered to the model."""

from typing import Any, NamedTuple

import numpy as np

from clearwood.derived.tokens import written

MOST_WORDS = 12


class WordList(NamedTuple):
    """words: the strongest first. speaks: "for" or "against" the `score`, which names a class or
    the target; "splits" for those that a tree asks for."""

    column: str
    speaks: str
    score: str
    words: list[str]


def word_lists(model: Any) -> list[WordList]:
    schema, lists = model.schema_, []
    first = len(schema.columns)
    for derivation in schema.derived:
        column = derivation.column.name
        if derivation.kind == "words" and (shown := model.describe().tree):
            tree = shown(0).tree
            gains = np.bincount(tree.feature[~tree.is_leaf], tree.gain[~tree.is_leaf])[first:]
            gains = gains[: len(derivation.terms)]
            order = np.argsort(-gains, kind="stable")[:MOST_WORDS]
            words = [written(derivation.terms[term]) for term in order if gains[term] > 0]
            lists.append(WordList(column, "splits", "", words))
        elif derivation.kind == "text_score":
            # With a score for each class, what speaks against one speaks for another.
            sides = {"for": 1, "against": -1} if len(derivation.scores) == 1 else {"for": 1}
            for place, score in enumerate(derivation.scores):
                strongest = derivation.strongest(place, 10 * MOST_WORDS)
                for speaks, sign in sides.items():
                    words = [word for word, weight in strongest if sign * weight > 0]
                    lists.append(WordList(column, speaks, score, words[:MOST_WORDS]))
        first += len(derivation.columns)
    return [each for each in lists if each.words]
