import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from clearwood import DecisionTreeRegressor, GradientBoostingRegressor, LinearRegression, export
from clearwood.derived import Calendar
from clearwood.derived.calendar import CATEGORIES, DAY, HOUR, supported_parts
from clearwood.derived.zones import zone_offsets
from clearwood.table.schema import Column

ZONES = {
    "": datetime.UTC,
    "-03:30": datetime.timezone(-datetime.timedelta(hours=3.5)),
    **{name: ZoneInfo(name) for name in ("America/New_York", "Australia/Lord_Howe", "Asia/Tokyo")},
}


@pytest.mark.parametrize("zone", ZONES)
def test_parts_are_those_of_the_standard_library_even_at_a_change_of_the_clocks(zone):
    changes, offsets = zone_offsets(zone, -1e9)
    calendar = Calendar(0, Column("d", "date"), tuple(CATEGORIES), (), changes, offsets)
    drawn = np.random.default_rng(0).uniform(-1e9, 4e9, 500)
    seconds = np.concatenate([drawn, changes, changes - 0.5])
    moments = [datetime.datetime.fromtimestamp(each, ZONES[zone]) for each in seconds]
    expected = [(m.hour, m.isoweekday(), m.day, m.month, m.timetuple().tm_yday) for m in moments]
    np.testing.assert_array_equal(calendar.compute(seconds), expected)
    assert np.isnan(calendar.compute(np.array([np.nan]))).all()


@pytest.mark.parametrize(
    ("moments", "parts"),
    [
        (np.arange(10) * HOUR, ()),
        (np.arange(72) * HOUR, ("hour",)),
        (np.arange(30) * DAY, ("weekday",)),
        (np.arange(200) * DAY, ("weekday", "day")),
        (np.arange(150) * 7 * DAY, ("day", "month", "day of year")),
        (np.arange(24).astype("datetime64[M]").astype("datetime64[s]").astype(int), ("month",)),
    ],
)
def test_a_part_needs_the_span_and_the_resolution(moments, parts):
    assert supported_parts(moments) == parts


def test_a_tree_names_the_weekend(orders):
    dates = orders[0].select("date")
    y = 1.0 * (dates["date"].dt.weekday() > 5).to_numpy()
    tree = DecisionTreeRegressor(derive=True).fit(dates, y)
    assert "weekday of date in {Sat, Sun}" in export.to_text(tree)
    assert tree.n_features_in_ == 1 and tree.feature_importances_.tolist() == [1]


def test_hours_are_those_of_the_columns_own_zone_whatever_zone_later_rows_come_in():
    moments = pd.date_range("2023-01-01", periods=1700, freq="5h", tz="Europe/Paris")
    X, y = pd.DataFrame({"at": moments}), 1.0 * (moments.hour == 8)
    model = LinearRegression(derive=True).fit(X, y)
    later = pd.DataFrame({"at": pd.to_datetime(["2030-01-15 07:00Z", "2030-07-15 06:00Z"])})
    np.testing.assert_allclose(model.predict(later), 1, atol=1e-6)


def test_a_part_that_only_matters_together_with_another_column_is_kept(orders):
    X = orders[0].select("size", "date")
    y = (X["size"] * (X["date"].dt.weekday().is_in([1, 2, 3]) - 3 / 7)).to_numpy()
    assert "weekday" in DecisionTreeRegressor(derive=True).fit(X, y).schema_.derived[0].parts


@pytest.mark.parametrize("constraint", [{"date": 1}, [1]])
def test_a_prediction_that_must_rise_with_the_date_does(constraint):
    days = np.arange(19_000, 19_500)
    X = pl.DataFrame({"date": days.astype("datetime64[D]")})
    model = GradientBoostingRegressor(derive=True, monotonic_cst=constraint, n_estimators=30)
    predicted = model.fit(X, days / 100 + 3 * (days % 7 == 0)).predict(X)
    assert (np.diff(predicted) >= 0).all() and np.ptp(predicted) > 1
