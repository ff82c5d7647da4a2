"""When two spellings are the same name or category."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, time
from decimal import Decimal

INVISIBLE = "\0\u200b\u200e\u200f\u2060\ufeff"
SPACES = " \t\r\n\xa0\u2002\u2003\u2007\u2009\u202f\u3000" + INVISIBLE
CURLY = "‘’“”‐‑–—"
UNUSABLE_NAME = re.compile(r"|\*|\^.*\$")  # polars takes the last two for patterns.
ROW_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")  # An index without a name
_NUMERAL = re.compile(r"[-+]?(\d+(\.\d*|,00?)?|\.\d+)(e[-+]?\d\d?)?")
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


def meaning(text: str) -> Hashable:
    """The number, time or moment that a text spells, or else its `fold`.

    A program that takes the code 01234 for a number writes it back as 1234, 1234.0 or 1.234e3.
    """
    text = fold(text)
    if not text[-1:].isdigit() and not text[:1].isdigit():
        return text
    if _NUMERAL.fullmatch(text):
        return Decimal(text.replace(",", "."))
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d\d?:\d\d(:\d\d(\.\d+)?)?", text):
            return time.fromisoformat(f"0{text}" if text[1] == ":" else text)
        if re.fullmatch(r"\d{4}-\d\d-\d\d([ t].*)?", text):
            moment = datetime.fromisoformat(text.upper())
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return text


def fold_name(name: str) -> str:
    """As `fold`, and "Body Mass" is body_mass too."""
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", "", fold(name))


def lookup(known: Iterable[str], key: Callable[[str], Hashable] = fold) -> dict[Hashable, str]:
    """Each known spelling under its key. A key that two of them share stands for neither."""
    found: dict[Hashable, str | None] = {}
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
