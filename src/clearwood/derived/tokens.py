"""From texts to their words.

A word is a run of letters and digits, in lower case. Chinese and Japanese have no spaces, so each
of their characters counts as a word, and a pair of words is then a pair of characters.
"""

import re
from typing import TYPE_CHECKING

import numpy as np

from clearwood._types import Indices
from clearwood.table.forks import require_polars

if TYPE_CHECKING:
    import polars as pl

# Kana, and the blocks of Chinese characters.
UNSPACED = "\u3041-\u30fa\u30fc\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
# A letter of any other script (neither a non-letter nor unspaced), an accent or a digit.
LETTER = rf"(?:[^\PL{UNSPACED}]|[\pM\pN])"
WORD = rf"[{UNSPACED}]|{LETTER}+(?:'t)?"  # The 't is that of "don't".


def words_of(texts: "pl.Series") -> tuple["pl.Series", Indices]:
    """All texts' words in one series, and how many each text has. A missing text has none."""
    require_polars()
    # Normalising takes longer than all the rest, and cannot change ASCII.
    beyond_ascii = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    if len(beyond_ascii):
        texts = texts.clone().scatter(beyond_ascii, texts.gather(beyond_ascii).str.normalize("NFC"))
    plain = texts.str.to_lowercase().str.replace_all("’", "'", literal=True)
    lists = plain.str.extract_all(WORD)
    lengths = lists.list.len().fill_null(0).to_numpy().astype(np.intp)
    return lists.explode().drop_nulls(), lengths


def written(term: str) -> str:
    """A word or a pair as people write it: with no space between unspaced characters."""
    return re.sub(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])", "", term)


def words_per_text(texts: "pl.Series") -> float:
    """The mean count in a sample, as a reader would see it: a code such as AB-12-X is one word.

    Two unspaced characters count as one. The texts must be some, and none of them missing.
    """
    require_polars()
    sample = texts.gather_every(1 + len(texts) // 1000)
    counts = sample.str.count_matches(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
    return float(counts.to_numpy().mean())
