"""Growing whole subtrees on each thread.

Small nodes are not worth sharing between threads. Where the order of growth does not matter, the
loop leaves them off its frontier. Each thread then grows subtrees from them, in its own copy of the
tree's top, and the copies are joined.
"""

from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._threads import Threads
from clearwood.tree.rules import UNLIMITED, Rules
from clearwood.tree.tree import join_records


def rows_for_one_thread(state: Any, rules: Rules) -> int:
    """A node with fewer rows than this is put off; 0 if none is."""
    n_parts = len(state.team.n_left)
    # Without a cap on its size or columns to draw, any order of growth gives the same tree.
    any_order = rules.most_nodes == UNLIMITED and rules.max_features >= len(state.shuffled)
    return len(state.rows) // (2 * n_parts) if any_order and n_parts > 1 else 0


def grow_subtrees(
    state: Any, top: Any, scratches: list[Any], threads: Threads, run: Callable[..., Any]
) -> Any:
    """The `Nodes` of the whole tree, of which `state` has grown the `top`. `run` is the loop."""
    idle, grown = SimpleQueue[tuple[Any, Any]](), {}
    for scratch in scratches:
        idle.put((_for_one_thread(state, top), scratch))

    def grow_from(node: int) -> None:
        own, scratch = idle.get()
        try:
            own.frontier.nodes[0], own.progress["n_waiting"] = node, 1
            own, grown[id(scratch)] = run(own, [scratch])
        finally:
            idle.put((own, scratch))

    growing = top.growing
    put_off = np.flatnonzero(growing["has_split"] & (top.tests["first_child"] == 0))
    largest_first = put_off[np.argsort((growing["start"] - growing["end"])[put_off])]
    threads.map(grow_from, largest_first)
    return _graft(top, list(grown.values()))


def _for_one_thread(state: Any, top: Any) -> Any:
    """A copy of the state. It shares the rows and columns, as subtrees have no row in common."""
    team, progress = state.team, state.progress.copy()
    progress["least_rows"] = 0
    return state._replace(
        progress=progress,
        nodes=top._make(map(lengthened, top, map(len, state.nodes))),
        frontier=state.frontier._make(map(np.copy, state.frontier)),
        found=state.found._make(map(np.copy, state.found)),
        branches=np.empty_like(state.branches),
        team=team._replace(
            n_left=team.n_left[:1].copy(), first_columns=team.first_columns[[0, -1]]
        ),
    )


def lengthened(array: NDArray[Any], length: int) -> NDArray[Any]:
    longer = np.empty((length, *array.shape[1:]), array.dtype)
    longer[: len(array)].view(np.uint8)[:] = array.view(np.uint8)  # Faster than field by field.
    return longer


def _graft(top: Any, copies: list[Any]) -> Any:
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
        parts.append(top._make([*per_node, copy.listed[n_top_listed:]]))
        n_nodes, n_listed = n_nodes + len(parts[-1].tests), n_listed + len(parts[-1].listed)
    fields = list(zip(*parts, strict=True))
    return top._make([*map(join_records, fields[:2]), *map(np.concatenate, fields[2:])])
