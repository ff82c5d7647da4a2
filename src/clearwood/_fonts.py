"""Fonts for users' text in pictures."""

import warnings
from functools import cache

from clearwood.errors import DataWarning, import_extra


@cache
def font_families(letters: frozenset[str]) -> list[str]:
    """Installed fonts for the letters that matplotlib's own font lacks."""
    fonts = import_extra("matplotlib.font_manager", "plot")

    def lacking(path: str, wanted: set[int]) -> set[int]:
        return wanted - fonts.get_font(path).get_charmap().keys()

    wanted = {ord(letter) for letter in letters if letter.isprintable()}
    wanted = lacking(fonts.findfont(fonts.FontProperties()), wanted)
    families = []
    for font in fonts.fontManager.ttflist:
        usable = wanted and not font.name.startswith("Last Resort")  # That one draws boxes.
        if usable and (left := lacking(font.fname, wanted)) != wanted:
            families.append(font.name)
            wanted = left
    if wanted:
        warnings.warn(
            f"No installed font has {chr(min(wanted))!r}, so it is drawn as a box. Install one, "
            "such as Noto Sans CJK, and delete the font list in matplotlib.get_cachedir().",
            DataWarning,
            stacklevel=4,
        )
    return families
