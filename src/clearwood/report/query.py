"""The model as SQL, whole or not at all: a query that is cut short would mislead."""

from typing import Any, NamedTuple

from markupsafe import Markup, escape

from clearwood import export
from clearwood.errors import ExportError

MOST_CHARACTERS = 2_000_000
MOST_NUMBERS = 60_000  # In a model. With more, its query would be written only to be left out.
PRINTED_LINES, PRINTED_WIDTH = 60, 110  # What one sheet of paper holds.


class Query(NamedTuple):
    """With neither `sql` nor a `refusal`, the query is too long for a page."""

    sql: Markup = Markup()
    n_lines: int = 0
    refusal: str = ""
    is_printed: bool = False
    has_probabilities: bool = False


def query(model: Any, probabilities: bool = True) -> Query:
    try:
        if export.sql_size(model, probabilities=probabilities) > MOST_NUMBERS:
            return Query()
        sql = export.to_sql(model, probabilities=probabilities)
    except ExportError as error:
        # The names of the probabilities' columns can clash, where the prediction's does not.
        return query(model, False) if probabilities else Query(refusal=str(error))
    if len(sql) > MOST_CHARACTERS:
        return Query()
    # A browser turns a carriage return into a line feed, which would change a quoted name.
    escaped, lines = escape(sql).replace("\r", Markup("&#13;")), sql.strip().split("\n")
    on_paper = sum(1 + len(line) // PRINTED_WIDTH for line in lines)
    return Query(escaped, len(lines), "", on_paper <= PRINTED_LINES, probabilities)
