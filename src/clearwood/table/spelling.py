"""When two spellings are the same name or category."""

import re
import unicodedata
from collections.abc import Callable, Iterable

INVISIBLE = "\0\u200b\u200e\u200f\u2060\ufeff"
SPACES = " \t\r\n\xa0\u2002\u2003\u2007\u2009\u202f\u3000" + INVISIBLE
CURLY = "‘’“”‐‑–—"
UNUSABLE_NAME = re.compile(r"|\*|\^.*\$")  # polars takes the last two for patterns.
_ERASE = dict.fromkeys(map(ord, INVISIBLE))
_STRAIGHTEN = _ERASE | str.maketrans(CURLY, "''\"\"----")


def tidy(text: str) -> str:
    """Without the spaces around it, and with each accent joined to its letter."""
    if text.isascii():
        return text.replace("\0", "").strip()
    return unicodedata.normalize("NFC", text.translate(_ERASE)).strip()


def fold(text: str) -> str:
    """What is left when letter case, spacing, Unicode form and curly quotes are ignored."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", text.translate(_STRAIGHTEN))
    return " ".join(text.casefold().split())


def fold_name(name: str) -> str:
    """As `fold`, and "Body Mass" is body_mass too."""
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", "", fold(name))


def lookup(known: Iterable[str], key: Callable[[str], str] = fold) -> dict[str, str]:
    """Each known spelling under its key. A key that two of them share stands for neither."""
    found: dict[str, str | None] = {}
    for spelling in known:
        folded = key(spelling)
        found[folded] = None if folded in found else spelling
    return {folded: spelling for folded, spelling in found.items() if spelling is not None}


def match_names(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """For each wanted name, the one of `names` that it means. The closest spelling wins."""
    wanted, free = list(dict.fromkeys(wanted)), set(names)
    found: dict[str, str] = {}
    for key in (str, fold, fold_name):
        if len(found) == len(wanted):
            break
        offered = lookup(free, key)
        for folded, name in lookup((name for name in wanted if name not in found), key).items():
            if folded in offered:
                found[name] = offered[folded]
                free.remove(offered[folded])
    return found
