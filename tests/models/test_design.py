import numpy as np
import polars as pl
import pytest

from clearwood.errors import DataError
from clearwood.models import design as module
from clearwood.models.design import Design, Standardization
from clearwood.table.encode import Source, encode, learn_schema

TABLE = pl.DataFrame({"age": [10, None, 40], "size": [1.0, 2, 3], "colour": ["red", "blue", None]})


def learn(weight=(1, 1, 1)):
    schema, X = learn_schema(Source(TABLE))
    return Design.learn(schema, X, np.array(weight, float)), X


def test_categories_and_gaps_become_named_indicators():
    design, X = learn(weight=[2, 1, 1])
    assert design.names == [
        "age",
        "age is missing",
        "size",
        "colour = blue",
        "colour = red",
        "colour is missing",
    ]
    expected = [[10, 0, 1, 0, 1, 0], [20, 1, 2, 1, 0, 0], [40, 0, 3, 0, 0, 1]]
    np.testing.assert_allclose(design.matrix(X), expected)


def test_a_new_gap_is_the_mean_and_a_new_category_is_all_zero():
    design, _ = learn()
    new = encode(design.schema, pl.DataFrame({"age": [5], "size": [None], "colour": ["pink"]}))
    np.testing.assert_allclose(design.matrix(new), [[5, 0, 2, 0, 0, 0]])


def test_a_matrix_too_large_for_memory_is_refused_by_its_widest_column(monkeypatch):
    monkeypatch.setattr(module, "MAX_INDICATOR_CELLS", 5)
    design, X = learn()
    with pytest.raises(DataError, match="'colour' alone needs 3"):
        design.matrix(X)


def test_standardisation_copes_with_offsets_constants_and_indicators():
    matrix = np.array([[1.7e9, 0.1, 1], [1.7e9 + 2, 0.1, 0]])
    scaling = Standardization.learn(matrix, np.ones(2), np.array([True, True, False]))
    assert scaling.apply(matrix, np.float32).tolist() == [[-1, 0, 1], [1, 0, 0]]
    assert (scaling.undo(scaling.apply(matrix)) == matrix).all()
