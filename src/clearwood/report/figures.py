"""Names and shares as the report writes them."""

from markupsafe import Markup

from clearwood._text import one_line


def name(text: object) -> Markup:
    """A user's word, isolated so that right-to-left text cannot reorder the words around it."""
    return Markup("<bdi>{}</bdi>").format(one_line(text))


def percent(share: float, decimals: int = 0) -> str:
    """Only none and all are 0% and 100%: a share that would round to those gets more digits."""
    while 0 < share < 1 and round(100 * share, decimals) in (0, 100):
        decimals += 1
        if decimals > 3:
            return "under 0.001%" if share < 0.5 else "over 99.999%"
    return f"{share:z.{0 if share in (0, 1) else decimals}%}"
