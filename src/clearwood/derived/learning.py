"""Choosing and learning the derived columns of a table."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from clearwood._types import Floats
from clearwood.derived.calendar import Calendar, supported_parts
from clearwood.derived.setting import Request
from clearwood.derived.zones import zone_offsets
from clearwood.table.schema import Schema

if TYPE_CHECKING:
    from clearwood.base import Rows


def derive(
    model: Any, kinds: tuple[str, ...], rows: "Rows", request: Request
) -> tuple[Schema, Floats]:
    """The model's schema with its derived columns, and the matrix to train on."""
    schema, derived, blocks = model.schema_, [], [rows.X]
    for source, column in enumerate(schema.columns):
        if column.kind == "date" and "calendar" in kinds and source not in request.plain:
            cells = rows.X[:, source]
            known = cells[~np.isnan(cells)]
            calendar = Calendar(source, column, (), (), *zone_offsets(column.zone, known.min()))
            if parts := supported_parts(calendar.local(known)):
                categorical = tuple(part for part in parts if part == "weekday")
                derived.append(replace(calendar, parts=parts, categorical=categorical))
                blocks.append(derived[-1].compute(cells))
    return replace(schema, derived=tuple(derived)), np.hstack(blocks) if derived else rows.X
