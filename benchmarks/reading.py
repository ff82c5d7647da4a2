"""Reading a file against a plain `polars.read_csv`, and turning frames into a model's matrix."""

import tempfile
import timeit
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import race, report, times
from clearwood import read_table
from clearwood.table.encode import Source, encode, learn_schema

ROWS = 500_000
generator = np.random.default_rng(0)


def words(count: int) -> pl.Series:
    levels = pl.Series([f"level {number}" for number in range(count)])
    return levels.gather(generator.integers(count, size=ROWS))


def with_gaps(values: np.ndarray) -> pl.Series:
    return pl.Series(values).scatter(np.flatnonzero(generator.random(ROWS) < 0.05), None)


numbers = pl.DataFrame(generator.normal(size=(ROWS, 20)))
mixed = pl.DataFrame(
    {
        **{f"real_{n}": with_gaps(generator.normal(50, 9, ROWS).round(4)) for n in range(9)},
        **{f"whole_{n}": with_gaps(generator.integers(10**n, size=ROWS)) for n in range(1, 6)},
        **{f"word_{count}": words(count) for count in (2, 5, 20, 100, 5000)},
        "day": pl.Series(generator.integers(15_000, 20_000, ROWS)).cast(pl.Date),
    }
)
FILES = {
    "numbers": (numbers, {}),
    "numbers, words, dates and gaps": (mixed, {}),
    "with identifiers, times and free text": (
        mixed.with_columns(
            whole_1="C" + pl.int_range(ROWS).cast(pl.String),
            word_2="Said, in passing: " + pl.int_range(ROWS).cast(pl.String),
            day=pl.Series(generator.integers(10**9, 2 * 10**9, ROWS) * 10**6).cast(
                pl.Datetime("us")
            ),
        ),
        {},
    ),
    "with semicolons, decimal commas and NA": (
        mixed,
        {"separator": ";", "decimal_comma": True, "null_value": "NA"},
    ),
}


def compare(path: Path, name: str, frame: pl.DataFrame, form: dict) -> None:
    frame.write_csv(path, **form)
    # polars is told what read_table has to find out.
    told = {key.replace("null_value", "null_values"): value for key, value in form.items()}
    best, read = race(
        {"ours": lambda: read_table(path), "polars": lambda: pl.read_csv(path, **told)}
    )
    dates = pl.col(pl.Date).cast(pl.Datetime("us"))
    assert read["ours"].frame.equals(frame.with_columns(dates))
    share = best["ours"] / (2 * best["polars"] + 1)
    report(f"500k x 20, {name}", share, at_most=1, detail=times(best))


print("read_table's time, as a share of twice that of polars.read_csv plus a second")
with tempfile.TemporaryDirectory() as folder:
    for name, (frame, form) in FILES.items():
        compare(Path(folder) / "table.csv", name, frame, form)

print("\nEncoding")
text = mixed.select(pl.col(pl.String)).head(300_000)
for library, frame in {"polars": text, "pandas": text.to_pandas()}.items():
    schema, _ = learn_schema(Source(frame))
    best, _ = race({"encode": lambda schema=schema, frame=frame: encode(schema, frame)})
    report(f"300k rows of 5 text columns in {library}, ms", best["encode"] * 1000)
row = numbers.head(1).to_numpy(order="c")
schema, _ = learn_schema(Source(row))
seconds = min(timeit.repeat(lambda: encode(schema, row), number=10_000, repeat=5)) / 10_000
report("one row of 20 floats, microseconds", seconds * 1e6)
