"""Spoilt files give a result or one of our own errors, and never a crash.

Each round has its own seed. For a long run, name the seeds: `FUZZ=1000:9000 pytest THIS_FILE`.
"""

import copy
import gzip
import io
import os
import random
import traceback
import zipfile
from contextlib import suppress
from functools import partial, reduce
from itertools import zip_longest
from operator import getitem

import numpy as np
import polars as pl
import pytest
from format_1.make import HERE, ROWS, TABLE_MODELS, ZOO_MODELS, answers

import clearwood
from clearwood import _archive, explain, export, zoo
from clearwood.errors import ClearwoodError, ExportError, ModelFileError
from clearwood.table.schema import Column
from clearwood.workflow.summary import describe_model

SEEDS = range(*map(int, os.environ.get("FUZZ", "0:100").split(":")))


def survives(one_round):
    """Run the rounds, and print the first seed for each line that crashed."""
    crashes = set()
    for seed in SEEDS:
        try:
            one_round(random.Random(seed))
        except ClearwoodError:
            pass
        except (Exception, pl.exceptions.PanicException) as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [
                frame for frame in frames if "clearwood" in frame.filename or frame is frames[1]
            ][-1]
            if (line := f"{last.filename}:{last.lineno}") not in crashes:
                print(f"Seed {seed} crashed at {line}: {error!r:.200}", flush=True)
                crashes.add(line)
    assert not crashes


def spoilt_bytes(data, choose):
    place, length = choose.randrange(len(data) + 1), choose.choice([0, 1, 1, 9, len(data)])
    return (
        data[:place]
        + choose.randbytes(choose.choice([0, 1, min(length, 9)]))
        + data[place + length :]
    )


# Model files

VALUES = [None, True, -1, 0, 1, 7, 10**9, 10**30, 0.5, np.nan, np.inf, "", "x", "%", "(", "*"]
VALUES += ["\ud800", "date", "number", "category", "boolean", [], [[]], [1, "a"], {}, {"dict": 1}]


def spoilt_array(array, choose):
    if array.size and choose.random() < 0.7:
        wild = [np.nan, np.inf, -1.0, 0.0, 1e30] if array.dtype.kind == "f" else [-1, 0, 2, 2**31]
        where = choose.choice([choose.randrange(array.size), slice(None)])
        array.flat[where] = np.array(choose.choice(wild)).astype(array.dtype)
        return array
    flat = array.ravel()
    return choose.choice([flat, flat[:0], array.T, array[None], array != 0, array.tolist()])


def spoil_one_part(content, choose):
    """Walk down at random, and remove, repeat or replace what is found."""
    while True:
        key = choose.choice(list(content) if isinstance(content, dict) else range(len(content)))
        part = content[key]
        if not (isinstance(part, dict | list) and part and choose.random() < 0.9):
            break
        content = part
    if choose.random() < 0.1:
        del content[key]
    elif isinstance(content, list) and choose.random() < 0.2:
        content.append(part)
    elif isinstance(part, np.ndarray) and choose.random() < 0.9:
        content[key] = spoilt_array(part, choose)
    else:
        content[key] = copy.deepcopy(choose.choice(VALUES))


def spoilt_file(name, kind, path, choose, parts):
    """With a right checksum, so that what comes after the checksum is tested."""
    content = _archive.read(HERE / f"{name}.cw", kind)
    key = choose.choice(parts)
    spoil_one_part(content[key] if key else content, choose)
    _archive.write(path, kind, content)
    return path


def test_a_model_file_with_other_bytes_is_refused_or_gives_the_same_model(tmp_path):
    def one_round(choose):
        original, path = HERE / f"{choose.choice(list(TABLE_MODELS))}.cw", tmp_path / "model.cw"
        path.write_bytes(spoilt_bytes(original.read_bytes(), choose))
        try:
            model = clearwood.load(path)
        except ModelFileError:
            return
        assert answers(model) == answers(clearwood.load(original))

    survives(one_round)


