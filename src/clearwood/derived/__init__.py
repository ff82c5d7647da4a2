"""Derived columns: what a model works out from dates, free text and columns of many names.

Each derivation is plain data, and part of the model's schema. It has the position of its `source`
among the input columns, the `columns` that it adds to the matrix, and `compute`, which gives them.

    calendar.py     Calendar: a date's hour, weekday, day, month and day of the year
    statistics.py   Statistics: each name's effect on the target, and its count
    words.py        Words: whether a text contains each of some words or pairs
    text_score.py   TextScore: a linear model of all of a text's words and pairs

`learning.py` chooses and learns them from the training rows.
"""

from clearwood.derived.calendar import Calendar
from clearwood.derived.derivation import Derivation
from clearwood.derived.statistics import Statistics
from clearwood.derived.text_score import TextScore
from clearwood.derived.words import Words

__all__ = ["Calendar", "Derivation", "Statistics", "TextScore", "Words"]
