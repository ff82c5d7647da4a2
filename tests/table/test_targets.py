import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from clearwood.errors import DataError
from clearwood.table.targets import class_labels, numeric_targets, row_weights, target_matrix

CONTAINERS = {
    "list": list,
    "array": np.array,
    "pandas": pd.Series,
    "pandas nullable": lambda values: pd.Series(values).convert_dtypes(),
    "pandas category": lambda values: pd.Series(values, dtype="category"),
    "polars": pl.Series,
    "Arrow": pa.array,
    "Arrow chunks": lambda values: pa.chunked_array([values]),
}
containers = pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)


def column(y):
    return target_matrix(y, len(y), several_outputs=False)[:, 0]


@containers
@pytest.mark.parametrize(
    "labels", [["yes", "no", "yes"], [True, False, True], [7, -1, 7], ["None", "NA", "None"]]
)
def test_labels_keep_their_values_and_type(make, labels):
    classes, codes = class_labels(column(make(labels)))
    assert codes.tolist() == [1, 0, 1]
    assert [(label, type(label)) for label in classes[codes].tolist()] == [
        (label, type(label)) for label in labels
    ]


@containers
@pytest.mark.parametrize("labels", [[0, 1, None], ["a", "b", None], [0.0, 1.0, np.nan]])
def test_a_missing_label_is_an_error_and_never_a_class(make, labels):
    with pytest.raises(DataError, match=r"missing.*row 2"):
        class_labels(column(make(labels)))


@pytest.mark.parametrize(
    ("read", "y", "message"),
    [
        (class_labels, [1, 1, "1", "1"], "mixed"),
        (class_labels, [0.5, 1.5], "regressor"),
        (class_labels, list(range(2001)), "2,001 classes"),
        (class_labels, [str(n) for n in range(2001)], "2,001 classes"),
        (numeric_targets, ["a"], "classifier"),
        (numeric_targets, [1, np.inf], "infinity in row 1"),
    ],
)
def test_an_unusable_target_is_refused_with_the_cause(read, y, message):
    with pytest.raises(DataError, match=message):
        read(column(y))


@containers
def test_large_targets_one_apart_stay_apart(make):
    assert numeric_targets(column(make([10**9, 10**9 + 1]))).tolist() == [1e9, 1e9 + 1]


def test_targets_must_be_as_many_as_the_rows():
    with pytest.raises(DataError, match="3 rows, but y has 2"):
        target_matrix([1, 2], 3, several_outputs=False)


@pytest.mark.parametrize("weights", [[1, -1], [1, np.nan], [0, 0], [1], ["a", "b"]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(DataError, match="sample_weight"):
        row_weights(weights, 2)
