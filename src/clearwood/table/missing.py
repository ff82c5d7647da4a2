"""The usual spellings of a missing value."""

import re
from collections.abc import Collection
from functools import lru_cache

TEXT_MARKERS = (
    *("NA", "N/A", "n.a.", "NaN", "null", "(null)", "\\N", "<NA>", "NaT", "?", "-", "--", "–", "—"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
    *("#SPILL!", "#CALC!", "#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!"),
)
# These can be meant among words ("none" is a smell), but not among numbers or dates.
NUMBER_MARKERS = (*TEXT_MARKERS, "None", "nil", "missing", "-nan", ".", "..", "---", "缺失", "无")
DOUBTFUL_MARKERS = ["NA", "Na", "-", "--"]  # North America, sodium, and the opposite of +.


@lru_cache(maxsize=128)
def spellings(markers: tuple[str, ...]) -> frozenset[str]:
    """The markers in each usual letter case, and the empty cell."""
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    return frozenset(["", *(case(marker) for marker in markers for case in cases)])


def meant_as_values(values: Collection[str]) -> list[str]:
    """The markers that a column's other values show to be values too."""
    words = set(values) - spellings(TEXT_MARKERS)
    are_codes = bool(words) and all(re.fullmatch("[A-Z]{2}", word) for word in words)
    is_place = "NA" in values and (are_codes or bool(words & {"EU", "EMEA", "APAC", "LATAM"}))
    return ["NA"] * (is_place or "Na" in values) + ["-", "--"] * ("+" in words)
