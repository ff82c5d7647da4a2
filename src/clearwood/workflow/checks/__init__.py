"""Checks of the data, which run before any model is fitted.

target       the task, and the rows that have a target
screening    the columns that are left out: identifiers, free text and constants
repeats      rows that are copies of each other
leaks        columns that give the target away
"""
