"""Whole jobs, from a table to a fitted model and from a model to predictions.

`training.train` is the main one. In the order in which it runs:

checks/      the target, useless columns, copies of rows, and leaks
sample       the rows to learn from, and splits of them that never part copies
families     each kind of model with its settings
choosing     a family by cross-validation; `tree_size` does the same for a tree's leaves
scoring      the score on rows that neither fitting nor choosing saw
result       what comes back; `summary` writes it as text and as JSON

With `--scheduler`, `distributed/` does these jobs for many files on a cluster.
"""
