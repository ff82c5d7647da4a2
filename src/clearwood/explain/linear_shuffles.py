"""A shortcut for shuffling the columns of a linear model.

Such a model's scores are a sum with one term for each feature. Shuffling a feature only moves its
term from row to row, so the other terms need not be worked out again.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from clearwood._types import Floats, Indices
from clearwood.base import Encoded, TableModel
from clearwood.forms import Linear, Link, before_links
from clearwood.metrics.answers import Answers, answers_of


class LinearShuffles:
    """A model's answers on some rows, with any features shuffled. Classes go by their numbers."""

    def __init__(self, form: Any, matrix: Floats, answers: Answers) -> None:
        self.links: list[Link] = []
        while isinstance(form, Link):
            self.links.append(form)
            form = form.inner
        self.effects, self.matrix = form.effects, np.asfortranarray(matrix)
        self.scores = form.scores(self.matrix)
        if answers.classes is not None:
            codes, positive = np.arange(len(answers.classes)), answers.positive_code
            answers = replace(answers, truth=answers.true_codes, classes=codes, positive=positive)
        self.unshuffled = answers

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, sample_weight: Any, positive: Any) -> Self | None:
        """None unless the model's form is linear, within any links."""
        form = model.form() if isinstance(model, TableModel) and model.n_outputs_ == 1 else None
        if form is None or not isinstance(before_links(form), Linear):
            return None
        matrix = model.encode(X)
        answers = answers_of(model, Encoded(matrix), y, sample_weight, positive, task=model.task)
        return cls(form, matrix, answers)

    def answers(self, features: list[int], order: Indices) -> Answers:
        scores = self.scores
        for feature in features:
            term = self.effects[feature].of(self.matrix[:, feature])
            scores = scores + (term.take(order, axis=0) - term)
        for link in reversed(self.links):
            scores = link.of(scores)
        if self.unshuffled.classes is None:
            return replace(self.unshuffled, predicted=scores[:, 0])
        if scores.shape[1] < len(self.unshuffled.classes):
            scores = np.hstack([1 - scores, scores])
        predicted = scores.argmax(axis=1)
        if self.links and (outer := self.links[0]).threshold is not None:
            is_flagged = scores[:, outer.positive] >= outer.threshold
            predicted = np.where(is_flagged, outer.positive, 1 - outer.positive)
        return replace(self.unshuffled, predicted=predicted, probabilities=scores)
