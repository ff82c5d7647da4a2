"""One engine for every tree: ID3, C4.5, CART, forests and boosting are settings of it.

In the order in which a tree grows:

rules        the settings
statistics   what each row contributes: a vector that can be summed
criteria     the cost of a sum of such vectors; `custom` and `flatten` compile a user's own
columns      the table, sorted once (exact trees) or cut into bins (`binning`)
summaries    a node's rows as one sum per ordered value
splitting    the one scan that finds the best cut in a summary; `subsets` uses it for categories
search       a column's best split, from its summary; `candidates` has that of every column
nodes        a split as a test, which turns a value into a branch number
partition    the rows of a node, handed on to its children
frontier     which node is split next
stepwise     the loop over those stages in Python, for multiway splits, shared rows and pre-pruning
growth       the same loop compiled, for all other trees; `grower` gives it memory and threads
pruning      cutting a grown tree back
structure    the result, as flat arrays; `values` and `steps` say what its nodes predict
predict      the walk from root to leaf, over the tests as `routes` packs them
text         a tree in words; `picture` draws it

Read `stepwise` before `growth`. These only supply speed or reach, and can be passed over: `jobs`,
`crew` and `subtrees` share one tree among threads, `stages` shares it among machines; `machine`
and `reference` teach Numba a few tricks.
"""
