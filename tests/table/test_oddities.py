"""Files and options that once crashed the reader."""

import io

import polars as pl
import pytest

from clearwood.errors import DataError, ParameterError


@pytest.mark.parametrize(
    "option",
    [{"encoding": 5}, {"encoding": "\0"}, {"separator": 5}, {"date_format": "%Q"}],
    ids=repr,
)
def test_an_option_that_means_nothing_is_named(read, option):
    with pytest.raises(ParameterError, match=next(iter(option)).replace("_", "-")):
        read("a,b\n1,x\n2,y\n", **option)


def test_a_moment_after_the_year_9999_is_no_date(column):
    with pytest.raises(DataError, match="line 4, holds '9999-12-31 23:59-05'"):
        column(["2024-01-01", "2024-01-02", "9999-12-31 23:59-05"])


def test_a_file_whose_only_column_has_no_name_and_no_value_is_empty(read):
    pl.DataFrame({"": ["", ""]}).write_parquet(content := io.BytesIO())
    with pytest.raises(DataError, match="is empty"):
        read(content.getvalue())
