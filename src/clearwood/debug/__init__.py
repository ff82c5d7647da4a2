"""Tools that say why training went wrong, and prove an algorithm right."""

from clearwood.debug.diagnosis import diagnose
from clearwood.debug.differential import compare
from clearwood.debug.gradients import check_gradient
from clearwood.debug.modules import check_module
from clearwood.debug.plots import (
    plot_clusters,
    plot_confusion_matrix,
    plot_decision_boundary,
    plot_importances,
    plot_loss_history,
)

__all__ = [
    "check_gradient",
    "check_module",
    "compare",
    "diagnose",
    "plot_clusters",
    "plot_confusion_matrix",
    "plot_decision_boundary",
    "plot_importances",
    "plot_loss_history",
]
