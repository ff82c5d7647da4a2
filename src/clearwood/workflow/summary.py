"""A result as text for a person, and as plain values for a program."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from clearwood._text import counted, display_width, pad, printable, tabulate
from clearwood.export import to_text
from clearwood.models.trees import SingleTree
from clearwood.workflow.result import ColumnUse, Result

WIDTH = 100
MOST_LINES = 125  # Of a model. A tree of 60 leaves has 119.
MOST_COLUMNS = 100
MOST_CLASSES = 12
_WIDEST_ALIGNED = 32


def as_text(result: Result) -> str:
    """The columns, the model, and last, where it stays on the screen, the score."""
    sections = [
        f"{paragraph(_headline(result))}\n\n{_columns(result.columns)}",
        _comparison(result),
        "\n".join(filter(None, [printable(repr(result.model)), paragraph(result.choice)])),
        _model(result.model),
        _by_class(result) if result.task == "classification" else _typical_error(result),
        _verdict(result),
    ]
    return "\n\n".join(filter(None, sections))


def as_json(result: Result) -> dict[str, Any]:
    """Values that `json.dumps` takes. The same input gives the same values."""
    held_out = result.held_out
    return {
        "model": result.model_name,
        "estimator": repr(result.model),
        "choice": result.choice,
        "target": result.target,
        "task": result.task,
        "rows": result.n_rows,
        "metric": result.metric,
        "score": result.score,
        "margin": held_out.margin,
        "baseline": result.baseline,
        "scored_by": held_out.method,
        "scored_rows": len(held_out.truth),
        "comparison": [asdict(contender) for contender in result.comparison],
        "columns": [asdict(column) for column in result.columns],
        "warnings": [asdict(note) for note in result.warnings],
        "findings": [
            {"kind": finding.kind, "message": finding.message, "settings": finding.settings}
            for finding in result.findings
        ],
        "unchecked": result.unchecked,
        "notes": [asdict(note) for note in result.table.notes],
    }


def describe_model(model: Any) -> str:
    """A saved model in full, with the columns that it needs."""
    rows = []
    for column in model.schema_.columns:
        kind = counted(len(column.categories), "category")
        kind = kind if column.kind == "category" else column.kind
        rows.append((column.name, f"{kind}{', may be missing' * column.has_missing}"))
    targets = ", ".join(map(repr, model.target_names_))
    head = printable(f"{model!r}{f' predicts {targets} from' if targets else ' takes'}:")
    return f"{head}\n\n{listing(rows)}\n\n{to_text(model)}"


def paragraph(text: str) -> str:
    return textwrap.fill(printable(text), WIDTH, break_long_words=False, break_on_hyphens=False)


def listing(rows: Iterable[Sequence[str]]) -> str:
    """Indented names, each followed by some words."""
    pairs = [(printable(name), printable(words)) for name, words in rows]
    widths = (display_width(name) for name, _ in pairs)
    width = max((each for each in widths if each <= _WIDEST_ALIGNED), default=0)
    return "\n".join(f"  {pad(name, width)}  {words}" for name, words in pairs)


def _verdict(result: Result) -> str:
    lines = result.verdict.replace(". Always", ".\nAlways", 1).split("\n", 1)
    is_honest = result.held_out.method != "training_rows"
    if is_honest and result.score - result.held_out.margin <= result.baseline:
        lines.append("The model is not clearly better than that.")
    return "\n".join(map(paragraph, lines))


def _headline(result: Result) -> str:
    if result.task == "regression":
        what = "a quantity"
    else:
        what = f"one of {len(result.model.classes_):,} classes"
    used = counted(result.X.shape[1], "column")
    text = f"Predicting {result.target!r}, {what}, from {used} in {result.n_rows:,} rows."
    if result.task == "classification" and result.y.dtype.is_numeric() and result.y.n_unique() > 2:
        text += " If its numbers are quantities, pass --task regression."
    return text


def _columns(columns: Sequence[ColumnUse]) -> str:
    def words(column: ColumnUse) -> str:
        if column.used:
            return column.account
        is_target = column.reason == "the target"
        return f"{column.account}  [{'target' if is_target else f'left out: {column.reason}'}]"

    unused = [column for column in columns if not column.used][:MOST_COLUMNS]
    shown = [c for at, c in enumerate(columns) if at < MOST_COLUMNS or c in unused]
    rows = [(column.name, words(column)) for column in shown]
    if len(shown) < len(columns):
        rows.append(("...", f"and {len(columns) - len(shown):,} more, which --json lists"))
    return listing(rows)


def _comparison(result: Result) -> str:
    if not result.comparison:
        return ""
    rows = [
        (each.name, f"{each.score:z.3f}", f"± {each.spread:.3f}", "← chosen" * each.chosen)
        for each in result.comparison
    ]
    metric = "Accuracy" if result.task == "classification" else "R²"
    return tabulate([("Model", metric, "Spread", ""), *rows])


def _model(model: Any) -> str:
    """As much of a model as a person would read in a terminal."""
    rest = "Save the model with --out, and `clearwood show` prints the rest."
    if isinstance(model, SingleTree) and model.node_count_ > MOST_LINES:
        depth = max(1, int((np.bincount(model.tree_.depth).cumsum() <= MOST_LINES).sum()) - 1)
        rest = f"The tree has {model.get_n_leaves():,} leaves. {rest}"
        lines = to_text(model, max_depth=depth).splitlines()
    elif len(lines := to_text(model).splitlines()) <= MOST_LINES:
        return "\n".join(lines)
    return "\n".join([*lines[:MOST_LINES], rest])


def _by_class(result: Result) -> str:
    """Each class's recall and precision, in plain words; of many classes, those found least."""
    truth, predicted = result.held_out.truth, result.held_out.predicted
    labels, codes, sizes = np.unique(truth, return_inverse=True, return_counts=True)
    hits = np.bincount(codes, truth == predicted)
    shown = np.arange(len(labels))
    if len(labels) > MOST_CLASSES:
        shown = np.argsort(hits / sizes, kind="stable")[: MOST_CLASSES // 2]
    rows = [("Class", "Rows scored", "Found", "Right when predicted")]
    for code in shown:
        claimed = np.count_nonzero(predicted == labels[code])
        precision = f"{hits[code] / claimed:.0%}" if claimed else "never predicted"
        recall = f"{hits[code] / sizes[code]:.0%}"
        rows.append((str(labels[code]), f"{sizes[code]:,}", recall, precision))
    others = f"\nThe other {len(labels) - len(shown):,} classes are found at least as often."
    return tabulate(rows) + others * (len(shown) < len(labels))


def _typical_error(result: Result) -> str:
    truth = result.held_out.truth
    error, plain = (
        f"{float(f'{np.abs(truth - predicted).mean():.4g}'):,.15g}"
        for predicted in (result.held_out.predicted, result.baseline_answer)
    )
    return f"A prediction is off by {error} on average, and the mean by {plain}."
