"""Why a model does what it does."""

from clearwood.explain.contributions import Contributions, contributions
from clearwood.explain.permutation import Importances, permutation_importance
from clearwood.explain.splits import Candidate, SplitExplanation, split

__all__ = [
    "Candidate",
    "Contributions",
    "Importances",
    "SplitExplanation",
    "contributions",
    "permutation_importance",
    "split",
]
