"""Whole jobs, from a table to a fitted model and from a model to predictions."""
