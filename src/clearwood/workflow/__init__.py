"""Whole jobs, from a table to a fitted model and from a model to predictions.

`training.train` is the main one. In the order in which it runs:

preparing    from a table to a `sample`: the rows to learn from, with their weights and splitter
checks/      the target, the columns' roles, useless columns, copies, leaks and a flattered score
families     the estimators with their settings, among them what `deriving` adds to the columns;
             `foreign` adapts another library's estimator
choosing     a family by cross-validation; `tree_size` does the same for a tree's leaves
search/      under `minutes`, settings and a blend instead; both fill the table of `comparison`
scoring      answers on rows that neither fitting nor choosing saw
scorecard    those answers by every metric, beside the baselines, and by `subgroups`
diagnosing   what went wrong in training
decisions/   thresholds, intervals and calibration
result       what comes back, with what `readability` costs; `summary` writes it as text and JSON

With `--scheduler`, `distributed/` does these jobs for many files on a cluster. `compiling`
fills the cache of machine code, by running the `rehearsals`.
"""
