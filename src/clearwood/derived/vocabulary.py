"""The terms that a model knows, which are words and pairs of words, and finding them in texts."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearwood._jit import kernel
from clearwood._threads import Threads, blocks
from clearwood._types import Floats, Indices
from clearwood.derived.sparse import SparseRows, stacked
from clearwood.derived.tokens import words_of

NONE = -1
MOST_TEXTS_SURVEYED = 50_000
SHARE_OF_PAIRS = 0.6
BLOCK_TEXTS = 20_000  # Cut into words at a time, which bounds the memory.
_FEW_WORDS = 200  # Python looks up so many before polars has read through all the known ones.


class _Index(NamedTuple):
    """From the numbers of words to those of terms.

    alone: the term that each word is, or NONE. The pairs that start with word w are those from
    first_pair[w] up to first_pair[w + 1], in the order of their `second` word.
    """

    alone: Indices
    first_pair: Indices
    second: Indices
    pair_term: Indices


class Vocabulary:
    """Counts `terms` in texts. A pair is written as its two words with a space between them."""

    def __init__(self, terms: tuple[str, ...]) -> None:
        halves = pl.Series(terms, dtype=pl.String).str.splitn(" ", 2).struct.unnest()
        self.size = len(terms)
        self._words = pl.Enum(pl.concat(halves.get_columns()).drop_nulls().unique())
        n_words = len(self._words.categories)
        first, second = (_numbers(half, self._words) for half in halves)
        alone, singles = np.full(n_words, NONE), np.flatnonzero(second == NONE)
        alone[first[singles]] = singles
        pairs = np.lexsort((second, first))
        pairs = pairs[second[pairs] != NONE]
        first_pair = np.searchsorted(first[pairs], np.arange(n_words + 1))
        self._index = _Index(alone, first_pair, second[pairs], pairs)

    def count(self, texts: pl.Series) -> SparseRows:
        """How often each text has each term."""
        parts = blocks(len(texts), BLOCK_TEXTS) or [slice(0)]
        with Threads(pl.thread_pool_size()) as threads:  # polars takes one for each operation.
            return stacked(threads.map(lambda part: self._count_block(texts[part]), parts))

    def _count_block(self, texts: pl.Series) -> SparseRows:
        words, lengths = words_of(texts)
        most = 2 * len(words)
        starts, columns = np.zeros(len(texts) + 1, np.intp), np.empty(most, np.uint32)
        counts = SparseRows(starts, columns, np.empty(most), self.size)
        _count(self._numbers(words), lengths, self._index, np.full(self.size, NONE), counts)
        return counts._replace(columns=columns[: starts[-1]], values=counts.values[: starts[-1]])

    def _numbers(self, words: pl.Series) -> Indices:
        if len(words) > _FEW_WORDS:
            return _numbers(words, self._words)
        return np.array([self._number_of.get(word, NONE) for word in words.to_list()], np.intp)

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self._words.categories.to_list())}


def common_terms(texts: pl.Series, fewest: int, most: int) -> tuple[tuple[str, ...], Floats]:
    """The `most` terms that most texts have, if `fewest` have them, and each one's rarity.

    rarity = 1 + log((1 + texts) / (1 + texts with the term)), the inverse document frequency.
    A pair gets only a share of that: it is rarer than its words, and would outweigh them.
    """
    texts = texts.gather_every(1 + len(texts) // MOST_TEXTS_SURVEYED)
    words, lengths = words_of(texts)
    distinct = words.unique().sort()
    number, row = _numbers(words, pl.Enum(distinct)), np.repeat(np.arange(len(texts)), lengths)
    # One key for each term: a word's number, and after those, one for each possible pair.
    in_one_text = row[:-1] == row[1:]
    pairs = ((number[:-1] + 1) * len(distinct) + number[1:])[in_one_text]
    found = pl.DataFrame(
        {"key": np.append(number, pairs), "row": np.append(row, row[1:][in_one_text])}
    )
    keys, n_texts = np.unique(found.unique()["key"].to_numpy(), return_counts=True)
    top = np.argsort(-n_texts, kind="stable")[: min(most, np.count_nonzero(n_texts >= fewest))]
    first, last = np.divmod(keys[top], max(len(distinct), 1))
    before = pl.concat([pl.Series([""]), (distinct + " ").alias("")])
    terms = before.gather(first) + distinct.gather(last)
    rarity = 1 + np.log((1 + len(texts)) / (1 + n_texts[top]))
    return tuple(terms.to_list()), rarity * np.where(first > 0, SHARE_OF_PAIRS, 1)


def tf_idf(counts: SparseRows, rarity: Floats) -> SparseRows:
    """(1 + log count) × rarity, with each row scaled to a length of 1. It overwrites `counts`."""
    _weigh(counts, rarity)
    return counts


def _numbers(words: pl.Series, known: pl.Enum) -> Indices:
    """Each word's position among the known ones, or NONE."""
    positions = words.cast(known, strict=False).to_physical().cast(pl.Int64).fill_null(NONE)
    return positions.to_numpy(writable=True)


@kernel
def _count(
    words: Indices, lengths: Indices, index: _Index, entry_of: NDArray[np.intp], counts: SparseRows
) -> None:
    """entry_of: for each term, its latest entry in `counts`. At first it is NONE for all."""
    position, n_entries = 0, 0
    for row in range(len(lengths)):
        previous = NONE
        for word in words[position : position + lengths[row]]:
            single = pair = NONE
            if word != NONE:
                single = index.alone[word]
            if word != NONE and previous != NONE:
                low, end = index.first_pair[previous], index.first_pair[previous + 1]
                size = end - low
                while size > 1:  # Bisection, in the form that compiles without a branch.
                    half = size // 2
                    low += half * (index.second[np.uintp(low + half)] <= word)
                    size -= half
                if size and index.second[low] == word:
                    pair = index.pair_term[low]
            for term in (single, pair):
                if term == NONE:
                    continue
                if entry_of[term] < counts.starts[row]:
                    entry_of[term] = n_entries
                    counts.columns[n_entries], counts.values[n_entries] = term, 0
                    n_entries += 1
                counts.values[entry_of[term]] += 1
            previous = word
        position += lengths[row]
        counts.starts[row + 1] = n_entries


@kernel
def _weigh(counts: SparseRows, rarity: Floats) -> None:
    for row in range(len(counts.starts) - 1):
        entries, squares = range(counts.starts[row], counts.starts[row + 1]), 0.0
        for entry in entries:
            count = counts.values[entry]
            frequency = 1.0 if count == 1 else 1 + np.log(count)
            counts.values[entry] = frequency * rarity[counts.columns[entry]]
            squares += counts.values[entry] ** 2
        for entry in entries:
            counts.values[entry] /= np.sqrt(squares)
