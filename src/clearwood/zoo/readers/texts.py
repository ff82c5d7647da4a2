"""Running text from files, and labelled sequences from tables."""

import unicodedata
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._text import counted, quoted
from clearwood.errors import DataError, DataWarning, ParameterError
from clearwood.table.spelling import tidy
from clearwood.zoo.readers.files import READ_ERRORS, File, as_path, files_in

MAX_TEXT_BYTES = 2**28
TABLE_OPTIONS = (
    *("encoding", "sheet", "separator", "decimal"),
    *("date_format", "missing", "types", "exact"),
)


def is_table(source: str) -> bool:
    """By the name alone."""
    suffixes = (".csv", ".tsv", ".xlsx", ".xls", ".parquet")
    return source.lower().removesuffix(".gz").endswith(suffixes)


def read_texts(sources: list[Any], encoding: str = "utf-8") -> tuple[dict[str, str], list[str]]:
    """Each text under its file's name, and what was skipped. Folders and zips give .txt files."""
    texts, skipped, room = {}, [], MAX_TEXT_BYTES
    for source in sources:
        is_collection = as_path(source).is_dir() or str(source).lower().endswith(".zip")
        with files_in([source]) as files:
            for file in files:
                if is_collection and file.path.suffix.lower() not in (".txt", ".md"):
                    skipped.append(f"{file.name}: not a .txt or .md file")
                    continue
                content = _content(file, room)
                texts[file.name], room = _decoded(content, file.name, encoding), room - len(content)
    if sources and not any(texts.values()):
        raise DataError(f"There is no text in {quoted(sources)}.")
    return texts, skipped


def _content(file: File, room: int) -> bytes:
    try:
        with file.open() as stream:
            content = stream.read(room + 1)
    except READ_ERRORS as error:
        raise DataError(f"{file.name} cannot be read ({error}).") from None
    if len(content) > room:
        raise DataError(f"The text is over the limit of {MAX_TEXT_BYTES >> 20} MiB. Give a part.")
    return content


def _decoded(content: bytes, name: str, encoding: str) -> str:
    """With one kind of line end, and each accent joined to its letter."""
    advice = "Try --encoding with the file's encoding, such as gbk, cp1252 or utf-16."
    try:
        text = content.decode(encoding)
    except LookupError:
        raise ParameterError(f"{encoding!r} is no text encoding. Try gbk or cp1252.") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise DataError(f"{name}: Line {line} is not {encoding} text. {advice}") from None
    if "\0" in text:
        raise DataError(f"{name} holds zero bytes, so it is not {encoding} text. {advice}")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


def encode(text: str, alphabet: str) -> NDArray[np.int32]:
    """Each character's place in a sorted alphabet, or -1 if it has none."""
    known = code_points(alphabet)
    places = np.full(int(known[-1]) + 2, -1, np.int32)
    places[known] = np.arange(len(known))
    return places.take(code_points(text), mode="clip")


def read_sequences(
    source: Any, column: str | None, target: str | None, **reading: Any
) -> tuple[list[str], list[str], str, str]:
    """A table's sequences and their labels, and the names of the two columns."""
    from clearwood.table import read_table

    table = read_table(as_path(source), **reading)
    column, target = _two_columns(table, column, target)
    _pass_on_notes(table, target)
    labels = [None if label is None else _label(label) for label in table.frame[target]]
    rows = [(text, label) for text, label in zip(cells(table, column), labels, strict=True)]
    complete = [(text, label) for text, label in rows if text and label is not None]
    if gaps := [row for row, (text, label) in enumerate(rows) if not text or label is None]:
        warnings.warn(
            f"Left out {counted(len(gaps), 'row')} without {column!r} or {target!r}: "
            f"{table.place(np.array(gaps))}.",
            DataWarning,
            stacklevel=2,
        )
    return [text for text, _ in complete], [label for _, label in complete], column, target


def read_column(source: Any, column: str, **reading: Any) -> list[str]:
    """The sequences in a table's column of this name, or in the lines of a text file."""
    from clearwood.table import read_table

    if not (is_table(str(source)) or reading.keys() - {"encoding"}):
        texts, _ = read_texts([source], **reading)
        return [tidy(line) for text in texts.values() for line in text.split("\n") if tidy(line)]
    table = read_table(as_path(source), **reading)
    _pass_on_notes(table, None)
    return cells(table, table.find(column))


def cells(table: Any, column: str) -> list[str]:
    """A column as it was typed: the surname Null is not missing, and 0110 is not 110."""
    typed = table.as_typed.to_series(table.names.index(column))
    return ["" if cell is None else tidy(str(cell)) for cell in typed]


def _two_columns(table: Any, column: str | None, target: str | None) -> tuple[str, str]:
    """Of two columns, the sequences are in the one whose values vary more."""
    given = [table.find(name) for name in (column, target) if name is not None]
    if len(set(given)) < len(given):
        raise ParameterError(f"column and target both name {given[0]!r}.")
    names = [name for name in table.names if name in given or table.frame[name].count()]
    if len(names) > 2:  # A column of row numbers is neither.
        names = [name for name in names if name in given or not _numbers_rows(table.frame[name])]
    free = [name for name in names if name not in given]
    if len(given) < 2 and len(names) < 2:
        raise DataError(
            f"A column of sequences and one of labels are needed, but only {quoted(names)} can be "
            "either: any others are empty or number the rows."
        )
    if len(given) < 2 and len(names) > 2:
        raise DataError(
            f"A column of sequences and one of labels are needed, and the table has "
            f"{quoted(table.names, 10)}. Name the two: --set column=NAME --set target=NAME."
        )
    if not given:
        free.sort(key=lambda name: -len(set(cells(table, name))))
    ordered = [*free, *given] if column is None else [*given, *free]
    return ordered[0], ordered[1]


def _numbers_rows(values: Any) -> bool:
    return bool(values.dtype.is_integer() and values.is_unique().all())


def _label(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _pass_on_notes(table: Any, column: str | None) -> None:
    for note in table.notes:
        if note.column in (None, column):
            warnings.warn(note.message, DataWarning, stacklevel=3)
