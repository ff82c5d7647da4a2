"""Why a model does what it does."""

from clearwood.explain.contributions import contributions
from clearwood.explain.permutation import permutation_importance
from clearwood.explain.splits import split

__all__ = ["contributions", "permutation_importance", "split"]
