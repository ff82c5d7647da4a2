"""Gradient boosting: a sum of small trees, each fitted to what the earlier ones got wrong.

model        the settings, `fit` and the raw score; `estimators` adds what each task needs
plan         the settings in the engine's terms; `defaults` has those that follow from the size
stopping     the loop over the rounds, and how many of them validation rows ask for
rounds       one round: derivatives of the loss, a tree on them, its leaves added to the scores
line_search  leaf values where a Newton step on the tree's own sums will not do
"""

from clearwood.models.boosting.estimators import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from clearwood.models.boosting.model import BoostedTrees

__all__ = ["BoostedTrees", "GradientBoostingClassifier", "GradientBoostingRegressor"]
