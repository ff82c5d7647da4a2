"""From an array, a list of rows or a frame to the matrix that `schema` describes."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import suggest
from clearwood._text import contrasted
from clearwood.errors import DataError, DataWarning, ParameterError
from clearwood.table.cells import Cells, MixedTypesError, cells_of
from clearwood.table.forks import require_polars
from clearwood.table.schema import UNSEEN, Column, Reading, Schema
from clearwood.table.spelling import ROW_INDEX, fold, match_names


class Source:
    """A table in any container, with one way to get at its columns."""

    def __init__(self, X: Any) -> None:
        self.names: list[str] | None = None
        self.array: NDArray[Any] | None = None
        self.readings: dict[str, Reading] = {}
        self.target: Column | None = None
        self.table = X if _is_table(X) else None
        if _is_table(X):
            self.readings, self.target = X.readings, X.target_column
            names = X.names
            self.names, self.shape = names, X.shape
            self._column = lambda index: X.target(names[index])
        elif hasattr(X, "iloc") and X.ndim == 2:  # pandas, whose names need not be text or unique
            self.names, self.shape = [str(name) for name in X.columns], X.shape
            self._column = lambda index: X.iloc[:, index]
        elif hasattr(X, "to_series") and hasattr(X, "get_columns"):  # polars
            self.names, self.shape, self._column = X.columns, X.shape, X.to_series
        elif (frame := _as_frame(X)) is not None:
            self.names, self.shape = frame.columns, frame.shape
            self._column = lambda index: frame[:, index].to_native()
        else:
            self.array = array = _as_array(X)
            self.shape = array.shape
            self._column = lambda index: array[:, index]
        if self.names is not None and len(set(self.names)) < len(self.names):
            repeated = Counter(self.names).most_common(1)[0][0]
            raise DataError(f"X has two columns named {repeated!r}. Rename or drop one.")

    @property
    def is_numeric(self) -> bool:
        return self.array is not None and self.array.dtype.kind in "iuf"

    def numbers(self, indices: list[int]) -> tuple[NDArray[np.float64], list[bool]]:
        """A matrix for these columns, and which of them it has already: a table's numbers.

        A table can have thousands of those, which are not worth a step each.
        """
        if self.table is None or self.names is None:
            return np.empty((len(indices), self.shape[0])).T, [False] * len(indices)
        are_numbers = [self.readings[self.names[index]].kind == "number" for index in indices]
        return self.table.numbers(indices), are_numbers

    def cells(self, index: int, name: str) -> Cells:
        return cells_of(self._column(index), f"column {name!r}")

    def strings(self, index: int, name: str) -> Any:
        """A column as a polars series, with null where it is empty. None if it holds no strings."""
        if self.is_numeric:
            return None
        import polars as pl

        column = self._column(index)
        if isinstance(column, pl.Series) and column.dtype == pl.String:
            require_polars()
            return column.alias("").scatter((column == "").arg_true(), None)
        cells = self.cells(index, name)
        if not cells.missing.all() and not (cells.levels and isinstance(cells.levels[0], str)):
            return None
        require_polars()
        codes = np.where(cells.missing, -1, cells.values).astype(np.intp)
        levels = [level if isinstance(level, str) else None for level in cells.levels]
        return pl.Series([*levels, None], dtype=pl.String).gather(codes)


def learn_schema(
    source: Source,
    categorical_features: Any = None,
    rows: NDArray[np.intp] | None = None,
    texts: Mapping[int, Any] | None = None,
) -> tuple[Schema, NDArray[np.float64]]:
    """Decide each column's kind and categories from the given rows, and encode those rows.

    texts: the `Source.strings` of each column that is free text, by position.
    """
    for count, unit in zip(source.shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise DataError(
                f"The table is empty: 0 {unit}(s) (shape={source.shape}) while a minimum of 1 "
                "is required."
            )
    names = source.names or [f"x{index}" for index in range(source.shape[1])]
    marked = marked_columns(categorical_features, names)
    if source.array is not None and source.is_numeric and not marked:
        given = source.array if rows is None else source.array[rows]
        matrix = np.ascontiguousarray(given, dtype=np.float64)
        counts = np.zeros(len(names), np.intp)
        if not np.isfinite(matrix).all():  # Most tables need only this one pass.
            counts = np.isnan(_finite(matrix, names, rows)).sum(axis=0)
        return _schema_of_numbers((counts > 0).tobytes(), (counts == len(matrix)).tobytes()), matrix

    columns = []
    matrix, are_numbers = source.numbers(list(range(len(names))))
    matrix = matrix if rows is None else matrix[rows]
    n_gaps = np.isnan(matrix).sum(axis=0).tolist() if any(are_numbers) else []
    for index, name in enumerate(names):
        if ROW_INDEX.fullmatch(name):
            message = f"Column {name!r} only numbers a frame's rows. Drop it, or it is learnt from."
            warnings.warn(message, DataWarning, stacklevel=2)
        reading = source.readings.get(name)
        if are_numbers[index] and index not in marked and index not in (texts or ()):
            count = n_gaps[index]
            columns.append(Column(name, "number", (), count > 0, reading, count == len(matrix)))
            continue
        if texts and index in texts:
            strings = texts[index] if rows is None else texts[index].gather(rows)
            matrix[:, index] = _lengths(strings)
            columns.append(Column(name, "text", (), strings.has_nulls(), reading))
            continue
        cells = source.cells(index, name)
        cells = cells if rows is None else cells.take(rows)
        if index in marked or (reading and reading.kind == "category"):
            if cells.kind == "date":
                raise ParameterError(f"Column {name!r} holds dates. As categories, pass text.")
            cells = cells.coded()
        missing = cells.missing
        if missing.all():  # Not a column of no categories, which every model would have to expect.
            cells = Cells("number", np.full(len(missing), np.nan))
        present = np.flatnonzero(np.bincount(cells.values[~missing])) if cells.is_coded else ()
        categories = tuple(sorted(cells.levels[code] for code in present))
        if reading is None:
            warn_of_similar(name, categories)
        has_missing, is_empty = bool(missing.any()), bool(missing.all())
        zone = reading.zone if reading and cells.kind == "date" else cells.zone
        columns.append(
            Column(name, cells.kind, categories, has_missing, reading, is_empty, zone=zone)
        )
        if source.table is not None and cells.kind == "category":
            columns[-1] = columns[-1].with_spellings(source.table.texts(name))
        matrix[:, index] = _encode_column(columns[-1], cells)
    schema = Schema(tuple(columns), source.names is not None, source.target)
    return schema, _finite(matrix, names, rows)


@lru_cache(maxsize=1)  # The folds of a wide array share one.
def _schema_of_numbers(has_missing: bytes, is_empty: bytes) -> Schema:
    columns = (
        Column(f"x{index}", "number", has_missing=bool(gaps), is_empty=bool(empty))
        for index, (gaps, empty) in enumerate(zip(has_missing, is_empty, strict=True))
    )
    return Schema(tuple(columns), named=False)


def encode(schema: Schema, X: Any, owner: str = "the model") -> NDArray[np.float64]:
    """Encode new rows as the training rows were. Named columns are matched by name."""
    if (
        type(X) is np.ndarray
        and X.dtype.kind == "f"
        and X.shape[1:] == (len(schema.columns),)
        and schema.all_numbers
    ):
        matrix = np.ascontiguousarray(X, dtype=np.float64)
        if not np.count_nonzero(np.isinf(matrix)):
            return matrix
    names = schema.names
    source = Source(_read_again(X, schema) if _is_table(X) else X)
    if schema.named and source.names not in (None, names):
        position = {name: index for index, name in enumerate(source.names or ())}
        if not all(name in position for name in names):
            position |= {n: position[found] for n, found in match_names(names, position).items()}
        if absent := [name for name in names if name not in position]:
            if set(absent) <= set(getattr(getattr(X, "index", None), "names", ())):
                return encode(schema, X.reset_index(absent), owner)  # A file has it as a column.
            others = [name for name in position if name not in names]
            hint = suggest(absent[0], others)
            raise DataError(
                f"The table lacks {len(absent)} column(s) that {owner} was fitted on: "
                f"{', '.join(map(repr, absent[:10]))}. "
                f"{hint if hint.endswith('?') else 'Add them, with empty cells if need be.'}"
            )
        indices = [position[name] for name in names]
    elif source.shape[1] != len(names):
        raise DataError(
            f"X has {source.shape[1]} features, but {owner} is expecting {len(names)} features "
            "as input. Pass the columns that it was fitted on."
        )
    elif source.array is not None and source.is_numeric and schema.all_numbers:
        return _finite(source.array, names)
    else:
        indices = list(range(len(names)))
    (matrix, are_numbers), texts = source.numbers(indices), {}
    for place, (column, index) in enumerate(zip(schema.columns, indices, strict=True)):
        if are_numbers[place] and column.kind == "number":
            continue
        if column.kind != "text":
            matrix[:, place] = _encode_column(column, _cells_for(column, source, index))
        elif (strings := source.strings(index, column.name)) is not None:
            matrix[:, place], texts[place] = _lengths(strings), strings
        else:
            raise DataError(
                f"Column {column.name!r} held text in training, but holds none here. Convert the "
                "column to strings."
            )
    inputs = _finite(matrix, names)
    derived = [
        each.compute(texts.get(each.source, np.ascontiguousarray(matrix[:, each.source])))
        for each in schema.derived
    ]
    return np.ascontiguousarray(np.hstack([inputs, *derived])) if derived else inputs


def _lengths(strings: Any) -> NDArray[np.float64]:
    return strings.str.len_chars().to_numpy().astype(np.float64)


def _cells_for(column: Column, source: Source, index: int) -> Cells:
    """A new column. One that another program has read otherwise is read as in training."""
    try:
        cells = source.cells(index, column.name)
    except MixedTypesError as error:
        if column.reading is None:
            raise
        cells = error.as_text
    if source.table is not None or column.is_empty or not _is_read_otherwise(column, cells):
        return cells
    from clearwood.table.frames import read_cells

    typed = read_cells(cells, column)
    _warn_of_doubts(typed.notes)
    return cells_of(typed.values, f"column {column.name!r}")


def _is_read_otherwise(column: Column, cells: Cells) -> bool:
    is_text, was_text = (
        any(isinstance(value, str) for value in values[:1])
        for values in (cells.levels, column.categories)
    )
    if column.zone not in ("", "UTC") and not cells.zone and cells.kind == "date":
        return True
    if column.reading is None:
        # 1 is not "1". But no number can be written 007, and text is how a CSV file has dates.
        if was_text and not is_text:
            return any(re.fullmatch(r"0\d+", str(category)) for category in column.categories)
        return is_text and column.kind == "date"
    # A number such as -999 may have stood for a gap.
    has_markers = not is_text and any(marker[-1:].isdigit() for marker in column.reading.missing)
    return is_text != was_text or has_markers or cells.is_duration


def _encode_column(column: Column, cells: Cells) -> NDArray[Any]:
    missing = cells.missing
    if missing.all() or (column.is_empty and cells.kind != column.kind):
        return np.full(len(missing), np.nan)
    if column.is_categorical and cells.kind != "date":
        cells = cells.coded()
        # 1 and "1" are different values, so a change of type would make every category unseen.
        if {isinstance(value, str) for value in column.categories[:1]} <= {
            isinstance(cells.levels[0], str)
        }:
            known = column.codes
            codes = [known[v] if v in known else _loose_code(column, v) for v in cells.levels]
            return np.array([*codes, np.nan])[cells.values]
    elif cells.kind == column.kind:
        return cells.values
    elif cells.is_coded and column.kind == "number" and not isinstance(cells.levels[0], str):
        return np.array([*cells.levels, np.nan], dtype=float)[cells.values]
    row = int(np.argmin(missing))
    value = cells.levels[cells.values[row]] if cells.is_coded else cells.values[row].item()
    held = f"values like {column.categories[0]!r}" if column.categories else f"{column.kind}s"
    raise DataError(
        f"Column {column.name!r} held {held} in training, but row {row} (counting from 0) holds "
        f"{'a date' if cells.kind == 'date' else repr(value)}. Convert the column to the same type."
    )


def _loose_code(column: Column, level: Any) -> float:
    """The code of a value that is no category as it stands, but may be one in another spelling."""
    if not isinstance(level, str):
        return UNSEEN
    if (category := column.spelling_of(level)) is None:
        return np.nan if column.is_gap(level) else UNSEEN
    if column.reading is None:  # Otherwise the training rows were read by this very rule.
        message = f"Column {column.name!r}: read {' as '.join(contrasted(level, category))}."
        warnings.warn(message, DataWarning, stacklevel=2)
    return column.codes[category]


def warn_of_similar(name: str, categories: tuple[Any, ...]) -> None:
    if not categories or not isinstance(categories[0], str):
        return
    first: dict[str, str] = {}
    for category in categories:
        if (other := first.setdefault(fold(category), category)) != category:
            warnings.warn(
                f"Column {name!r} has both {' and '.join(contrasted(other, category))}, which "
                "count as different categories. If they are one, make them equal or use "
                "read_table.",
                DataWarning,
                stacklevel=2,
            )
            return


def _read_again(table: Any, schema: Schema) -> Any:
    """A table by the model's decisions. The caller never sees it, so its doubts become warnings."""
    again = table.read_as(schema)
    if again is not table:
        _warn_of_doubts(note for note in again.notes if note not in table.notes)
    return again


