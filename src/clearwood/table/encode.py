"""From an array, a list of rows or a frame to the matrix that `schema` describes."""

from collections import Counter
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._checks import suggest
from clearwood.errors import DataError, ParameterError
from clearwood.table.cells import Cells, cells_of
from clearwood.table.schema import UNSEEN, Column, Schema


class Source:
    """A table in any container, with one way to get at its columns."""

    def __init__(self, X: Any) -> None:
        self.names: list[str] | None = None
        self.array: NDArray[Any] | None = None
        if hasattr(X, "iloc") and X.ndim == 2:  # pandas, whose names need not be text or unique
            self.names, self.shape = [str(name) for name in X.columns], X.shape
            self._column = lambda index: X.iloc[:, index]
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

    def cells(self, index: int, name: str) -> Cells:
        return cells_of(self._column(index), f"column {name!r}")


def learn_schema(
    source: Source, categorical_features: Any = None, rows: NDArray[np.intp] | None = None
) -> tuple[Schema, NDArray[np.float64]]:
    """Decide each column's kind and categories from the given rows, and encode those rows."""
    for count, unit in zip(source.shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise DataError(
                f"The table is empty: 0 {unit}(s) (shape={source.shape}) while a minimum of 1 "
                "is required."
            )
    names = source.names or [f"x{index}" for index in range(source.shape[1])]
    marked = _marked_columns(categorical_features, names)
    if source.array is not None and source.is_numeric and not marked:
        matrix = _finite(source.array if rows is None else source.array[rows], names, rows)
        gaps = np.isnan(matrix)
        has_missing = gaps.any(axis=0) if gaps.any() else np.zeros(len(names), bool)
        numbers = [
            Column(name, "number", (), bool(gap))
            for name, gap in zip(names, has_missing, strict=True)
        ]
        return Schema(tuple(numbers), named=False), matrix

    columns = []
    matrix = np.empty((source.shape[0] if rows is None else len(rows), len(names)))
    for index, name in enumerate(names):
        cells = source.cells(index, name)
        cells = cells if rows is None else cells.take(rows)
        if index in marked:
            if cells.kind == "date":
                raise ParameterError(f"Column {name!r} holds dates. As categories, pass text.")
            cells = cells.coded()
        missing = cells.missing
        present = np.flatnonzero(np.bincount(cells.values[~missing])) if cells.is_coded else ()
        categories = tuple(sorted(cells.levels[code] for code in present))
        columns.append(Column(name, cells.kind, categories, bool(missing.any())))
        matrix[:, index] = _encode_column(columns[-1], cells)
    return Schema(tuple(columns), named=source.names is not None), _finite(matrix, names, rows)


def encode(schema: Schema, X: Any, owner: str = "the model") -> NDArray[np.float64]:
    """Encode new rows as the training rows were. Named columns are matched by name."""
    source = Source(X)
    names = schema.names
    if schema.named and source.names is not None:
        position = {name: index for index, name in enumerate(source.names)}
        if absent := [name for name in names if name not in position]:
            others = [name for name in position if name not in names]
            raise DataError(
                f"The table lacks {len(absent)} column(s) that {owner} was fitted on: "
                f"{', '.join(map(repr, absent[:10]))}. "
                f"{suggest(absent[0], others) if others else 'Add them.'}"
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
    matrix = np.empty((source.shape[0], len(names)))
    for place, (column, index) in enumerate(zip(schema.columns, indices, strict=True)):
        matrix[:, place] = _encode_column(column, source.cells(index, column.name))
    return _finite(matrix, names)


def _encode_column(column: Column, cells: Cells) -> NDArray[Any]:
    missing = cells.missing
    if missing.all():
        return np.full(len(missing), np.nan)
    if column.is_categorical and cells.kind != "date":
        cells = cells.coded()
        # 1 and "1" are different values, so a change of type would make every category unseen.
        if {isinstance(value, str) for value in column.categories[:1]} <= {
            isinstance(cells.levels[0], str)
        }:
            position = {category: code for code, category in enumerate(column.categories)}
            codes = [position.get(level, UNSEEN) for level in cells.levels]
            return np.array([*codes, np.nan])[cells.values]
    elif cells.kind == column.kind:
        return cells.values
    elif (cells.kind, column.kind) == ("boolean", "number"):
        return np.array([*cells.levels, np.nan], dtype=float)[cells.values]
    row = int(np.argmin(missing))
    value = cells.levels[cells.values[row]] if cells.is_coded else cells.values[row].item()
    held = f"values like {column.categories[0]!r}" if column.categories else f"{column.kind}s"
    raise DataError(
        f"Column {column.name!r} held {held} in training, but row {row} (counting from 0) holds "
        f"{'a date' if cells.kind == 'date' else repr(value)}. Convert the column to the same type."
    )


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


def _marked_columns(marks: Any, names: list[str]) -> set[int]:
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