@pytest.mark.filterwarnings("ignore")
def test_a_table_model_with_a_spoilt_part_is_refused_or_can_be_used(tmp_path):
    def one_round(choose):
        name, path = choose.choice(list(TABLE_MODELS)), tmp_path / "model.cw"
        model = clearwood.load(spoilt_file(name, "model", path, choose, [None, *["state"] * 4]))
        rows = clearwood.read_table(ROWS, schema=model.schema_)
        for use in describe_model, export.to_sql, export.to_text, repr, type(model)._repr_html_:
            with suppress(ClearwoodError):
                use(model)
        model.predict(rows)
        clearwood.save(model, path)
        explain.contributions(model, rows[:2])

    survives(one_round)


@pytest.mark.filterwarnings("ignore")
def test_a_zoo_model_with_a_spoilt_part_is_refused_or_can_be_used(tmp_path):
    def one_round(choose):
        name, parts = choose.choice(list(ZOO_MODELS)), [None, "settings", "layout", "layout"]
        path = spoilt_file(name, "zoo model", tmp_path / "model.cw", choose, parts)
        model = zoo.load(path)
        model.characters = 1  # A sample of a billion is slow, but nothing is wrong with it.
        model.apply(ZOO_MODELS[name][2])

    survives(one_round)


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("DecisionTreeRegressor", ("state", "schema", "columns", 3, "kind"), "category"),
        ("KMeans", ("state", "labels", 0), -1),
        ("CNN", ("layout", "classes", 0), "\ud800"),
        ("CNN", ("layout", "shape"), [8, 8]),
        ("CharRNN", ("layout", "opening"), "?"),
        ("CharRNN", ("settings", "layers"), 10**9),
        ("DQN", ("layout", "inputs"), 10**9),
        ("FCN", ("layout", "side"), 10**9),
    ],
)
def test_a_part_that_could_only_crash_is_refused_on_loading(name, place, value, tmp_path):
    kind, load = ("zoo model", zoo.load) if name in ZOO_MODELS else ("model", clearwood.load)
    content = _archive.read(HERE / f"{name}.cw", kind)
    reduce(getitem, place[:-1], content)[place[-1]] = value
    _archive.write(tmp_path / "model.cw", kind, content)
    with pytest.raises(ModelFileError, match="is damaged"):
        load(tmp_path / "model.cw")


def test_half_a_character_in_a_category_is_refused_by_sql():
    model = clearwood.DecisionTreeRegressor().fit([["a"], ["a"], ["\udce9"]], [0, 0, 1])
    with pytest.raises(ExportError, match="cannot spell"):
        export.to_sql(model)


def test_a_date_beyond_all_calendars_is_shown_as_its_number():
    assert Column("joined", "date").describe(1e30) == "1e+30"


# Tables

COLUMNS = [
    lambda n: str(n),
    lambda n: f"{n * 1.37:.3f}",
    lambda n: f"{n * 137.5:,.2f}".translate(str.maketrans(",.", ".,")),
    lambda n: f"${n * 1000:,}",
    lambda n: f"{n}%",
    lambda n: f"{n} kg",
    lambda n: f"{n:04}",
    lambda n: f"{n % 28 + 1}/{n % 12 + 1}/2024",
    lambda n: f"2024-01-{n % 28 + 1:02} {n % 24}:30",
    lambda n: f"{n % 28 + 1} Mar 2024",
    lambda n: str(n % 2 == 0),
    lambda n: ["north", "North ", "东区", "NA", "EU"][n % 5],
    lambda n: "",
]
CELLS = [
    "", " ", '"', '""', '"a\nb"', "\n", "\0", "\r", "\ufeff", "\u200b", ",", ";", "\t", "|", "*",
    "^a$", "0", "1", "-0", "1e999", "9" * 19, "9" * 400, "9" * 5000, "1,000", "1.000", "(3)", "²",
    "٣", "１２", "inf", "nan", "NA", "-", "?", "%", "$", "€5", "5 €", "true", "Total", "sum", "İ",
    "ß", "# note", "sep=;", "31/02/2024", "13/13/13", "01/02/2024", "9999-12-31 23:59-23",
    "2024-03", "0000-01-01", "2024-01-01T23:59:60Z", "2024年1月2日", "1:00 pm", "column_1",
    "value", "count",
]  # fmt: skip
FORMATS = ["%d/%m/%Y", "%Y%m%d", "%", "%Q", "%H:%M", "%s", "%Y %Z", "%+", "%j", "%#z", "%Y%f"]
OPTIONS = {
    "encoding": ["utf-16", "gbk", "utf-8-sig", "latin-1", "idna", "hex", "utf-7", "", "\0", 5],
    "separator": [",", ";", "space", "tab", "1", "\\", "\0", "é", "", 5],
    "decimal": [".", ",", 5],
    "date_format": FORMATS,
    "missing": ["", "0", "inf", "-999", "north", "1e999", ["", "1,5"], None],
    "types": [{"a": kind} for kind in ("number", "date", "boolean", "category")],
    "exact": ["a", ["a", "b"]],
    "sheet": [0, 1, "x", "²"],
}


