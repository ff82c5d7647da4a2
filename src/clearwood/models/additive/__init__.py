"""Additive models: a constant, a lookup for each column, and a lookup for each of a few pairs.

In the order of a fit:

cells        each column as ranges with round ends, or as categories
objective    the loss as a parabola for each row, and the size of the noise
smoothing    Gaussian priors on such parabolas, and the smoothers that solve them
curves       one column's values from its histogram, as smooth as the rows ask for
surfaces     the same for a pair of columns
sweep        each term in turn, on what the others leave over; `backfitting` steers it
pairs        which pairs are worth a term
selection    what held-out rows decide
steps        a smooth term as a few steps
terms        the result; `points` writes it as a table, and `picture` draws it
estimators   the settings, `fit`, and the edits
"""

from clearwood.models.additive.estimators import AdditiveClassifier, AdditiveRegressor
from clearwood.models.additive.terms import Term

__all__ = ["AdditiveClassifier", "AdditiveRegressor", "Term"]
