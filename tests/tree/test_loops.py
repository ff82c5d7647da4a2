"""The compiled loop beside the Python one."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from clearwood._threads import Threads
from clearwood.tree import grow_python
from clearwood.tree.candidates import Searcher
from clearwood.tree.criteria import ENTROPY, GINI, VARIANCE, statistics_of
from clearwood.tree.exact import bin_few_values, sort_columns
from clearwood.tree.grow import Grower
from clearwood.tree.local_rows import LocalRows
from clearwood.tree.rules import COLUMN, UNLIMITED, Rules


@st.composite
def problems(draw):
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows = draw(st.sampled_from([2, 9, 40, 150, 400]))
    # Numbers of few and of many values; categories for which every subset is tried, and more.
    columns = st.sampled_from([(3, False), (1000, False), (4, True), (15, True), (90, True)])
    sizes, is_categorical = np.array(draw(st.lists(columns, min_size=1, max_size=4))).T
    X = generator.integers(sizes, size=(n_rows, len(sizes))).astype(float)
    signal = np.sin(X).sum(axis=1, keepdims=True)
    X[generator.random(X.shape) < draw(st.sampled_from([0, 0.2]))] = np.nan
    info = np.zeros(len(sizes), COLUMN)
    info["n_categories"] = sizes * is_categorical
    info["first_listed"] = np.cumsum(info["n_categories"]) - info["n_categories"]
    info["is_cross_checked"] = draw(st.booleans()) & (info["n_categories"] > 12)

    criterion = draw(st.sampled_from([GINI, ENTROPY, VARIANCE]))
    n_classes = 0 if criterion == VARIANCE else draw(st.integers(2, 5))
    y = signal + generator.normal(size=(n_rows, draw(st.integers(1, 2))))
    y = y.round().astype(int) % n_classes if n_classes else y
    weight = generator.choice(draw(st.sampled_from([[1.0], [0.25, 1, 3]])), n_rows)
    rules = Rules(
        criterion,
        n_classes,
        y.shape[1],
        growth=draw(st.integers(0, 2)),
        max_depth=draw(st.sampled_from([3, UNLIMITED])),
        max_nodes=draw(st.sampled_from([12, UNLIMITED])),
        max_leaves=draw(st.sampled_from([4, UNLIMITED])),
        min_rows_split=draw(st.sampled_from([2, 9])),
        min_rows=draw(st.sampled_from([1, 3])),
        min_weight=draw(st.sampled_from([0, 2.5])),
        min_gain=draw(st.sampled_from([0, 0.7])),
    )
    return X, y, weight, info, rules, generator.integers(2, size=n_rows, dtype=np.uint8)


@given(problems())
def test_both_loops_grow_the_same_tree_with_weights_gaps_and_categories(problem):
    X, y, weight, info, rules, half = problem
    threads, statistics = Threads(1), statistics_of(y, weight, rules.n_classes, half)
    grower = Grower(bin_few_values(sort_columns(X, info, threads)), statistics, rules, threads)
    compiled = grower.grow_tree(np.arange(len(X))).state()

    searcher = Searcher(X, y, info, rules, threads, half)
    nodes = grow_python.grow(LocalRows(searcher, weight, [], np.random.default_rng(0)), rules)
    in_python = grow_python.tree_of(nodes, np.array([node.value for node in nodes]), rules).state()
    for name, array in compiled.items():
        np.testing.assert_array_equal(in_python[name], array, name)
