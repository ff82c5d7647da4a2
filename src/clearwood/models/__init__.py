"""Estimators, a file per family."""
