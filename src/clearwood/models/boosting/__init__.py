"""Gradient boosting: a sum of small trees, each fitted to what the earlier ones got wrong.

rounds       one round: derivatives of the loss, a tree on them, its leaves added to the scores
derivatives  the gradient and hessian of each row
line_search  leaf values where a Newton step on the tree's own sums will not do
stopping     how many rounds validation rows ask for
defaults     the settings that follow from a table's size
user_loss    a user's gradient and hessian as a loss
model        the settings, `fit` and the raw score; `estimators` adds what each task needs
"""

from clearwood.models.boosting.estimators import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from clearwood.models.boosting.model import BoostedTrees

__all__ = ["BoostedTrees", "GradientBoostingClassifier", "GradientBoostingRegressor"]
