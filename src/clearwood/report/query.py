"""The model as SQL, whole or not at all: a query that is cut short would mislead."""

from typing import Any, NamedTuple

from markupsafe import Markup, escape

from clearwood import export
from clearwood.errors import ExportError

MOST_NODES = 25_000
MOST_CHARACTERS = 2_000_000


class Query(NamedTuple):
    """With neither `sql` nor a `refusal`, the query is too long for a page."""

    sql: Markup = Markup()
    n_lines: int = 0
    refusal: str = ""


def query(model: Any) -> Query:
    if getattr(model, "node_count_", 0) > MOST_NODES:
        return Query()
    try:
        sql = export.to_sql(model)
    except ExportError as error:
        return Query(refusal=str(error))
    if len(sql) > MOST_CHARACTERS:
        return Query()
    # A browser turns a carriage return into a line feed, which would change a quoted category.
    return Query(escape(sql).replace("\r", Markup("&#13;")), sql.strip().count("\n") + 1)
