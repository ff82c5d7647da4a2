"""A model as one SQL query.

The query reads the columns (`inputs`), works out the scores a few terms at a time (`step_1`, ...)
and turns them into the answers.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clearwood._checks import check_choice
from clearwood._text import printable, shorten
from clearwood.derived import Statistics, TextScore
from clearwood.errors import ExportError, ParameterError
from clearwood.export.dialects import (
    BREAK,
    DIALECTS,
    Dialect,
    DuckDB,
    PostgreSQL,
    SQLite,
    concatenated,
)
from clearwood.export.inputs import expectation, flag_columns
from clearwood.export.scoring import Answer, scoring_of
from clearwood.export.sql_features import SOURCE, FeatureWriter
from clearwood.export.sql_forms import FormWriter, leaf_scores
from clearwood.export.steps import Expression
from clearwood.forms import Linear, Link, Lookup, Trees, parts

_ANSWERS = "clearwood_answers"


def to_sql(
    model: Any, table: str = "data", dialect: str = "duckdb", *, probabilities: bool = False
) -> str:
    """One query that returns the columns of `table`, `prediction` and an interval's bounds, if any.

    table: its name, unquoted; a dot sets off its schema.
    dialect: "duckdb", "sqlite" or "postgresql".
    probabilities: for a classifier, add `probability_CLASS` for each class.
    """
    check_choice("dialect", dialect, DIALECTS)
    check_choice("probabilities", probabilities, (True, False))
    if not isinstance(table, str):
        raise ParameterError(f"table must be a table's name, not a {type(table).__name__}.")
    return _Query(model, DIALECTS[dialect], probabilities).text(table)


def sql_size(model: Any, *, probabilities: bool = False) -> int:
    """About how many numbers the query of `to_sql` would hold, found without writing it."""
    answers = scoring_of(model).answers(probabilities)
    size, counts = 0, dict[object, int]()
    for form in {answer.form for answer in answers}:
        if (by_node := leaf_scores(form)) is not None:  # It is written once for each answer.
            size += len(by_node) * sum(answer.form is form for answer in answers)
            continue
        for part in parts(form):
            if isinstance(part, Trees):
                counts[part.tree] = part.tree.value.size
            elif isinstance(part, Lookup):
                counts[part] = part.values.size
            elif isinstance(part, Linear):
                sizes = (np.size(each.by_category) or part.n_scores for each in part.effects)
                counts[part] = sum(sizes)
    for derivation in model.schema_.derived:
        if isinstance(derivation, Statistics):
            size += derivation.values.size
        elif isinstance(derivation, TextScore):
            size += derivation.weights.size + 2 * len(derivation.terms)
    return size + sum(counts.values())


class _Query:
    def __init__(self, model: Any, dialect: Dialect, probabilities: bool) -> None:
        self.model, self.scoring, self.dialect = model, scoring_of(model), dialect
        self.answers = self.scoring.answers(probabilities)
        _check_names(model.schema_.names, [answer.name for answer in self.answers], dialect)
        self.features = FeatureWriter(model.schema_, flag_columns(model.profile_), dialect)
        self.forms = FormWriter(self.features, dialect)
        self.finals = list(map(self.forms.answer, self.answers))
        self.names = [
            name if name == "prediction" else dialect.name(name) for name, *_ in self.answers
        ]

    def text(self, table: str) -> str:
        source = f"FROM {'.'.join(map(self.dialect.name, table.split('.')))} AS {SOURCE}"
        if isinstance(self.dialect, DuckDB):
            query = self._in_one_chain(source)
        elif len(self.answers) == len(self.scoring.outputs):
            query = self._answer_by_answer(source)
        elif isinstance(self.dialect, SQLite):
            query = self._through_json(source)
        else:
            query = self._lateral(source)
        return BREAK.join([*self._comments(), query]).replace(BREAK, "\n")

    def _in_one_chain(self, source: str) -> str:
        """DuckDB turns a subquery into a join, which reorders rows. So each row is carried."""
        row = f"{self.features.steps.prefix}row"
        first, *others = self._selects(self.finals) or [[]]
        selects = [[f"{SOURCE} AS {row}", *first], *([row, *items] for items in others)]
        final = [f"{row}.*", *self._named([each.text for each in self.finals])]
        return _chain([*selects, final], f"{BREAK}{source}", "")

    def _answer_by_answer(self, source: str) -> str:
        """A subquery for each output, since they have no score in common."""
        subqueries = [self._subquery([each], [each.text]) for each in self.finals]
        return f"SELECT {SOURCE}.*, {', '.join(self._named(subqueries))}{BREAK}{source}"

    def _lateral(self, source: str) -> str:
        subquery = self._subquery(self.finals, self._named([each.text for each in self.finals]))
        return f"SELECT {SOURCE}.*, {_ANSWERS}.*{BREAK}{source}, LATERAL {subquery} AS {_ANSWERS}"

    def _through_json(self, source: str) -> str:
        """In SQLite a subquery gives one value, and only a table-valued function can join a row.

        So the answers leave their subquery as a JSON array, of which json_each makes a column.
        """
        # Each gets a name first, which keeps a deep CASE from being nested further.
        steps = self.features.steps
        names = [
            each.text if [each.text] == each.reads else steps.total([each]) for each in self.finals
        ]
        cells = [piece for each in map(_as_json, self.answers, names) for piece in ("','", each)]
        array = concatenated(["'[['", *cells[1:], "']]'"])
        subquery = self._subquery([Expression(array, names)], [array])
        reads = [f"json_extract({_ANSWERS}.value, '$[{at}]')" for at in range(len(names))]
        items = _indented(f",{BREAK}".join([f"{SOURCE}.*", *self._named(reads)]))
        return f"SELECT{BREAK}{items}{BREAK}{source} CROSS JOIN json_each({subquery}) AS {_ANSWERS}"

    def _subquery(self, finals: list[Expression], items: list[str]) -> str:
        """LIMIT keeps the planner from pasting a step's expressions wherever they are used."""
        chain = _chain([*self._selects(finals), items], "", f"{BREAK}LIMIT 1")
        return f"({BREAK}{_indented(chain)}{BREAK})"

    def _selects(self, finals: list[Expression]) -> list[list[str]]:
        selects = self.features.steps.selects(read for each in finals for read in each.reads)
        _check_width(max(map(len, selects), default=0), self.dialect)
        return selects

    def _named(self, texts: list[str]) -> list[str]:
        return list(map("{} AS {}".format, texts, self.names))

    def _comments(self) -> Iterator[str]:
        model, form, used = self.model, self.scoring.form, self.features.used
        lines = [f"{model.name} from Clearwood, predicting {', '.join(model.target_names_)}."]
        if isinstance(form, Link) and form.threshold is not None and model.task == "classification":
            label = self.dialect.literal(self.scoring.outputs[0].classes[form.positive])
            lines.append(f"It gives {label} from a probability of {form.threshold:.6g}.")
        lines.append(f"For {self.dialect.title}. Missing is NULL, NaN or ''. Columns used:")
        for column in used:
            lines.append(f"  {self.dialect.name(column.name)}: {expectation(column)}")
            for spelling in map(
                self.dialect.literal, column.categories * (column.kind != "boolean")
            ):
                if len(lines[-1]) + len(spelling) > 95:
                    lines.append("   ")
                lines[-1] += f" {spelling},"
            lines[-1] = lines[-1].removesuffix(",")
        if any(column.kind == "category" for column in used):
            lines.append("A spelling that the query does not name counts as an unseen category.")
        if any(column.kind == "date" for column in used):
            lines.append("Dates are compared as seconds since 1970, in UTC.")
        if isinstance(self.dialect, SQLite) and self.forms.needs_exp:
            lines.append("It needs SQLite's math functions, which most builds have since 3.35.")
        if isinstance(self.dialect, PostgreSQL):
            lines.append(
                "First SET jit = off: compiling a large query takes longer than running it."
            )
        return (f"-- {printable(line)}" for line in lines)


