"""One engine for every tree: ID3, C4.5, CART, forests and boosting are settings of it.

A CART tree goes through these, and docs/how-trees-work.md follows it:

rules        the settings, and the rules of growth that follow from them
grow         the compiled loop
exact        sorted columns: a node's rows summed by value, and parted between its children
criteria     what is summed, and the cost of a sum; `custom` compiles a user's own cost
split        the scan that finds the best cut of those sums, and the best column
tree         the result, as flat arrays; `restore` checks those of a file

Other trees also use:

histogram    what `exact` does, for boosting's columns, which `binning` cuts into bins
steps        from a boosting tree to its rows' raw scores
grow_python  the loop in Python, for ID3, C4.5, pre-pruning, forced splits and Dask
local_rows   that loop's nodes on one machine, with the `candidates` of every column
shares       the values of a forest of many classes, without their zeros

Afterwards come `pruning`, `predict` and `display`. Rows walk over the tests as `routes` packs them,
and many at once `sweep` through a tree's top, as the bytes that `lines` makes of them.
`parallel` only shares the work among threads, and can be passed over.
"""
