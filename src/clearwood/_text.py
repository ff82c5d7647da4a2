"""Users' words in messages and plain tables: kept on their line, short, and aligned."""

import re
import shlex
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import zip_longest

NO_FORMULAS = "tex2jax_ignore mathjax_ignore"  # Or MathJax would typeset "$5 to $9" in HTML.
# Control characters, halves of surrogate pairs, Unicode's line breaks, and its marks that turn the
# direction of writing (the property Bidi_Control).
_CONTROLS = re.compile(
    r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"
)


def printable(text: object, keep: str = "") -> str:
    """Text with its control characters spelled out, but for those to `keep`.

    It stays on its line, and can neither steer a terminal nor turn the words around it about.
    """
    return _CONTROLS.sub(lambda c: c[0] if c[0] in keep else repr(c[0])[1:-1], str(text))


def one_line(text: object, most: int = 200) -> str:
    """Printable, and without the middle if it is long: a condition's end holds the value."""
    text = str(text)
    text = text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"
    return text if text.isprintable() else printable(text)


def shorten(value: object) -> str:
    """One value for a message."""
    return repr(f"{value[:57]}..." if isinstance(value, str) and len(value) > 60 else value)


def contrasted(one: str, other: str) -> tuple[str, str]:
    """Two similar texts for a message. Long ones are shown from just before they differ."""
    differences = (at for at, (a, b) in enumerate(zip_longest(one, other)) if a != b)
    start = next(differences, 0) - 20
    if start > 0 and max(len(one), len(other)) > 60:
        one, other = f"...{one[start:]}", f"...{other[start:]}"
    # An accent that is joined to its letter looks like one that is not.
    if unicodedata.normalize("NFC", one) == unicodedata.normalize("NFC", other):
        return ascii(one[:60]), ascii(other[:60])
    return shorten(one), shorten(other)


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
