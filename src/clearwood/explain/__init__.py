"""Why a model does what it does."""

from clearwood.explain.splits import Candidate, SplitExplanation, split

__all__ = ["Candidate", "SplitExplanation", "split"]
