"""A model as one SQL query.

The query reads the columns (`inputs`), adds up the scores a few terms at a time (`sums_1`, ...) and
turns them into the prediction. Trees are added in the model's own order and in doubles, so the
scores agree to the last bit, and a tie between classes falls as it does in `predict`.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from clearwood._checks import check_choice
from clearwood._text import printable, shorten
from clearwood.errors import ExportError, ParameterError
from clearwood.export.cases import CaseWriter
from clearwood.export.dialects import BREAK, DIALECTS, TERMS_PER_STEP, Dialect, DuckDB, PostgreSQL
from clearwood.export.scoring import Output, Scoring, expectation, scoring_of, unused_prefix
from clearwood.models.linear import LinearModel
from clearwood.models.trees import SingleTree
from clearwood.table.schema import Column

_MOST_ARGUMENTS = 100  # Of a function, in SQLite.
_SOURCE = "clearwood_row"

Steps = list[list[str]]  # Each step is a SELECT list, and reads from the one before.


def to_sql(model: Any, table: str = "data", dialect: str = "duckdb") -> str:
    """One query that returns the columns of `table` and `prediction`.

    table: its name, unquoted; a dot sets off its schema.
    dialect: "duckdb", "sqlite" or "postgresql".
    """
    check_choice("dialect", dialect, DIALECTS)
    if not isinstance(table, str):
        raise ParameterError(f"table must be a table's name, not a {type(table).__name__}.")
    return _Query(model, scoring_of(model), DIALECTS[dialect]).text(table)


class _Query:
    def __init__(self, model: Any, scoring: Scoring, dialect: Dialect) -> None:
        self.model, self.scoring, self.dialect = model, scoring, dialect
        self.number, self.cases = cache(dialect.number), cache(self._cases)
        schema = model.schema_
        self.answers = [f"prediction{output.suffix}" for output in scoring.outputs]
        _check_names([*schema.names, *self.answers], len(scoring.start), dialect)
        self.prefix = unused_prefix("score_", schema.names)
        if isinstance(model, LinearModel):
            self.effects = {
                index: effect
                for index, effect in enumerate(model.form().inner.effects)
                if any(part.any() for part in effect[:3])
            }
            used = list(self.effects)
        else:
            self.writer = CaseWriter(model.tree_, schema, dialect)
            used = np.unique(model.tree_.feature[~model.tree_.is_leaf]).tolist()
        self.columns: list[Column] = [schema.columns[index] for index in used]

    def text(self, table: str) -> str:
        source = f"{'.'.join(map(self.dialect.name, table.split('.')))} AS {_SOURCE}"
        layout = self._in_one_chain if isinstance(self.dialect, DuckDB) else self._row_by_row
        return BREAK.join([*self._comments(), layout(source)]).replace(BREAK, "\n")

    def _in_one_chain(self, source: str) -> str:
        """DuckDB turns a subquery into a join, which reorders rows. So each row is carried."""
        row = f"{self.prefix}row"
        steps, predictions = self._steps(self.scoring.outputs, carried=[row])
        steps[0][0] = f"{_SOURCE} AS {row}"
        final = [f"{row}.*", *map(self._answer, predictions, self.answers)]
        return _chain([*steps, final], f"{BREAK}FROM {source}", "")

    def _row_by_row(self, source: str) -> str:
        """LIMIT keeps the planner from pasting a step's expressions wherever they are used."""
        items = [f"{_SOURCE}.*"]
        for output, name in zip(self.scoring.outputs, self.answers, strict=True):
            steps, final = self._steps([output], carried=[])
            chain = _chain([step for step in (*steps, final) if step], "", f"{BREAK}LIMIT 1")
            items.append(self._answer(f"({BREAK}{_indented(chain)}{BREAK})", name))
        return f"SELECT {', '.join(items)}{BREAK}FROM {source}"

    def _answer(self, expression: str, name: str) -> str:
        return f"{expression} AS {name if name == 'prediction' else self.dialect.name(name)}"

    def _steps(self, outputs: list[Output], carried: list[str]) -> tuple[Steps, list[str]]:
        """The steps that some outputs need, and the expression for each after the last step."""
        names = [self.dialect.name(column.name) for column in self.columns]
        reads = [self.dialect.read(column, _SOURCE) for column in self.columns]
        steps = [[*carried, *map("{} AS {}".format, reads, names)]]
        if isinstance(self.model, SingleTree):
            return steps, list(map(self._of_single_tree, outputs))

        terms = {
            f"{self.prefix}{score}": self._terms(score)
            for output in outputs
            for score in output.scores
        }
        n_terms = max(map(len, terms.values()))
        is_linear = isinstance(self.model, LinearModel)
        size = TERMS_PER_STEP if is_linear else self.dialect.trees_per_step(n_terms)
        for first in range(0, n_terms, size):
            is_last = first + size >= n_terms
            steps.append(list(carried) if is_last else [*carried, *names])
            for name, each in terms.items():
                total = f"{BREAK}+ ".join([name] * (first > 0) + each[first : first + size])
                if is_last and self.scoring.divisor > 1:
                    total = f"({total}) / {self.scoring.divisor}"
                steps[-1].append(f"{total} AS {name}")
        return steps, list(map(self._of_scores, outputs))

    def _of_single_tree(self, output: Output) -> str:
        tree, labels = self.model.tree_, list(map(self.dialect.literal, output.labels))
        values = tree.value[:, output.scores]
        if not labels:
            return self.writer.cases(values[:, 0], self.number)[0]
        codes = values.argmax(axis=1).astype(float)
        return self.writer.cases(codes, lambda code: labels[int(code)])[0]

    def _terms(self, score: int) -> list[str]:
        start = self.number(float(self.scoring.start[score]))
        if isinstance(self.model, LinearModel):
            return [*self._linear_terms(score), start]
        n_lanes = self.model.tree_.value.shape[1]
        turn, lane = divmod(score, n_lanes)
        return [start, *self.cases(lane)[turn :: len(self.scoring.start) // n_lanes]]

    def _cases(self, lane: int) -> list[str]:
        return self.writer.cases(self.model.tree_.value[:, lane], self.number)

    def _linear_terms(self, score: int) -> Iterator[str]:
        for column, effect in zip(self.columns, self.effects.values(), strict=True):
            name, in_gap = self.dialect.name(column.name), self.number(float(effect.in_gap[score]))
            if not column.is_categorical:
                yield f"COALESCE({name} * {self.number(float(effect.slope[score]))}, {in_gap})"
                continue
            weights = map(self.number, effect.by_category[:, score].tolist())
            whens = [
                f"  WHEN {name} = {self.dialect.literal(category)} THEN {weight}"
                for category, weight in zip(column.categories, weights, strict=True)
            ]
            gap, unseen = f"  WHEN {name} IS NULL THEN {in_gap}", f"  ELSE {self.number(0.0)}"
            yield BREAK.join(["CASE", *whens, gap, unseen, "END"])

    def _of_scores(self, output: Output) -> str:
        scores = [f"{self.prefix}{score}" for score in output.scores]
        labels = list(map(self.dialect.literal, output.labels))
        if not labels:
            return self.dialect.exp(scores[0]) if self.scoring.link == "exp" else scores[0]
        if len(labels) == 1:
            return labels[0]
        if len(labels) == 2:
            rival = scores[0] if len(scores) == 2 else "0"
            return f"CASE WHEN {scores[-1]} > {rival} THEN {labels[1]} ELSE {labels[0]} END"
        highest = scores
        while len(highest) > 1:
            some, rest = highest[:_MOST_ARGUMENTS], highest[_MOST_ARGUMENTS:]
            highest = [*rest, f"{self.dialect.greatest}({', '.join(some)})"]
        whens = map("  WHEN {} THEN {}".format, scores, labels)
        return BREAK.join([f"CASE {highest[0]}", *whens, "END"])

    def _comments(self) -> Iterator[str]:
        targets = ", ".join(self.model.target_names_)
        lines = [f"{type(self.model).__name__} from Clearwood, predicting {targets}."]
        lines.append(f"For {self.dialect.title}. Missing is NULL, NaN or ''. Columns used:")
        for column in self.columns:
            lines.append(f"  {self.dialect.name(column.name)}: {expectation(column)}")
            for spelling in map(
                self.dialect.literal, column.categories * (column.kind != "boolean")
            ):
                if len(lines[-1]) + len(spelling) > 95:
                    lines.append("   ")
                lines[-1] += f" {spelling},"
            lines[-1] = lines[-1].removesuffix(",")
        if any(column.kind == "category" for column in self.columns):
            lines.append("Any other spelling counts as a category that the model has not seen.")
        if any(column.kind == "date" for column in self.columns):
            lines.append("Dates are compared as seconds since 1970, in UTC.")
        if isinstance(self.dialect, PostgreSQL):
            lines.append(
                "First SET jit = off: compiling a large query takes longer than running it."
            )
        return (f"-- {printable(line)}" for line in lines)


def _chain(steps: Steps, first_source: str, ending: str) -> str:
    """WITH each step but the last, SELECT the last."""
    source, parts = first_source, []
    for number, items in enumerate(steps):
        name = f"sums_{number}" if number else "inputs"
        listed = _indented(f",{BREAK}".join(items))
        select = f"SELECT{BREAK}{listed}{source}{ending}"
        parts.append(f"{name} AS ({BREAK}{_indented(select)}{BREAK})")
        source = f"{BREAK}FROM {name}"
    return f"WITH {', '.join(parts[:-1])}{BREAK}{select}" if len(steps) > 1 else select


def _indented(text: str) -> str:
    return "  " + text.replace(BREAK, f"{BREAK}  ")


def _check_names(names: list[str], n_scores: int, dialect: Dialect) -> None:
    if len(names) + n_scores > dialect.most_columns:
        raise ExportError(
            f"The query needs {len(names) + n_scores:,} columns, and {dialect.title} allows "
            f"{dialect.most_columns:,}. Use DuckDB or ONNX, or fit on fewer columns."
        )
    seen: dict[bytes, str] = {}
    for name in names:
        dialect.name(name)
        if (key := dialect.identity(name)) in seen:
            raise ExportError(
                f"{dialect.title} cannot tell the columns {shorten(seen[key])} and {shorten(name)} "
                "apart, and the result would hold both. Rename the input column and fit again."
            )
        seen[key] = name
