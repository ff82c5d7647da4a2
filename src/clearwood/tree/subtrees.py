"""Joining subtrees that threads have grown apart.

Small nodes are not worth sharing between threads. Where the order of growth does not matter, they
are put off, and then each thread grows whole subtrees from them in its own copy of the tree's top.
"""

from collections.abc import Iterable

import numpy as np

from clearwood.tree.jobs import Nodes
from clearwood.tree.nodes import join_records


def graft(top: Nodes, copies: Iterable[Nodes]) -> Nodes:
    """One tree, from copies of `top` that have each grown on from some of its leaves."""
    n_top, n_top_listed = len(top.tests), len(top.listed)
    parts, n_nodes, n_listed = [top], n_top, n_top_listed
    for copy in copies:
        tests = copy.tests
        grew = tests["first_child"] >= n_top
        tests["first_child"] += grew * np.uint32(n_nodes - n_top)
        tests["first_listed"][n_top:] += np.uint32(n_listed - n_top_listed)
        roots = np.flatnonzero(grew[:n_top])
        top.tests[roots] = tests[roots]
        per_node = [each[n_top:] for each in copy[:-1]]
        parts.append(Nodes._make([*per_node, copy.listed[n_top_listed:]]))
        n_nodes, n_listed = n_nodes + len(parts[-1].tests), n_listed + len(parts[-1].listed)
    fields = list(zip(*parts, strict=True))
    return Nodes._make([*map(join_records, fields[:2]), *map(np.concatenate, fields[2:])])
