"""A result as text for a person, and as plain values for a program."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from clearwood._text import counted, display_width, one_line, pad, printable, shorten, tabulate
from clearwood.export import to_text
from clearwood.metrics.registry import Metric
from clearwood.workflow import decisions
from clearwood.workflow.result import ColumnUse, Result, Search
from clearwood.workflow.subgroups import Subgroup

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
        _choice(result),
        _model(result.model),
        _by_class(result) if result.task == "classification" else "",
        _subgroups(result),
        _scores(result),
        _decisions(result),
        _verdict(result),
    ]
    return "\n\n".join(filter(None, sections))


def as_json(result: Result) -> dict[str, Any]:
    """Values that `json.dumps` takes. Without `minutes`, the same input gives the same values."""
    held_out = result.held_out
    values = {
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
        "scores": result.scores,
        "baselines": result.baselines,
        "margins": result.margins,
        "deciding_metric": result.deciding_metric,
        "beats_baseline": result.beats_baseline,
        "positive": result.positive,
        **{role: getattr(result, role) for role in ("time", "group", "weight", "by")},
        "subgroups": [_subgroup_as_json(subgroup) for subgroup in result.subgroups],
        "readability": result.readability if result.comparison else "",
        "scored_by": held_out.method,
        "scored_rows": len(held_out.truth),
        "comparison": [asdict(contender) for contender in result.comparison],
        "search": result.search and _search_as_json(result.search),
        "columns": [asdict(column) for column in result.columns],
        "warnings": [asdict(note) for note in result.warnings],
        "findings": [
            {"kind": finding.kind, "message": finding.message, "settings": finding.settings}
            for finding in result.findings
        ],
        "unchecked": result.unchecked,
        "notes": [asdict(note) for note in result.table.notes],
    }
    return dict(_without_nan(values | decisions.as_json(result)))


def _search_as_json(search: Search) -> dict[str, Any]:
    return {"minutes": search.minutes, "tried": search.n_tried, "options": search.options}


def _subgroup_as_json(subgroup: Subgroup) -> dict[str, Any]:
    return vars(subgroup) | {"rows": subgroup.n_rows}


def _without_nan(value: Any) -> Any:
    """JSON has null for a figure that is undefined."""
    if isinstance(value, dict):
        return {key: _without_nan(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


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


def _choice(result: Result) -> str:
    if result.search is None:
        return "\n".join(filter(None, [printable(repr(result.model)), paragraph(result.choice)]))
    advice = "For the same model without a search, replace --minutes, --model and --set by:"
    # The options stay on one line, to be copied.
    return f"{paragraph(result.choice)}\n{advice}\n  {printable(result.search.options)}"


def _verdict(result: Result) -> str:
    score, _, baseline = result.verdict.partition(f"{result.held_out.description}. ")
    lines = [f"{score}{result.held_out.description}.", baseline, result.judgement, result.ranking]
    return "\n".join(map(paragraph, filter(None, lines)))


def _decisions(result: Result) -> str:
    words, gap, tables = decisions.as_text(result).partition("\n\n")
    return f"{paragraph(words)}{gap}{tables}"


def _scores(result: Result) -> str:
    """Every metric beside its baseline."""
    rows: list[tuple[str, ...]] = [("Metric", "Model", "", "Baseline", "")]
    for name, metric in result.metrics.items():
        title, score = metric.title, result.scores[name]
        if name in ("f1", "average_precision") and result.positive is not None:
            title += f" for {shorten(result.positive)}"
        margin = math.nan if result.held_out.method == "training_rows" else result.margins[name]
        baseline = metric.shown(result.baselines[name], score)
        mark = "← decides" * (name == result.deciding_metric)
        rows.append((title, *_with_margin(metric, score, margin), baseline, mark))
    weighted = f"\nEach row counts by its {result.weight!r}." * (result.weight is not None)
    return tabulate(rows) + weighted


def _subgroups(result: Result) -> str:
    if not result.subgroups:
        return ""
    metrics = [
        result.metrics[name] for name in dict.fromkeys([result.metric, result.deciding_metric])
    ]
    rows = [[f"By {result.by}, weakest first", "Rows"]]
    rows[0] += [cell for metric in metrics for cell in (metric.title, "")] + ["Baseline"]
    for subgroup in result.subgroups:
        rows.append([one_line(subgroup.name, 40), f"{subgroup.n_rows:,}"])
        for metric in metrics:
            score, margin = subgroup.scores[metric.name], subgroup.margins[metric.name]
            rows[-1] += _with_margin(metric, score, margin, result.scores[metric.name])
        rows[-1].append(metric.shown(subgroup.baselines[metric.name], result.scores[metric.name]))
    return tabulate(rows)


def _with_margin(
    metric: Metric, score: float, margin: float, like: float | None = None
) -> list[str]:
    like = score if like is None else like
    return [
        metric.shown(score, like),
        "" if math.isnan(margin) else f"± {metric.shown(margin, like)}",
    ]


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
    metrics = [
        result.metrics[name] for name in dict.fromkeys([result.metric, result.deciding_metric])
    ]
    rows = [["Model", *(cell for metric in metrics for cell in (metric.title, "Spread")), ""]]
    for each in result.comparison:
        rows.append([each.name])
        for metric in metrics:
            score, spread = each.scores[metric.name], each.spreads[metric.name]
            rows[-1] += _with_margin(metric, score, spread or math.nan, result.scores[metric.name])
        rows[-1].append("← chosen" * each.chosen)
    return "\n".join(filter(None, [tabulate(rows), paragraph(result.readability)]))


def _model(model: Any) -> str:
    """As much of a model as a person would read in a terminal."""
    rest = "Save the model with --out, and `clearwood show` prints the rest."
    description = model.describe()
    tree = description.tree(0).tree if description.is_one_tree else None
    if tree is not None and tree.node_count > MOST_LINES:
        depth = max(1, int((np.bincount(tree.depth).cumsum() <= MOST_LINES).sum()) - 1)
        rest = f"The tree has {tree.is_leaf.sum():,} leaves. {rest}"
        lines = to_text(model, max_depth=depth).splitlines()
    elif len(lines := to_text(model).splitlines()) <= MOST_LINES:
        return "\n".join(lines)
    return "\n".join([*lines[:MOST_LINES], rest])


def _by_class(result: Result) -> str:
    """Each class's recall and precision, in plain words; of many classes, those found least."""
    truth, predicted = result.held_out.truth, result.held_out.predicted
    labels, codes, sizes = np.unique(truth, return_inverse=True, return_counts=True)
    weight = result.held_out.weight
    hits, totals = np.bincount(codes, weight * (truth == predicted)), np.bincount(codes, weight)
    shown = np.arange(len(labels))
    if len(labels) > MOST_CLASSES:
        shown = np.argsort(hits / totals, kind="stable")[: MOST_CLASSES // 2]
    rows = [("Class", "Rows scored", "Found", "Right when predicted")]
    for code in shown:
        claimed = weight @ (predicted == labels[code])
        precision = f"{hits[code] / claimed:.0%}" if claimed else "never predicted"
        recall = f"{hits[code] / totals[code]:.0%}"
        rows.append((str(labels[code]), f"{sizes[code]:,}", recall, precision))
    others = f"\nThe other {len(labels) - len(shown):,} classes are found at least as often."
    return tabulate(rows) + others * (len(shown) < len(labels))
