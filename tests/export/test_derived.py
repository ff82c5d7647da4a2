"""Derived columns are worked out inside the exports, from the same inputs as any other model's."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import clearwood
from clearwood import export
from clearwood.base import Regressor
from clearwood.derived import Calendar, Statistics, TextScore, Words
from clearwood.derived.calendar import CATEGORIES
from clearwood.derived.zones import zone_offsets
from clearwood.errors import ExportError
from clearwood.forms import Effect, Linear
from clearwood.table.schema import Column, Schema


class Features(Regressor):
    """A model of one column whose outputs are its derived features. A gap gives -9."""

    def __init__(self, derivation):
        self.schema_ = Schema((derivation.column,), True, derived=(derivation,))
        self.n_outputs_ = len(derivation.columns)
        self.target_names_ = list(map(str, range(self.n_outputs_)))

    def form(self):
        units = [np.zeros(self.n_outputs_), *np.eye(self.n_outputs_)]
        effects = [
            Effect(unit, np.outer(range(len(column.categories)), unit), -9 * unit)
            for unit, column in zip(units, self.schema_.features, strict=True)
        ]
        return Linear(units[0], tuple(effects))

    def predict(self, X):
        return np.nan_to_num(self.encode(X)[:, 1:], nan=-9)


def moments():
    """The ends of years and of Februaries, each day of two years, and the changes of the clocks."""
    days = [datetime(year, month, 1) for year in (1900, 1969, 1970, 2000, 2100) for month in (1, 3)]
    changes = [datetime(2024, 3, 10, 7), datetime(2024, 11, 3, 6)]
    near = [each + timedelta(microseconds=by) for each in days + changes for by in (-1, 0)]
    return near + [datetime(2023, 1, 1) + timedelta(hours=23 * step) for step in range(770)]


@pytest.mark.parametrize(
    ("zone", "categorical"),
    [("UTC", ()), ("Asia/Kathmandu", ("hour", "month")), ("America/New_York", tuple(CATEGORIES))],
)
def test_the_calendar_is_that_of_the_columns_own_zone(engine, zone, categorical):
    offsets = zone_offsets(zone, datetime(1899, 1, 1, tzinfo=UTC).timestamp())
    model = Features(Calendar(0, Column("at", "date"), tuple(CATEGORIES), categorical, *offsets))
    known = moments()[:-1] if zone == "UTC" else [each for each in moments() if each.year < 2099]
    local = [each.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).timetuple() for each in known]
    parts = [(at.tm_hour, at.tm_wday + 1, at.tm_mday, at.tm_mon, at.tm_yday) for at in local]
    expected = np.array(parts) - [part in categorical and part != "hour" for part in CATEGORIES]
    found = engine.predict(model, pl.DataFrame({"at": [*known, None]}))
    np.testing.assert_array_equal(np.transpose(found), [*expected, [-9] * 5])


def test_a_derived_column_may_have_the_name_of_an_input(engine):
    calendar = Calendar(0, Column("at", "date"), ("hour",), (), *zone_offsets("+05:30", 0))
    model = Features(calendar)
    inputs = (calendar.column, Column("hour of at", "number"))
    model.schema_ = replace(model.schema_, columns=inputs)
    effects = [Effect(np.array([slope]), np.empty((0, 1)), np.zeros(1)) for slope in (0, 100, 1)]
    model.form = lambda: Linear(np.zeros(1), tuple(effects))
    rows = pl.DataFrame({"at": [datetime(2024, 1, 1, 1, 45)], "hour of at": [3]})
    assert engine.predict(model, rows) == [[307]]


def test_statistics_of_known_unseen_and_missing_names(engine):
    column = Column("name", "category", ("Ann", "Bo", "Cy"), spellings=(("ANN", "Ann"),))
    values = np.array([[0.1, 7], [0.2, 7], [0.3, 1], [0.4, 0], [0.5, 2]])
    model = Features(Statistics(0, column, ("effect", "count"), values))
    rows = pl.DataFrame({"name": ["Ann", "Bo", "Cy", "Di", None, "ANN"]})
    assert engine.predict(model, rows) == values[[0, 1, 2, 3, 4, 0]].T.tolist()


TEXT = Column("review", "text")
TEXTS = [
    "REFUND, please! Refund refund.",
    "refunds are not good",
    "Not... good; I don’t like it",
    "cafe\u0301 CAFÉ x² 4k_tv",
    "İSTANBUL ΟΔΟΣ. ΣΟΣ Σ",
    "我要退款refund ありがとう",
    "हिन्दी 'quoted' back\\slash %s",
    "nothing known",
    "?!",
    "",
    None,
]
TERMS = ("refund", "not good", "don't", "café", "x²", "4k tv", "i\u0307stanbul", "οδος", "σος σ")
TERMS += ("退 款", "款 refund", "り", "हिन्दी", "quoted back", "refund refund")
GENERATOR = np.random.default_rng(0)
SCORE = TextScore(
    0, TEXT, ("a", "b"), TERMS, GENERATOR.uniform(1, 5, 15), GENERATOR.normal(size=(15, 2))
)


@pytest.mark.parametrize("derivation", [Words(0, TEXT, TERMS), SCORE], ids=["words", "score"])
def test_text_is_matched_exactly_or_refused(engine, derivation):
    model, rows = Features(derivation), pl.DataFrame({"review": TEXTS})
    assert model.predict(rows).any(axis=0).all()
    if engine.name in ("duckdb", "postgresql"):
        engine.check(model, rows)
    else:
        with pytest.raises(ExportError, match=r"words of 'review'.*DuckDB or PostgreSQL"):
            engine.export(model)


def test_a_text_that_the_model_does_not_use_is_no_reason_to_refuse(engine, tmp_path):
    rows = pl.DataFrame({"review": ["as it was", "as it was"] * 4, "size": range(8)})
    model = clearwood.DecisionTreeRegressor(derive={"review": "text"}).fit(rows, range(8))
    rows.write_csv(path := tmp_path / "rows.csv")
    assert model.schema_.columns[0].kind == "text"
    assert export.verify(model, path, engine.name, database=engine.database).passed


def shop(n_rows, seed):
    generator = np.random.default_rng(seed)
    hours, artist = generator.integers(0, 24 * 700, n_rows), generator.integers(0, 60, n_rows)
    at = pl.Series(hours * 3_600_000).cast(pl.Datetime("ms", "Europe/Paris"))
    wants_refund = generator.random(n_rows) < 0.4
    reviews = [
        " ".join([*generator.choice([*"abcdefghijk"], 5), "Refund!" if each else "thanks"])
        for each in wants_refund
    ]
    X = pl.DataFrame({"at": at, "artist": [f"artist {each}" for each in artist], "review": reviews})
    is_weekend, is_late = (at.dt.weekday() > 5).to_numpy(), (at.dt.hour() > 11).to_numpy()
    y = 3 * is_weekend + 2 * is_late + artist % 3 - 4 * wants_refund
    return X, y + generator.normal(0, 0.1, n_rows)


@cache
def fitted(name, *columns):
    X, y = shop(600, 0)
    settings = {"DecisionTree": {"max_depth": 3}, "GradientBoosting": {"n_estimators": 15}}
    family = getattr(clearwood, name if name.startswith("Linear") else f"{name}Regressor")
    return family(derive=True, **settings.get(name, {})).fit(X.select(columns), y)


@pytest.mark.parametrize(
    "name", ["DecisionTree", "GradientBoosting", "LinearRegression", "Additive"]
)
def test_each_family_with_its_derived_columns(engine, name):
    reads_text = engine.name in ("duckdb", "postgresql")
    columns = ("at", "artist", "review")[: 3 if reads_text else 2]
    model, rows = fitted(name, *columns), shop(200, 1)[0].select(columns)
    assert len(model.schema_.features) > len(columns)
    in_utc = rows.with_columns(pl.col("at").dt.convert_time_zone("UTC").dt.replace_time_zone(None))
    assert engine.predict(model, in_utc) == [pytest.approx(model.predict(rows), rel=1e-9, abs=1e-9)]


def test_rules_and_graphs_speak_of_derived_columns():
    model = fitted("DecisionTree", "at", "review")
    rules, graph = export.to_text(model, rules=True), export.to_dot(model).replace("\\n", " ")
    for words in ("weekday of at in {Sat, Sun}", "review contains '", "review does not contain '"):
        assert words in rules and words in graph
    assert "True" not in rules + graph
