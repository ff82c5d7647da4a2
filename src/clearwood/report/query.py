"""The model as SQL, whole or not at all: a query that is cut short would mislead."""

from typing import Any, NamedTuple

from markupsafe import Markup, escape

from clearwood import export
from clearwood.errors import ExportError
from clearwood.models.linear import LinearModel
from clearwood.models.tree_model import TreeModel
from clearwood.models.trees import SingleTree

MOST_CHARACTERS = 2_000_000
MOST_NUMBERS = 60_000  # In a model. With more, its query would be written only to be left out.


class Query(NamedTuple):
    """With neither `sql` nor a `refusal`, the query is too long for a page."""

    sql: Markup = Markup()
    n_lines: int = 0
    refusal: str = ""


def query(model: Any) -> Query:
    if _count_numbers(model) > MOST_NUMBERS:
        return Query()
    try:
        sql = export.to_sql(model)
    except ExportError as error:
        return Query(refusal=str(error))
    if len(sql) > MOST_CHARACTERS:
        return Query()
    # A browser turns a carriage return into a line feed, which would change a quoted category.
    return Query(escape(sql).replace("\r", Markup("&#13;")), sql.strip().count("\n") + 1)


def _count_numbers(model: Any) -> int:
    if isinstance(model, SingleTree):
        return model.node_count_  # A leaf is one answer, however many classes there are.
    if isinstance(model, TreeModel):
        return model.tree_.value.size
    return model.coef_.size if isinstance(model, LinearModel) else 0
