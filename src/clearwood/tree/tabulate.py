"""Tables in plain text, aligned for Chinese too."""

from collections.abc import Iterable, Sequence

from clearwood.tree.text import display_width, pad, printable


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
