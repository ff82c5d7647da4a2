"""Why a model does what it does."""

from clearwood.explain.contributions import contributions
from clearwood.explain.effects import effects
from clearwood.explain.permutation import permutation_importance
from clearwood.explain.reasons import reasons
from clearwood.explain.splits import split

__all__ = ["contributions", "effects", "permutation_importance", "reasons", "split"]
