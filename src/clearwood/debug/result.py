"""How the tools' results print."""

from html import escape


class Printable:
    """A result whose text also serves a terminal's echo and a notebook."""

    def __str__(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        verdict, _, details = escape(str(self)).partition("\n")
        return f'<pre style="white-space: pre-wrap"><b>{verdict}</b>\n{details}</pre>'
