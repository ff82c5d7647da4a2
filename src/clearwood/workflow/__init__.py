"""Whole jobs, from a table to a fitted model and from a model to predictions.

`training.train` is the main one. In the order in which it runs:

target       the task, and the rows that have a target
screening    the columns that are left out: identifiers, free text and constants
repeats      rows that are copies of each other
sample       the rows to learn from, and splits of them that never part copies
leaks        columns that give the target away
families     each kind of model with its settings
choosing     a family by cross-validation; `tree_size` does the same for a tree's leaves
scoring      the score on rows that neither fitting nor choosing saw
result       what comes back; `summary` writes it as text and as JSON

With `--scheduler`, `distributed_training` and `distributed_predicting` do these jobs for the
`pieces` of many files, on the cluster that `scheduler` connects to.
"""
