"""Free text in SQL, on the two databases that can find the very words of `derived.tokens`.

A text becomes a list of words, and then of terms: its words and its pairs of words. A model of all
terms counts those that it knows, each under its number in the vocabulary, from 1.
"""

import json
import re
import sys
from collections.abc import Sequence
from functools import cache
from hashlib import md5
from typing import ClassVar

from clearwood._types import Floats
from clearwood.derived.tokens import LETTER, UNSPACED, WORD
from clearwood.export.dialects import Dialect, DuckDB, PostgreSQL
from clearwood.table.forks import require_polars

# A capital sigma becomes ς at the end of a word, and σ elsewhere (the Unicode Standard, section
# 3.13, Final_Sigma). Accents, and the marks that may stand inside a word, are passed over.
_CASED, _PASSED = r"\p{Lu}\p{Ll}\p{Lt}", r"\p{Mn}\p{Me}\p{Cf}\p{Lm}\p{Sk}'.:·‘’"
_FINAL_SIGMA = rf"([{_CASED}][{_PASSED}]*)Σ([{_PASSED}]*(?:[^{_CASED}{_PASSED}]|$))"


class WordWriter:
    """Each method gives SQL, and takes the names of values that earlier ones gave."""

    dialect: ClassVar[Dialect]

    def words(self, text: str, vocabulary: Sequence[str]) -> str:
        raise NotImplementedError

    def with_pairs(self, words: str) -> str:
        raise NotImplementedError

    def contains(self, terms: str, term: str) -> str:
        raise NotImplementedError

    def counts(self, terms: str, vocabulary: Sequence[str]) -> str:
        """A map from the number of each known term to how often it occurs."""
        raise NotImplementedError

    def numbers(self, counts: str) -> str:
        raise NotImplementedError

    def tf_idf(self, counts: str, rarity: Floats) -> str:
        """(1 + ln count) × rarity for each of the `numbers`."""
        raise NotImplementedError

    def score(self, numbers: str, tf_idf: str, weights: Floats) -> str:
        """The sum of TF-IDF × weight, over the length of the TF-IDF. Without terms it is 0."""
        raise NotImplementedError


