"""One engine for every tree: ID3, C4.5, CART, forests and boosting are settings of it.

In the order in which a tree grows:

statistics   what each row contributes: a vector that can be summed
criteria     the cost of a sum of such vectors; `custom` compiles a user's own
columns      the table, sorted once (exact trees) or cut into bins (`binning`)
summaries    a node's rows as one sum per ordered value
splitting    the one scan that finds a column's best split in a summary
partition    the rows of a node, handed on to its children
frontier     which node is split next
growth       the compiled loop over those stages; `crew` shares it out and `grower` sets it up
subtrees     the small nodes of a large tree, grown on one thread each
stepwise     the same loop in Python, for multiway splits, shared rows and pre-pruning
pruning      cutting a grown tree back
structure    the result, as flat arrays; `values` and `steps` say what its nodes predict
predict      the walk from root to leaf, over the tests as `routes` packs them
text         a tree in words; `picture` draws it
"""
