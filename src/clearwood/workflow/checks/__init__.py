"""Checks of the data, which run before any model is fitted.

target       the task, and the rows that have a target
roles        the columns of time, group, weight and subgroup
screening    the columns that are left out: identifiers, free text and constants
repeats      rows that are copies of each other
leaks        columns that give the target away
optimism     dates, people and things that make a random split flatter the model
"""
