"""How far a column's drift moves the predictions.

Every drifted column is mended: its values are changed, as little as will do, until they are
distributed as in training. A change of unit is undone exactly by this, since each value keeps its
rank. A column's effect is how far the predictions move when it alone is left as it came, so that
one broken column cannot hide what another does.
"""

from typing import Any

import numpy as np

from clearwood._types import Floats
from clearwood.drift.changes import Comparison
from clearwood.drift.later import Later
from clearwood.errors import ClearwoodWarning, ignoring
from clearwood.metrics.answers import probabilities_of
from clearwood.profile import LEVELS, spread_rows
from clearwood.table.schema import UNSEEN

MOST_ROWS = 2000


def effects_of(
    model: Any, task: str, later: Later, drifted: list[Comparison]
) -> tuple[str, dict[int, float]]:
    """What is measured ("prediction", "probability" or "label"), and each effect by its place."""
    later = later.inputs_only().take(spread_rows(len(later.matrix), MOST_ROWS))
    mended = later
    for each in drifted:
        generator = np.random.default_rng(each.place)
        if each.column.kind == "text":
            cells = _mended_texts(each, later.cells(each.place), generator)
        else:
            cells = _decoded(each, _mended(each, later.matrix[:, each.place], generator))
        mended = mended.with_column(each.place, cells)
    measure, usual = _answers(model, task, mended.X)
    effects = {}
    for each in drifted:
        _, moved = _answers(model, task, mended.with_column(each.place, later.raw(each.place)).X)
        if measure == "label":
            effects[each.place] = float(np.mean(moved != usual))
        elif measure == "probability":  # What one class gains the others lose, so half counts.
            effects[each.place] = float(np.abs(moved - usual).sum(axis=1).mean() / 2)
        else:
            effects[each.place] = float(np.abs(moved - usual).mean())
    return measure, effects


def _answers(model: Any, task: str, X: Any) -> tuple[str, Any]:
    with ignoring(ClearwoodWarning):
        if task == "regression":
            return "prediction", np.asarray(model.predict(X), dtype=float)
        has_classes = task == "classification" and getattr(model, "n_outputs_", 1) == 1
        if has_classes and (probabilities := probabilities_of(model, X)) is not None:
            return "probability", probabilities
        return "label", np.asarray(model.predict(X))


def _mended(comparison: Comparison, values: Floats, generator: np.random.Generator) -> Floats:
    kinds = {change.kind for change in comparison.changes}
    values, is_present = values.copy(), ~np.isnan(values)
    if kinds - {"gaps"} and comparison.column.is_categorical:
        values[is_present] = _mended_codes(comparison, values[is_present], kinds, generator)
    elif kinds - {"gaps"}:
        present = values[is_present]
        ranks = np.lexsort((generator.random(len(present)), present)).argsort()
        values[is_present] = _at_levels(comparison, (ranks + 0.5) / max(len(present), 1))
    before, now = comparison.missing
    if "gaps" in kinds and now > before:
        filled = ~is_present & (generator.random(len(values)) > before / now)
        values[filled] = _at_levels(comparison, generator.random(filled.sum()))
    elif "gaps" in kinds:
        values[generator.random(len(values)) < (before - now) / (1 - now)] = np.nan
    return values


def _at_levels(comparison: Comparison, levels: Floats) -> Floats:
    """The training values, or category codes, at some levels between 0 and 1."""
    if comparison.column.is_categorical:
        return _drawn(comparison.shares[0][:-1], levels)
    return comparison.quantiles[np.rint(levels * (len(LEVELS) - 1)).astype(np.intp)]


def _drawn(shares: Floats, levels: Floats) -> Floats:
    cumulative = np.cumsum(shares)
    return 1.0 * np.searchsorted(cumulative, levels * cumulative[-1])


def _mended_codes(
    comparison: Comparison, codes: Floats, kinds: set[str], generator: np.random.Generator
) -> Floats:
    """Rows move from unseen categories, and those that have grown, to those that shrank."""
    before, now = comparison.shares
    own = codes.astype(np.intp)  # An unseen category's code of -1 gives the last share.
    moves = generator.random(len(codes)) * now[own] > before[own]
    if "shares" not in kinds:
        moves &= codes == UNSEEN
    lacking = np.maximum(before - now, 0)[:-1]
    return np.where(moves, _drawn(lacking, generator.random(len(codes))), codes)


def _decoded(comparison: Comparison, values: Floats) -> list[Any]:
    """Encoded values as cells of a table."""
    column, is_missing = comparison.column, np.isnan(values).tolist()
    values = np.nan_to_num(values)
    if column.is_categorical:
        labels = (*column.categories, *comparison.strangers[:1])
        cells = [labels[code] for code in values.astype(np.intp).tolist()]
    elif column.kind == "date":
        cells = np.rint(values * 1e6).astype("datetime64[us]").tolist()
    else:
        cells = values.tolist()
    return [None if is_gap else cell for cell, is_gap in zip(cells, is_missing, strict=True)]


def _mended_texts(
    comparison: Comparison, cells: list[Any], generator: np.random.Generator
) -> list[Any]:
    """The profile keeps no text, so the share of rows that has changed gets other rows' texts."""
    texts = [cell for cell in cells if cell is not None] or [None]
    share = 0.0
    if any(change.kind != "gaps" for change in comparison.changes):
        share = np.ptp(comparison.shares_below(comparison.quantiles, "right"), axis=0).max()
    draws = zip(
        generator.random(len(cells)), generator.integers(len(texts), size=len(cells)), strict=True
    )
    return [
        texts[other] if cell is None or draw < share else cell
        for cell, (draw, other) in zip(cells, draws, strict=True)
    ]
