"""Tools that say why training went wrong, and prove an algorithm right."""

from clearwood.debug.gradients import GradientCheck, check_gradient

__all__ = ["GradientCheck", "check_gradient"]