def _as_json(answer: Answer, name: str) -> str:
    if answer.labels and isinstance(answer.labels[0], str):
        return f"json_quote({name})"
    # json_quote would round a double to 15 digits. 9e999 is read as infinity.
    return f"replace(quote({name}), 'Inf', '9e999')"


def _chain(selects: list[list[str]], first_source: str, ending: str) -> str:
    """WITH each list but the last, SELECT the last."""
    source, steps = first_source, []
    for number, items in enumerate(selects):
        name = f"step_{number}" if number else "inputs"
        listed = _indented(f",{BREAK}".join(items))
        select = f"SELECT{BREAK}{listed}{source}{ending}"
        steps.append(f"{name} AS ({BREAK}{_indented(select)}{BREAK})")
        source = f"{BREAK}FROM {name}"
    return f"WITH {', '.join(steps[:-1])}{BREAK}{select}" if len(selects) > 1 else select


def _indented(text: str) -> str:
    return "  " + text.replace(BREAK, f"{BREAK}  ")


def _check_width(n_columns: int, dialect: Dialect) -> None:
    if n_columns > dialect.most_columns:
        raise ExportError(
            f"The query needs {n_columns:,} columns, and {dialect.title} allows "
            f"{dialect.most_columns:,}. Use DuckDB or ONNX, or fit on fewer columns."
        )


def _check_names(inputs: list[str], answers: list[str], dialect: Dialect) -> None:
    _check_width(len(inputs) + len(answers), dialect)
    seen: dict[bytes, str] = {}
    for name in (*inputs, *answers):
        dialect.name(name)
        if (other := seen.get(key := dialect.identity(name))) is not None:
            culprit = "the input column" if other in inputs else "a class or a target"
            raise ExportError(
                f"{dialect.title} cannot tell the columns {shorten(other)} and {shorten(name)} "
                f"apart, and the result would hold both. Rename {culprit} and fit again."
            )
        seen[key] = name