def _warn_of_doubts(notes: Iterable[Any]) -> None:
    for note in notes:
        if note.kind in ("assumed_decimal", "unreadable_cells", "two_digit_years", "lost_zone"):
            warnings.warn(note.message, DataWarning, stacklevel=2)


def _is_table(X: Any) -> bool:
    return hasattr(type(X), "read_as")  # Not isinstance, which would import polars.


def _finite(
    array: NDArray[Any], names: list[str], rows: NDArray[np.intp] | None = None
) -> NDArray[np.float64]:
    matrix = np.ascontiguousarray(array, dtype=np.float64)
    infinite = np.isinf(matrix)
    if np.count_nonzero(infinite):
        row, index = np.argwhere(infinite)[0]
        raise DataError(
            f"Column {names[index]!r} holds infinity in row {row if rows is None else rows[row]} "
            "(counting from 0). Replace it with a number, or with NaN if the value is missing."
        )
    return matrix


def _as_frame(X: Any) -> Any:
    if isinstance(X, np.ndarray | list | tuple):
        return None
    import narwhals

    frame = narwhals.from_native(X, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise DataError("X is a lazy frame. Collect or compute it first.")
    return frame if isinstance(frame, narwhals.DataFrame) else None


def _as_array(X: Any) -> NDArray[Any]:
    if hasattr(X, "toarray"):
        raise DataError(
            "X is a sparse matrix, and sparse input is not supported. Pass X.toarray()."
        )
    if isinstance(X, str | os.PathLike):
        raise DataError("X is a file's name. Pass read_table(name), less its target column.")
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(X.mask, np.nan if X.dtype.kind in "iuf" else np.array(None), X.data)
    # As objects, or NumPy would turn the numbers in a row that has text into text.
    array = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if array.ndim == 2:
        return array
    if array.size == 0:
        return array.reshape(0, 0)
    if array.ndim == 1 and isinstance(array[0], list | tuple | np.ndarray):
        raise DataError("The rows of X have unequal lengths. Give each row every column.")
    raise DataError(
        f"X must be a table of rows and columns, but it is a {type(X).__name__} of shape "
        f"{array.shape}. Reshape your data: X.reshape(-1, 1) is one column, [row] is one row."
    )


def marked_columns(marks: Any, names: list[str]) -> set[int]:
    """The positions that `categorical_features` gives as names, positions or a mask."""
    if marks is None or (isinstance(marks, str) and marks == "from_dtype"):
        return set()
    if isinstance(marks, str) or not np.iterable(marks):
        raise ParameterError(f"categorical_features must be a list of columns, not {marks!r}.")
    marks = list(marks)
    if marks and all(isinstance(mark, bool | np.bool_) for mark in marks):
        if len(marks) != len(names):
            raise ParameterError(
                f"categorical_features is a mask of {len(marks)}, but X has {len(names)} columns."
            )
        return set(np.flatnonzero(marks).tolist())
    return {column_position(mark, names, "categorical_features") for mark in marks}


def column_position(column: object, names: list[str], setting: str) -> int:
    """The position of a column that a setting gives by name or by position."""
    if isinstance(column, Integral) and 0 <= int(column) < len(names):
        return int(column)
    if isinstance(column, str) and column in names:
        return names.index(column)
    raise ParameterError(
        f"{setting} names {column!r}, which is no column. {suggest(column, names)}"
    )
