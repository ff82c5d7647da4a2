"""Optimisers on plain arrays, for linear models and networks alike."""
