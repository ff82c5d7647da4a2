"""Users' words in messages and plain tables: kept on their line, short, and aligned."""

import re
import shlex
import sys
import unicodedata
from collections.abc import Iterable, Sequence

NO_FORMULAS = "tex2jax_ignore mathjax_ignore"  # Or MathJax would typeset "$5 to $9" in HTML.


def printable(text: object) -> str:
    """Text with its line breaks and terminal escapes spelled out, so that it stays on its line."""
    return "".join(
        repr(character)[1:-1]
        if unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        else character
        for character in str(text)
    )


def one_line(text: object, most: int = 200) -> str:
    """Printable, and without the middle if it is long: a condition's end holds the value."""
    text = str(text)
    text = text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"
    return text if text.isprintable() else printable(text)


def shorten(value: object) -> str:
    """One value for a message."""
    return repr(f"{value[:57]}..." if isinstance(value, str) and len(value) > 60 else value)


def quoted(values: Iterable[object], most: int = 5) -> str:
    """A few values for a message."""
    values = list(values)
    shown = ", ".join(shorten(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def option(name: str, value: str) -> str:
    """An option as it would be typed in a shell."""
    is_plain = re.fullmatch(r"[\w=.-]+", value)
    return f"--{name} {value if is_plain else shell_word(value[:200])}"


def shell_word(text: str) -> str:
    """Quoted for this system's shell. That of Windows knows only double quotes."""
    if sys.platform != "win32":
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w=.:\\/-]+", text) else '"' + text.replace('"', '""') + '"'


def counted(count: int, noun: str) -> str:
    """As in "1 row", "1,200 rows" and "3 categories"."""
    plural = re.sub(r"(?<![aeiou])y$", "ie", noun) + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def display_width(text: str) -> int:
    """The columns that text takes in a terminal: two for a Chinese sign, none for an accent."""
    return sum(
        0
        if unicodedata.combining(character)
        else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
    )


def pad(text: str, width: int) -> str:
    return text + " " * (width - display_width(text))


def tabulate(rows: Iterable[Sequence[str]]) -> str:
    """A table whose first column is words, and whose others are figures."""
    rows = [[printable(cell) for cell in row] for row in rows]
    first, *others = (max(map(display_width, column)) for column in zip(*rows, strict=True))
    lines = []
    for words, *figures in rows:
        padded = (
            " " * (width - display_width(figure)) + figure
            for figure, width in zip(figures, others, strict=True)
        )
        lines.append("  ".join([pad(words, first), *padded]).rstrip())
    return "\n".join(lines)
