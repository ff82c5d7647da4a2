"""Whether a later table is still like the one that a model learnt. `checking.check` is the way in.

later     the table, read as the model would read it
shares    when two shares of rows differ by enough, and beyond chance
changes   how one column differs from its profile; `units` recognises a change of unit
effects   how far each change moves the predictions
scoring   the scores on the table, beside those at training
result    what comes back, and its text and JSON; `bins` gives the report's bars

`glance` is the one line in which `predict` warns of gross drift.
"""

from clearwood.drift.checking import check
from clearwood.drift.result import Check, Drift

__all__ = ["Check", "Drift", "check"]
