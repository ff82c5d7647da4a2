"""What `train` does under `minutes`: try settings on folds, and keep the best or a blend of a few.

budget     the clock, abandoning a fit that runs out of time, and Ctrl-C
proposals  which settings a family tries next
trials     a candidate's answers on the folds, and how they are judged
blending   the few trials whose mean does best
racing     the loop that spends the time
recipe     from what the search chose to a fitted model, and the words about it
"""