def spoilt_rows(kinds, choose):
    rows = [list("abcde"[: len(kinds)])]
    rows += [
        [kind(choose.randrange(99)) for kind in kinds]
        for _ in range(choose.choice([0, 1, 2, 5, 30]))
    ]
    for _ in range(choose.choice([0, 1, 1, 2, 6])):
        row, cell = choose.choice(rows), choose.choice(CELLS)
        place, end = choose.randrange(len(row) + 1), choose.choice([0, 1, 1, 1, 9])
        match choose.randrange(6):
            case 0:
                rows.insert(choose.randrange(len(rows) + 1), choose.choice([[], [cell], row[:]]))
            case 1:
                row[place : place + 1] = ["".join(row[place : place + 1]) + cell]
            case 2:
                for each in rows[1:]:
                    each[place : place + 1] = [cell]
            case _:
                row[place : place + end] = [cell]
    return rows


def as_text(rows, choose):
    separator, quote = choose.choice(",;\t|"), choose.choice(["", '"'])
    lines = [separator.join(quote + cell + quote for cell in row) for row in rows]
    data = choose.choice(["\n", "\r\n"]).join(lines).encode()
    return gzip.compress(data, mtime=0) if choose.random() < 0.05 else data


def as_workbook(rows, choose):
    import xlsxwriter

    options = {"in_memory": True, "strings_to_numbers": True, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(whole := io.BytesIO(), options) as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    with zipfile.ZipFile(whole) as old, zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
        for name in old.namelist():
            data = old.read(name)
            spoilt = choose.random() < (0.3 if "sheet1" in name else 0.02)
            new.writestr(zipfile.ZipInfo(name), spoilt_bytes(data, choose) if spoilt else data)
    return packed.getvalue()


def as_parquet(rows, choose):
    kinds = [pl.String, pl.Float32, pl.Int8, pl.UInt64, pl.Decimal(20, 2), pl.Categorical, pl.Null]
    columns = {}
    for name, *cells in zip_longest(*rows, fillvalue=""):
        columns[name] = pl.Series(cells, dtype=pl.String).cast(choose.choice(kinds), strict=False)
    pl.DataFrame(columns).write_parquet(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.filterwarnings("ignore::clearwood.errors.ClearwoodWarning")
def test_a_spoilt_table_is_refused_or_can_be_learnt_from_and_predicted(tmp_path):
    def reader(kinds, choose):
        write = choose.choice([as_workbook, as_parquet, *[as_text] * 6])
        data = write(spoilt_rows(kinds, choose), choose)
        path, options = tmp_path / "table", {}
        path.write_bytes(spoilt_bytes(data, choose) if choose.random() < 0.15 else data)
        for name in choose.sample(list(OPTIONS), choose.choice([0, 0, 1, 2])):
            options[name] = choose.choice(OPTIONS[name])
        return partial(clearwood.read_table, path, **options)

    def one_round(choose):
        kinds = choose.choices(COLUMNS, k=choose.randint(1, 5))
        read = reader(kinds, choose)
        table = read()
        assert len(table.as_typed) == len(table.lines) == len(table) > 0
        assert repr(table)
        model = clearwood.DecisionTreeRegressor().fit(table, np.arange(len(table)))
        again = read(schema=model.schema_)
        if len(again) == len(table):  # The model's rules give the training file the same meaning.
            assert (model.predict(again) == model.predict(table)).all()
        model.predict(reader(kinds, choose)(schema=model.schema_))

    survives(one_round)
