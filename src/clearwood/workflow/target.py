"""Moved to `checks.target`."""

from clearwood.workflow.checks.target import labelled_rows as labelled_rows