class _InDuckDB(WordWriter):
    dialect = DuckDB()

    def words(self, text: str, vocabulary: Sequence[str]) -> str:
        # DuckDB's lower() takes one letter at a time, and gives one letter for each.
        text, literal = (
            f"replace(nfc_normalize({text}), 'İ', 'i' || chr(775))",
            self.dialect.literal,
        )
        if any("σ" in term or "ς" in term for term in vocabulary):
            text = rf"regexp_replace({text}, {literal(_FINAL_SIGMA)}, '\1ς\2', 'g')"
        pattern = literal(_escaped(WORD, r"\x{{{:x}}}"))
        return f"regexp_extract_all(replace(lower({text}), '’', ''''), {pattern})"

    def with_pairs(self, words: str) -> str:
        pairs = (
            f"list_transform(list_zip({words}, {words}[2:], true), lambda _: _[1] || ' ' || _[2])"
        )
        return f"list_concat({words}, {pairs})"

    def contains(self, terms: str, term: str) -> str:
        return f"COALESCE(list_contains({terms}, {self.dialect.literal(term)}), FALSE)"

    def counts(self, terms: str, vocabulary: Sequence[str]) -> str:
        # DuckDB searches a MAP or an ENUM from end to end, so this is a hash table made of text:
        # buckets such as ",refund=12,not good=7", with a bar between them.
        buckets = [""] * (1 + len(vocabulary) // 8)
        for place, term in enumerate(vocabulary, 1):
            digest = md5(term.encode(), usedforsecurity=False).hexdigest()
            buckets[int(digest[:6], 16) % len(buckets)] += f",{term}={place}"
        table = f"string_split({self.dialect.literal('|'.join(buckets))}, '|')"
        bucket = f"list_extract({table}, 1 + CAST('0x' || md5(_)[:6] AS BIGINT) % {len(buckets)})"
        number = f"TRY_CAST(split_part(split_part({bucket}, ',' || _ || '=', 2), ',', 1) AS BIGINT)"
        return f"list_histogram(list_transform({terms}, lambda _: {number}))"

    def numbers(self, counts: str) -> str:
        return f"map_keys({counts})"

    def tf_idf(self, counts: str, rarity: Floats) -> str:
        rarities = f"list_select({self._array(rarity)}, map_keys({counts}))"
        pairs = f"list_zip(map_values({counts}), {rarities})"
        return f"list_transform({pairs}, lambda _: (1 + ln(_[1])) * _[2])"

    def score(self, numbers: str, tf_idf: str, weights: Floats) -> str:
        total = f"list_dot_product({tf_idf}, list_select({self._array(weights)}, {numbers}))"
        length = f"sqrt(list_dot_product({tf_idf}, {tf_idf}))"
        return f"CASE WHEN len({tf_idf}) > 0 THEN {total} / {length} ELSE 0 END"

    def _array(self, values: Floats) -> str:
        return f"CAST('{values.tolist()}' AS DOUBLE[])"


class _InPostgreSQL(WordWriter):
    dialect = PostgreSQL()

    def words(self, text: str, vocabulary: Sequence[str]) -> str:
        # ICU's lower case is Unicode's own, whatever the server's locale.
        lowered = f"""lower(normalize({text}, NFC) COLLATE "und-x-icu") COLLATE "C\""""
        # Of two branches, the longer match wins here, and the first in the model.
        word = f"[{UNSPACED}]|(?![{UNSPACED}])[{_letters()}]+(?:'t)?"
        pattern = self.dialect.literal(_escaped(word, r"\U{:08x}"))
        matches = f"regexp_matches(replace({lowered}, '’', ''''), {pattern}, 'g')"
        return f"ARRAY(SELECT _.word[1] FROM {matches} AS _(word))"

    def with_pairs(self, words: str) -> str:
        pairs = f"unnest({words}, {words}[2:]) AS _(first, second) WHERE _.second IS NOT NULL"
        return f"{words} || ARRAY(SELECT _.first || ' ' || _.second FROM {pairs})"

    def contains(self, terms: str, term: str) -> str:
        return f"{self.dialect.literal(term)} = ANY({terms})"

    def counts(self, terms: str, vocabulary: Sequence[str]) -> str:
        numbers = {term: number for number, term in enumerate(vocabulary, 1)}
        known = f"{self.dialect.literal(json.dumps(numbers, ensure_ascii=False))}::jsonb"
        counted = f"SELECT {known} ->> _.term, count(*) FROM unnest({terms}) AS _(term) GROUP BY 1"
        found = f"({counted}) AS _(number, times) WHERE _.number IS NOT NULL"
        return f"(SELECT jsonb_object_agg(_.number, _.times) FROM {found})"

    def numbers(self, counts: str) -> str:
        return f"ARRAY(SELECT _.key::int FROM jsonb_each_text({counts}) AS _)"

    def tf_idf(self, counts: str, rarity: Floats) -> str:
        value = f"(1 + ln(_.value::float8)) * {self._array(rarity)}[_.key::int]"
        return f"ARRAY(SELECT {value} FROM jsonb_each_text({counts}) AS _)"

    def score(self, numbers: str, tf_idf: str, weights: Floats) -> str:
        score = f"sum(_.value * {self._array(weights)}[_.number]) / sqrt(sum(_.value * _.value))"
        return f"(SELECT COALESCE({score}, 0) FROM unnest({numbers}, {tf_idf}) AS _(number, value))"

    def _array(self, values: Floats) -> str:
        return f"('{{{', '.join(map(repr, values.tolist()))}}}'::float8[])"


WORD_WRITERS = {writer.dialect.title: writer for writer in (_InDuckDB(), _InPostgreSQL())}


@cache
def _letters() -> str:
    """The model's letters as ranges, since PostgreSQL knows no Unicode properties."""
    require_polars()
    import polars as pl

    everything = "".join(map(chr, (*range(0xD800), *range(0xE000, sys.maxunicode + 1))))
    runs = pl.Series([everything]).str.extract_all(f"{LETTER}+")[0]
    return "".join(run if len(run) < 3 else f"{run[0]}-{run[-1]}" for run in runs)


def _escaped(pattern: str, escape: str) -> str:
    """A pattern in ASCII, which no editor will normalise."""
    return re.sub(r"[^\0-\x7f]", lambda found: escape.format(ord(found[0])), pattern)
