"""How good a prediction or a clustering is.

A figure that has no value on the given rows raises an `UndefinedMetricWarning`, which says why and
what is returned in its place. No epsilon hides it.
"""

from clearwood.metrics.classification import (
    accuracy,
    confusion_matrix,
    log_loss,
    precision_recall_f1,
    roc_auc,
)
from clearwood.metrics.clustering import adjusted_rand_index, silhouette
from clearwood.metrics.impurity import entropy, gini, information_gain
from clearwood.metrics.regression import mean_absolute_error, mean_squared_error, r2_score
from clearwood.metrics.summary import evaluate

__all__ = [
    "accuracy",
    "adjusted_rand_index",
    "confusion_matrix",
    "entropy",
    "evaluate",
    "gini",
    "information_gain",
    "log_loss",
    "mean_absolute_error",
    "mean_squared_error",
    "precision_recall_f1",
    "r2_score",
    "roc_auc",
    "silhouette",
]
