"""Each feature in SQL: an input as it is read from the table, or a column derived from one."""

from functools import cache

from clearwood.derived import Calendar, Statistics, TextScore, Words
from clearwood.derived.calendar import CATEGORIES
from clearwood.errors import ExportError
from clearwood.export.cases import MOST_TESTS, Key, lookup_case
from clearwood.export.dialects import BREAK, Dialect
from clearwood.export.inputs import text_refusal
from clearwood.export.scoring import unused_prefix
from clearwood.export.sql_inputs import READERS
from clearwood.export.sql_words import WORD_WRITERS, WordWriter
from clearwood.export.steps import Expression, Steps
from clearwood.table.schema import Column, Schema

SOURCE = "clearwood_row"  # What the query calls the user's table.
_OFFSETS_PER_LINE = 2


class FeatureWriter:
    """Defines a feature in `steps` when its name is first asked for."""

    def __init__(self, schema: Schema, flags: set[int], dialect: Dialect) -> None:
        self.schema, self.flags, self.dialect = schema, flags, dialect
        self.steps = Steps(unused_prefix("score_", [each.name for each in schema.features]))
        self.name, self.local_time = cache(self._feature), cache(self._local_time)
        self.terms, self.tf_idf = cache(self._terms), cache(self._tf_idf)
        self._read: set[int] = set()
        self._taken = set(map(dialect.identity, schema.names))

    @property
    def used(self) -> list[Column]:
        """The input columns that the query reads."""
        return [self.schema.columns[index] for index in sorted(self._read)]

    def _input(self, position: int) -> str:
        column = self.schema.columns[position]
        name = self.dialect.name(column.name)
        if position not in self._read:
            self._read.add(position)
            reader = READERS[self.dialect.title]
            texts = reader.steps(column, f"{SOURCE}.{name}", is_flag=position in self.flags)
            self.steps.define(name, list(map(Expression, texts)))
        return name

    def _feature(self, feature: int) -> str:
        column = self.schema.features[feature]
        if column.kind == "text":
            raise ExportError(f"A form can read the text {column.name!r} only through its words.")
        if feature < len(self.schema.columns):
            return self._input(feature)

        derivation, place = self.schema.origins[feature - len(self.schema.columns)]
        match derivation:
            case Calendar():
                return self._calendar_part(column, derivation, derivation.parts[place])
            case Statistics():
                key = Key(self.name(derivation.source), derivation.column)
                dialect = self.dialect.for_tests(len(derivation.values))
                case = lookup_case([key], derivation.values[:, place], dialect)
                return self._define(column.name, case, key.name)
            case Words():
                terms = self.terms(derivation)
                test = self._word_writer(derivation).contains(terms, derivation.terms[place])
                return self._define(column.name, test, terms)
            case TextScore():
                reads = self.tf_idf(derivation)
                score = self._word_writer(derivation).score(*reads, derivation.weights[:, place])
                return self._define(column.name, score, *reads)
        raise ExportError(f"SQL cannot work out the derived column {column.name!r}.")

    def _define(self, wanted: str, text: str, *reads: str) -> str:
        """A value under a name that says what it is, unless the database would confuse that."""
        if (identity := self.dialect.identity(wanted)) in self._taken:
            return self.steps.named(text, *reads)
        self._taken.add(identity)
        return self.steps.define(self.dialect.name(wanted), [Expression(text, reads)])

    def _local_time(self, calendar: Calendar) -> str:
        """A date as a timestamp on the clocks of its own zone."""
        seconds, number = self.name(calendar.source), self.dialect.number
        if calendar.offsets.any():
            *offsets, offset = map(number, calendar.offsets.tolist())
            changes = map(number, calendar.changes.tolist())
            whens = [
                f"WHEN {seconds} < {at} THEN {by}" for at, by in zip(changes, offsets, strict=True)
            ]
            if whens:
                starts = range(0, len(whens), _OFFSETS_PER_LINE)
                lines = [f"  {' '.join(whens[at : at + _OFFSETS_PER_LINE])}" for at in starts]
                offset = BREAK.join(["CASE", *lines, f"  ELSE {offset}", "END"])
            name = f"local seconds of {calendar.column.name}"
            seconds = self._define(name, f"{seconds} + {offset}", seconds)
        timestamp = self.dialect.timestamp.format(seconds)
        return self._define(f"local time of {calendar.column.name}", timestamp, seconds)

    def _calendar_part(self, column: Column, calendar: Calendar, part: str) -> str:
        moment = self.local_time(calendar)
        text = self.dialect.calendar_part(part, moment)
        if column.is_categorical and isinstance(CATEGORIES[part][0], str):
            whens = [
                f"  WHEN {number} THEN {self.dialect.literal(name)}"
                for number, name in enumerate(column.categories, 1)
            ]
            text = BREAK.join([f"CASE {text}", *whens, "END"])
        return self._define(column.name, text, moment)

    def _word_writer(self, derivation: Words | TextScore) -> WordWriter:
        if self.dialect.title not in WORD_WRITERS:
            raise text_refusal(derivation.column, self.dialect.title)
        return WORD_WRITERS[self.dialect.title]

    def _terms(self, derivation: Words | TextScore) -> str:
        """A text's words and its pairs of words, as one list."""
        column, text = derivation.column, self._input(derivation.source)
        writer = self._word_writer(derivation)
        words = self._define(f"words in {column.name}", writer.words(text, derivation.terms), text)
        return self._define(f"terms in {column.name}", writer.with_pairs(words), words)

    def _tf_idf(self, derivation: TextScore) -> tuple[str, str]:
        """Two lists: the numbers of a text's known terms, and the TF-IDF of each before scaling."""
        name, terms = derivation.column.name, self.terms(derivation)
        if (size := derivation.weights.size) > MOST_TESTS:
            raise ExportError(
                f"The words of {name!r} have {size:,} weights, and more than {MOST_TESTS:,} are "
                "too many for a database. Ship the model file, or fit a single tree."
            )
        writer = self._word_writer(derivation)
        counts = self._define(f"counts in {name}", writer.counts(terms, derivation.terms), terms)
        numbers = self._define(f"term numbers in {name}", writer.numbers(counts), counts)
        values = writer.tf_idf(counts, derivation.rarity)
        return numbers, self._define(f"TF-IDF in {name}", values, counts)
