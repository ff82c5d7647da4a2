"""Titanic, penguins and watermelon, saved in each form as CSV and xlsx, give the same matrix."""

import csv
import re
import unicodedata

import numpy as np
import pytest
import xlsxwriter

from clearwood import read_table
from clearwood.table.encode import Source, encode, learn_schema
from clearwood.table.spelling import fold

NUMBER = re.compile(r"-?\d+(\.\d+)?")


def numeric_columns(rows):
    columns = enumerate(zip(*rows[1:], strict=True))
    return {i for i, cells in columns if all(NUMBER.fullmatch(c) for c in cells if c)}


def numbers_as(change):
    def form(rows):
        numeric = numeric_columns(rows)
        body = [[change(c) if c and i in numeric else c for i, c in enumerate(r)] for r in rows[1:]]
        return [rows[0], *body]

    return form


def some_words_as(change):
    def form(rows):
        columns = [list(cells) for cells in zip(*rows, strict=True)]
        for cells in columns:
            if len(set(cells)) < 6:
                cells[1::7] = map(change, cells[1::7])
        return list(map(list, zip(*columns, strict=True)))

    return form


def grouped(marks):
    def change(cell):
        whole, point, rest = cell.partition(".")
        return f"{int(whole):,}{point}{rest}".translate(str.maketrans(",.", marks))

    return numbers_as(change)


def gaps_as(marker):
    return lambda rows: [[cell or marker for cell in row] for row in rows]


def with_totals(rows):
    totals = [
        f"{sum(float(row[i] or 0) for row in rows[1:]):.10g}" if i in numeric_columns(rows) else ""
        for i in range(1, len(rows[0]))
    ]
    return [*rows, ["Total", *totals]]


FORMS = {
    "clean": lambda rows: rows,
    "title": lambda rows: [["Survey, 2024"], ["Made by", "the lab"], [], *rows],
    "empty rows": lambda rows: [[], rows[0], [], *rows[1:5], [""] * 3, *rows[5:], []],
    "empty columns": lambda rows: [["", *row[:2], "", *row[2:], ""] for row in rows],
    "totals": with_totals,
    "spaces": lambda rows: [[f" {cell}\xa0" for cell in row] for row in rows],
    "capital names": lambda rows: [[name.upper() for name in rows[0]], *rows[1:]],
    "capital values": some_words_as(str.upper),
    "full-width values": some_words_as(
        lambda cell: "".join(chr(ord(c) + 0xFEE0) if c.isascii() else c for c in cell)
    ),
    "decomposed": some_words_as(lambda cell: unicodedata.normalize("NFD", cell)),
    **{f"gaps as {m.replace('/', '')}": gaps_as(m) for m in ("NA", "n/a", "?", "NULL", "-", "NaN")},
    "decimal commas": numbers_as(lambda cell: cell.replace(".", ",")),
    "thousands commas": grouped(",."),
    "thousands points": grouped(".,"),
    "thousands spaces": grouped("\xa0,"),
    "currency": numbers_as(lambda cell: f"${cell}"),
    "percent": numbers_as(lambda cell: f"{float(cell) * 100:.10g}%"),
}
FORMS["everything"] = lambda rows: FORMS["title"](
    FORMS["empty columns"](FORMS["spaces"](gaps_as("N/A")(grouped(".,")(rows))))
)
DIALECTS = [
    (",", "\n", "utf-8"),
    (";", "\r\n", "utf-8-sig"),
    ("\t", "\r", "utf-8"),
    ("|", "\n", "utf-8"),
]


def saved(rows, folder, dialects):
    for index, (separator, line_end, encoding) in enumerate(dialects):
        with (folder / f"{index}.csv").open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=separator, lineterminator=line_end).writerows(rows)
        yield folder / f"{index}.csv"
    with xlsxwriter.Workbook(folder / "book.xlsx") as book:
        sheet = book.add_worksheet()
        has_commas = any(re.fullmatch(r"\s*[\d.]+,\d+\s*", cell) for row in rows for cell in row)
        for index, row in enumerate(rows):
            cells = (float(c) if NUMBER.fullmatch(c) and not has_commas else c for c in row)
            sheet.write_row(index, 0, cells)
    yield folder / "book.xlsx"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["titanic", "penguins", "watermelon_3.0"])
def test_each_form_gives_the_clean_matrix_and_schema(tables, tmp_path, name, form):
    clean, matrix = learn_schema(Source(read_table(tables / f"{name}.csv")))
    with (tables / f"{name}.csv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file))

    dialects = DIALECTS if form in ("clean", "everything") else DIALECTS[:2]
    for path in saved(FORMS[form](rows), tmp_path, dialects):
        table = read_table(path)
        schema, found = learn_schema(Source(table))
        np.testing.assert_array_equal(found, matrix, err_msg=path.name)
        assert [(fold(c.name), c.kind, c.categories) for c in schema.columns] == [
            (fold(c.name), c.kind, c.categories) for c in clean.columns
        ]
    np.testing.assert_array_equal(encode(schema, read_table(path, schema=schema)), matrix)
