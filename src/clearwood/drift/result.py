"""What `check` returns, as objects, as text and as plain values."""

import math
import textwrap
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from clearwood._text import counted, printable, tabulate
from clearwood.metrics.registry import METRICS, metric_for

_WIDTH = 100
_MOST_COLUMNS, _MOST_GROUPS = 30, 12  # In the text.
_OWN_TITLES = {"coverage": "Coverage of the intervals", "cost_per_row": "Cost per row"}


class Bin(NamedTuple):
    """A range or a category of one column, with its share of the rows in training and now."""

    label: str
    before: float
    now: float


@dataclass(frozen=True)
class Drift:
    """One column that has changed. message: how and by how much, with the column's name.

    kind: of its chief change: "unit", "shift", "range", "gaps", "new_categories", "shares", "swap",
        or "type" where the model would refuse the column.
    size: how far the column has moved, as Cohen's h: 0.2 is small, 0.8 large, 3.14 the most.
    effect: the mean change of the predictions that is due to it; None if that was not measured.
    """

    column: str
    kind: str
    message: str
    size: float
    effect: float | None = None
    bins: tuple[Bin, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class GroupScores:
    """The scores on the rows that have one value of the `by` column."""

    name: str
    n_rows: int
    scores: dict[str, float]


@dataclass(frozen=True, repr=False)
class Check:
    """drift: the columns that have changed, the one that moves the predictions most first.

    measure: what their effects are changes of: "prediction", "probability" or "label".
    has_profile: False if the model remembers nothing to compare the columns with.
    scores: by metric, on the `n_scored` rows that have a target; empty if none has.
    training_scores: the same on unseen rows at training; empty unless `train` made the model.
    worse: the metrics that have worsened by more than chance would explain.
    groups: the scores for each value of the column `by`, the weakest first.
    notes: what deserves a look but is no drift.
    """

    n_rows: int
    n_columns: int
    drift: tuple[Drift, ...]
    measure: str
    has_profile: bool
    notes: tuple[str, ...]
    n_scored: int = 0
    scores: dict[str, float] = field(default_factory=dict)
    training_scores: dict[str, float] = field(default_factory=dict)
    worse: tuple[str, ...] = ()
    by: str | None = None
    groups: tuple[GroupScores, ...] = ()

    @property
    def verdict(self) -> str:
        """In one sentence."""
        if not (self.has_profile or self.drift):
            return "The model has no profile of its training columns, so drift cannot be checked."
        columns, rows = counted(self.n_columns, "column"), counted(self.n_rows, "row")
        if not self.drift:
            return f"No drift in {rows} of {columns}."
        return f"Drift in {len(self.drift):,} of {columns}, in {rows}."

    def effect_in_words(self, drift: Drift) -> str:
        if drift.kind == "type":
            return "The file cannot be predicted as it is."
        if drift.effect is None:
            return ""
        if drift.effect == 0:
            return "It moves no prediction."
        if self.measure == "prediction":
            return f"It moves the prediction by {_figure(drift.effect, 3)} on average."
        if self.measure == "label":
            return f"It changes the prediction for {drift.effect:.1%} of the rows."
        return f"It moves the probabilities by {100 * drift.effect:.2g} points on average."

    def score_rows(self) -> list[tuple[str, str, str, bool]]:
        """For each metric: its title, its value now and at training, and whether it is worse."""
        return [
            (title(name), _figure(now), _figure(self.training_scores.get(name)), name in self.worse)
            for name, now in self.scores.items()
        ]

    def group_rows(self) -> list[tuple[str, ...]]:
        """A header, and a row for each group."""
        chief = ("accuracy", "log_loss", "roc_auc", "r2", "rmse", "mae", *_OWN_TITLES)
        names = [name for name in self.scores if name in chief]
        rows = [
            (each.name, f"{each.n_rows:,}", *(_figure(each.scores[name]) for name in names))
            for each in self.groups
        ]
        return [(str(self.by), "Rows", *map(title, names)), *rows]

    def as_text(self) -> str:
        """The drift and the scores, and last, where it stays on the screen, the verdict."""
        parts = [
            _wrapped(f"{number}. {each.message} {self.effect_in_words(each)}", "   ")
            for number, each in enumerate(self.drift[:_MOST_COLUMNS], 1)
        ]
        if len(self.drift) > _MOST_COLUMNS:
            parts.append(f"And {len(self.drift) - _MOST_COLUMNS:,} more, which --json lists.")
        if self.scores:
            header = (f"On {counted(self.n_scored, 'row')}", "Now", "At training", "")
            rows = [header, *((*row[:3], "worse" * row[3]) for row in self.score_rows())]
            parts.append(tabulate(row if self.training_scores else row[:2] for row in rows))
        if self.groups:
            others = len(self.groups) - _MOST_GROUPS
            rest = f"\nThe other {others:,} groups score at least as well." * (others > 0)
            parts.append(tabulate(self.group_rows()[: _MOST_GROUPS + 1]) + rest)
        worse = " The scores are worse than at training." * bool(self.worse)
        return "\n\n".join([*parts, _wrapped(self.verdict + worse)])

    def as_json(self) -> dict[str, Any]:
        """Values that `json.dumps` takes. A score that the rows do not define is None."""
        return {
            "rows": self.n_rows,
            "has_profile": self.has_profile,
            "drift": [
                {key: value for key, value in vars(each).items() if key != "bins"}
                for each in self.drift
            ],
            "effect_on": self.measure,
            "scored_rows": self.n_scored,
            "scores": _plain(self.scores),
            "training_scores": _plain(self.training_scores),
            "worse": list(self.worse),
            "groups": [asdict(each) | {"scores": _plain(each.scores)} for each in self.groups],
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return "\n".join([self.as_text(), *(_wrapped(f"Note: {note}") for note in self.notes)])


def title(name: str) -> str:
    """Of a score, for people."""
    return _OWN_TITLES.get(name) or (METRICS.get(name) or metric_for(name, "regression")).title


def _figure(value: float | None, digits: int = 4) -> str:
    if value is None or not math.isfinite(value):
        return "" if value is None else "undefined"
    if abs(value) >= 10**digits:
        return f"{value:,.0f}"
    return (
        f"{value:z.3f}"
        if value == 0 or 0.1 <= abs(value) <= 1
        else f"{value:.{digits - (abs(value) < 1)}g}"
    )


def _plain(scores: dict[str, float]) -> dict[str, float | None]:
    return {name: value if math.isfinite(value) else None for name, value in scores.items()}


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
