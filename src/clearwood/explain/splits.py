"""Why a node of a tree splits as it does: every column's best split, and the rule that chose."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clearwood._checks import check_number
from clearwood._text import printable, tabulate
from clearwood._threads import Threads
from clearwood.errors import DataError, ParameterError
from clearwood.models.trees import SingleTree, columns_and_halves
from clearwood.table.targets import class_labels, target_matrix
from clearwood.tree.candidates import Candidates, Measured, Searcher
from clearwood.tree.criteria import TIE
from clearwood.tree.display.text import condition, describe_branch
from clearwood.tree.local_rows import hand_down
from clearwood.tree.tree import MULTIWAY, SUBSET, THRESHOLD


def _figure(score: float) -> str:
    """Four decimals, as in the books, except for the variance of very large or small targets."""
    return format(score, ",.0f" if abs(score) >= 1e4 else ".2g" if 0 < abs(score) < 5e-5 else ".4f")


@dataclass(frozen=True)
class Candidate:
    """One column's best split at a node.

    `threshold` is None for categories. `categories` are those of the first branch, where there are
    two. With missing values that ID3 or C4.5 set aside, `gain` is scaled by the share of the rest.
    """

    feature: str
    threshold: float | None
    categories: tuple[Any, ...] | None
    description: str
    impurity_after: float
    gain: float
    gain_ratio: float
    chosen: bool


@dataclass(frozen=True, repr=False)
class SplitExplanation:
    """The candidates at one node, best first. A column that cannot split the node has none.

    by_ratio: whether the gain ratio ranks them, as in C4.5, and not the gain.
    """

    node: int
    path: tuple[str, ...]
    n_rows: int
    criterion: str
    impurity: float
    candidates: list[Candidate]
    reason: str
    by_ratio: bool = False

    def __repr__(self) -> str:
        rows = [["  Best split of each column", "After", "Gain", "Gain ratio"]]
        for each in self.candidates:
            figures = map(_figure, (each.impurity_after, each.gain, each.gain_ratio))
            rows.append([f"{'*' if each.chosen else ' '} {each.description}", *figures])
        place = printable(" and ".join(self.path) or "the root")
        size = f"{self.n_rows:,} rows, {printable(self.criterion)} {_figure(self.impurity)}"
        head = f"Node {self.node} ({place}): {size}"
        table = [tabulate(rows)] if self.candidates else []
        return "\n".join([head, *table, printable(self.reason)])


def split(model: Any, X: Any, y: Any, node: int = 0, sample_weight: Any = None) -> SplitExplanation:
    """Repeat the search at one node of a fitted tree. Pass the rows that it was fitted on."""
    (explanation,) = splits(model, X, y, [node], sample_weight)
    tree, path = model.tree_, []
    while node > 0:
        path.append(condition(tree, model.schema_, node))
        node = int(tree.parent[node])
    return replace(explanation, path=tuple(reversed(path)))


def splits(
    model: Any, X: Any, y: Any, nodes: Collection[int], sample_weight: Any = None
) -> list[SplitExplanation]:
    """`split` for many nodes, in one pass down the tree. They come in any order, without `path`."""
    if not (hasattr(model, "growth_rules") and model.describe().is_one_tree):
        raise ParameterError(
            f"Splits are explained for single trees, not for a {type(model).__name__}. "
            "Explain a row's prediction instead."
        )
    rows = model.labelled_rows(X, y, sample_weight)
    tree, wanted = model.tree_, set(nodes)
    for node in wanted:
        check_number("node", node, at_least=0, below=tree.node_count, whole=True)
    if model.task == "classification" and _has_unseen_class(model, y):
        raise DataError("y has a class that the tree never saw. Pass its training rows.")
    if not len(rows.X):
        raise DataError("The table has no rows. Pass those that the tree was fitted on.")
    on_the_way: set[int] = set()
    for node in wanted:
        while node >= 0 and node not in on_the_way:
            on_the_way.add(node)
            node = int(tree.parent[node])

    explanations = []
    with model.growth_rules(rows) as rules, Threads(model.n_jobs) as threads:
        info, half = columns_and_halves(model, rows, rules)
        searcher = Searcher(rows.X, rows.y.reshape(len(rows.X), -1), info, rules, threads, half)
        stack: list[tuple[int, Any, Any]] = [(0, np.arange(len(rows.X)), rows.weight)]
        while stack:
            node, own, weight = stack.pop()
            if node in wanted:
                measured = searcher.measure(own, weight) if len(own) else None
                explanations.append(_explain(model, node, searcher, measured))
            if on_the_way.intersection(children := tree.children(node)):
                test = tree.nodes[node]
                values = rows.X[own, test["feature"]]
                parts = hand_down(values, weight, test, tree.listed, rules.share_missing)
                for child, (part, part_weight) in zip(children, parts, strict=True):
                    if child in on_the_way:
                        stack.append((child, own[part], part_weight))
    return explanations


def _has_unseen_class(model: Any, y: Any) -> bool:
    found = (class_labels(column)[0] for column in target_matrix(y, len(y), True).T)
    pairs = zip(found, model.class_lists, strict=True)
    return any({*labels.tolist()} - {*known.tolist()} for labels, known in pairs)


def _explain(
    model: SingleTree, node: int, searcher: Searcher, measured: Measured | None
) -> SplitExplanation:
    tree = model.tree_
    name = getattr(model.criterion, "__name__", str(model.criterion))
    by_ratio = searcher.rules.by_gain_ratio
    empty = SplitExplanation(node, (), 0, name, 0.0, [], "No row reaches this node.", by_ratio)
    if measured is None:
        return empty

    found = searcher.search(measured)
    scale = measured.statistics.weight.sum() * model.n_outputs_
    impurity = float(measured.cost / scale) + 0.0
    used = -1 if not tree.children(node) else int(tree.nodes[node]["feature"])
    order = [] if measured.is_pure else _ranking(found, by_ratio)
    if used >= 0 and found.splits["kind"][used] == THRESHOLD and _is_rounded(model, node):
        found.splits["threshold"][used] = tree.nodes["threshold"][node]
    candidates = [_candidate(model, found, each, impurity, scale, each == used) for each in order]
    if tree.nodes["is_forced"][node]:
        reason = f"The split on {model.schema_.features[used].name} is one of the forced_splits."
    else:
        reason = _reason(candidates, used >= 0, by_ratio, impurity)
    if searcher.info["is_cross_checked"][order].any():
        reason += " The gain of a column of many categories is what it promises on held-out rows."
    if len(measured.rows) != tree.n_rows[node]:
        reason += (
            f" These are not the {tree.n_rows[node]:,} rows that reached the node in training."
        )
    return replace(
        empty, n_rows=len(measured.rows), impurity=impurity, candidates=candidates, reason=reason
    )


def _is_rounded(model: Any, node: int) -> bool:
    """Whether a node's threshold is that of its column's best split, written more roundly."""
    return getattr(model, "round_thresholds", False) and not model.tree_.nodes["is_forced"][node]


def _ranking(found: Candidates, by_ratio: bool) -> list[int]:
    """The columns that have a split, in the order in which the tree would choose them."""
    scores = found.ratios if by_ratio else found.gains
    eligible = found.at_least_average if by_ratio else np.ones(len(scores), bool)
    order = [each for each in np.lexsort((-scores, ~eligible)) if found.gains[each] > -np.inf]
    # Scores that only rounding tells apart tie, and the earlier column comes first.
    tiers = np.cumsum(np.abs(np.diff(scores[order], prepend=np.inf)) > found.tie)
    return [int(each) for _, each in sorted(zip(tiers, order, strict=True))]


def _candidate(
    model: SingleTree, found: Candidates, feature: int, impurity: float, scale: float, chosen: bool
) -> Candidate:
    test, column = found.splits[feature], model.schema_.features[feature]
    listed = found.listed[test["first_listed"] :][: test["n_listed"]].tolist()
    gain = float(found.gains[feature] / scale) if abs(found.gains[feature]) > found.tie else 0.0
    return Candidate(
        feature=column.name,
        threshold=float(test["threshold"]) if test["kind"] == THRESHOLD else None,
        categories=tuple(column.categories[code] for code in listed)
        if test["kind"] == SUBSET
        else None,
        description=column.name
        if test["kind"] == MULTIWAY
        else describe_branch(test, listed, column, 0, most=4),
        impurity_after=0.0 if abs(impurity - gain) <= TIE * abs(impurity) else impurity - gain,
        gain=gain,
        gain_ratio=gain / float(found.information[feature]),
        chosen=chosen,
    )


def _reason(candidates: list[Candidate], is_split: bool, by_ratio: bool, impurity: float) -> str:
    if not candidates:
        if impurity == 0:
            return "There is nothing to split: the rows all have the same target."
        return "No column can split these rows: they agree on each, or a side would be too small."
    best = candidates[0]
    if not is_split:
        return f"This is a leaf: a limit on the tree's size, or pruning, ruled out {best.feature}."
    if not best.chosen:
        return f"The tree does not split on {best.feature}: it saw other rows, or fewer columns."
    if len(candidates) == 1:
        return f"{best.feature} is the only column that can split these rows."
    measure, second = ("gain ratio" if by_ratio else "gain"), candidates[1]
    scores = [each.gain_ratio if by_ratio else each.gain for each in candidates]
    if abs(scores[0] - scores[1]) <= TIE * abs(impurity):
        return f"{best.feature} ties with {second.feature} on {measure}, and is the earlier column."
    if by_ratio and max(scores) > scores[0]:
        higher = candidates[int(np.argmax(scores))].feature
        return (
            f"{best.feature} has the highest gain ratio among the splits of at least average "
            f"gain. {higher} has a higher ratio, but less than the average gain."
        )
    return (
        f"{best.feature} has the highest {measure}: {_figure(scores[0])}, "
        f"against {_figure(scores[1])} for {second.feature}."
    )
