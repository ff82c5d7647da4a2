"""Estimators that go around another one, and turn its predictions into something to act on.

wrapper      what they share: the inner model, and its answers on rows that it did not learn
scaling      a monotone correction of probabilities
classifiers  calibrated probabilities, and a cut-off that follows from costs
intervals    conformal prediction intervals; `difficulty` makes their width follow the row
log_target   fitting on the logarithm of a skewed target
"""

from clearwood.models.wrappers.classifiers import CalibratedClassifier, ThresholdClassifier
from clearwood.models.wrappers.intervals import IntervalRegressor
from clearwood.models.wrappers.log_target import LogTargetRegressor

__all__ = ["CalibratedClassifier", "IntervalRegressor", "LogTargetRegressor", "ThresholdClassifier"]
