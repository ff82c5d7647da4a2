"""Probabilities that mean what they say, and the cut-off at which acting on one pays."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearwood._archive import checked_array
from clearwood._checks import check_number, suggest
from clearwood._text import quoted, shorten
from clearwood._types import Floats, Indices
from clearwood.base import Classifier
from clearwood.errors import DataError, ParameterError
from clearwood.forms import LEAST_PROBABILITY, Form, Link
from clearwood.losses import sigmoid, softmax
from clearwood.models.wrappers.examples import Examples
from clearwood.models.wrappers.scaling import Scaling, fit_scaling, scores_of, summed_log_loss
from clearwood.models.wrappers.wrapper import OutOfFold, Wrapper, finite
from clearwood.splitting import Split

MISTAKES = ("missed", "false_alarm")
LEAST_GAIN = 0.002  # The share of the log-loss that a calibration must save to be kept.
_BANDWIDTH = 1.0  # In log-odds: how near to the cut-off a row must be to have a say in it.
_MOST_LOG_ODDS = math.log(1 / LEAST_PROBABILITY - 1)


class ClassifierWrapper(Wrapper, Classifier):
    """A wrapper that learns from a classifier's out-of-fold probabilities."""

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        self.check_fitted()
        return self._converted(self._probabilities(self.model_, X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class: by the threshold if there is one, and else the likeliest."""
        return self._labels([self._chosen(self.predict_proba(X))])

    def _chosen(self, probabilities: Floats) -> Indices:
        return probabilities.argmax(axis=1)

    def _outcome(self, answer: Floats, rows: str) -> str:
        (code,) = self._chosen(answer[None])
        share = ">99%" if 0.995 <= answer[code] < 1 else f"{answer[code]:.0%}"
        return f"{self.classes_[code]}  ({share} estimated, {rows})"

    def _check_model(self) -> None:
        super()._check_model()
        has_scores = any(
            hasattr(self.model, each) for each in ("predict_proba", "decision_function")
        )
        if not (has_scores and getattr(self.model, "gives_probabilities", True)):
            name = (
                self.model.name if isinstance(self.model, Classifier) else type(self.model).__name__
            )
            raise ParameterError(
                f"{name} gives no probabilities, which calibration and a threshold need. Use a "
                "model with predict_proba."
            )

    def _adopt(self, examples: Examples | None = None) -> None:
        super()._adopt(examples)
        if isinstance(self.model_, Classifier):
            self.classes_, self.positive_ = self.model_.classes_, self.model_.positive_
        elif examples is not None:
            self._learn_targets(examples.y[:, None], np.flatnonzero(examples.weight))

    def _codes(self, labels: NDArray[Any]) -> Indices:
        return self._encode_targets(labels[:, None])[0]

    def _folds(self, examples: Examples, cv: Any) -> list[Split]:
        strata, counts = np.zeros(len(examples), np.intp), examples.weight > 0
        strata[counts] = self._codes(examples.y[counts])
        return examples.folds(cv, self.random_state, strata)

    def _answer_fold(self, examples: Examples, split: Split) -> tuple[Indices, Floats, Floats]:
        # A row of a class that the fold lacks says nothing about a model of all the classes.
        train, test = split
        learnt = np.unique(self._codes(examples.y[train]))
        test = test[np.isin(self._codes(examples.y[test]), learnt)]
        if len(learnt) < 2 or not len(test):
            return test[:0], np.empty((0, len(self.classes_))), np.empty((0, 0))
        model = examples.take(train).fit(self.model)
        probabilities = self._probabilities(model, examples.take(test).X, learnt)
        return test, probabilities, np.empty((len(test), 0))

    def _probabilities(self, model: Any, X: Any, learnt: Indices | None = None) -> Floats:
        """A model's probabilities for all our classes. A raw score is taken for log-odds."""
        if hasattr(model, "predict_proba"):
            found = np.asarray(model.predict_proba(X), dtype=np.float64)
        else:
            raw = np.asarray(model.decision_function(X), dtype=np.float64)
            found = softmax(raw) if raw.ndim == 2 else sigmoid(np.column_stack([-raw, raw]))
        columns = np.arange(len(self.classes_)) if learnt is None else learnt
        if hasattr(model, "classes_") and not np.array_equal(model.classes_, self.classes_):
            columns = self._codes(np.asarray(model.classes_))
        if found.shape[1:] != columns.shape:
            raise ParameterError(
                f"{type(model).__name__} must give a column for each of its {len(columns)} "
                f"classes, but its probabilities have the shape {found.shape}."
            )
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, columns] = found
        return probabilities

    def _evidence(self, examples: Examples, held_out: OutOfFold) -> tuple[Floats, Indices, Floats]:
        """The held-out rows' scores, classes and weights. A row weighs 1 or more on average."""
        weight = examples.weight[held_out.rows]
        weight = weight / min(weight.mean(), 1) if len(weight) else weight
        return scores_of(held_out.answers), self._codes(examples.y[held_out.rows]), weight

    def state(self) -> dict[str, Any]:
        positive = {"positive": self.positive_, "positive_is_given": self.positive_is_given_}
        return super().state() | positive

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if state["positive"] not in (None, *self.classes_.tolist()):
            raise ValueError("its class of interest is none of its classes")
        self.positive_, self.positive_is_given_ = (
            state["positive"],
            bool(state["positive_is_given"]),
        )


@dataclass(repr=False, eq=False)
class CalibratedClassifier(ClassifierWrapper):
    """A classifier whose probabilities are corrected, so that of its rows at 30%, 30% come true.

    The correction is learnt from out-of-fold probabilities, and applied to a model of all rows. It
    can harm a model that needs none, so it is kept only if it lowers the log-loss on folds that it
    was not learnt from. `is_corrected_` says whether it was.

    cv: a number of folds, or (train, test) pairs of row numbers.
    """

    model: Any
    _: KW_ONLY
    cv: Any = 5
    random_state: Any = 0

    def fit_examples(self, examples: Examples) -> OutOfFold:
        held_out = self._fit_inner(examples, self.cv)
        evidence = self._evidence(examples, held_out)
        self.scaling_: Scaling | None = None
        if _scaling_helps(*evidence, held_out.fold):
            self.scaling_ = fit_scaling(*evidence)
        return held_out._replace(answers=self._converted(held_out.answers))

    @property
    def is_corrected_(self) -> bool:
        return self.scaling_ is not None

    def _converted(self, answers: Floats) -> Floats:
        return answers if self.scaling_ is None else self.scaling_.probabilities(answers)

    def form(self) -> Form | None:
        if (inner := self._inner_form()) is None:
            return None
        return Link(inner) if self.scaling_ is None else self.scaling_.around(inner)

    def _words(self) -> str:
        if self.scaling_ is None:
            return "Its probabilities are kept: calibrating them gained nothing on held-out rows."
        scale, shift = self.scaling_
        if len(shift) == 2:
            return (
                f"Its probabilities are calibrated: the log-odds of {self.classes_.tolist()[1]!r} "
                f"become {scale:.3g} times the model's, {shift[1] - shift[0]:+.3g}."
            )
        return (
            f"Its probabilities are calibrated: their logarithms are multiplied by {scale:.3g}, "
            "and shifted for each class."
        )

    def state(self) -> dict[str, Any]:
        return super().state() | {"scaling": self.scaling_ and self.scaling_._asdict()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.scaling_ = None
        if (saved := state["scaling"]) is not None:
            shift = checked_array(saved["shift"], np.float64, len(self.classes_))
            self.scaling_ = Scaling(finite(saved["scale"]), np.array(list(map(finite, shift))))


def _scaling_helps(scores: Floats, codes: Indices, weight: Floats, fold: Indices) -> bool:
    """Whether each fold's rows gain from a scaling that is learnt from the other folds."""
    if len(np.unique(codes)) < 2:
        return False
    if fold.min() == fold.max():
        fold = np.arange(len(fold)) * 2 // len(fold)
    loss = 0.0
    for tested in (fold == number for number in np.unique(fold)):
        scaling = fit_scaling(scores[~tested], codes[~tested], weight[~tested])
        loss += summed_log_loss(scaling.of(scores[tested]), codes[tested], weight[tested])
    return loss < (1 - LEAST_GAIN) * summed_log_loss(scores, codes, weight)


@dataclass(repr=False, eq=False)
class ThresholdClassifier(ClassifierWrapper):
    """A classifier of two classes that flags a row wherever that costs less than passing it over.

    It predicts `positive_` where the model's probability of that class is at least `threshold_`,
    which is chosen on out-of-fold probabilities. The probabilities themselves stay the model's.

    costs: of a positive row that is "missed", and of a "false_alarm". One that is left out is 1.
    positive: the class to flag; by default the rarer.
    cv: a number of folds, or (train, test) pairs of row numbers.
    """

    model: Any
    costs: Mapping[str, float] | None = None
    _: KW_ONLY
    positive: Any = None
    cv: Any = 5
    random_state: Any = 0

    def fit_examples(self, examples: Examples) -> OutOfFold:
        self.costs_ = checked_costs(self.costs)
        held_out = self._fit_inner(examples, self.cv)
        scores, codes, weight = self._evidence(examples, held_out)
        log_odds = scores[:, 1] if self.flagged_code_ == 1 else -scores[:, 1]
        is_positive = codes == self.flagged_code_
        self.threshold_ = cheapest_threshold(log_odds, is_positive, weight, self.costs_)
        return held_out

    def _adopt(self, examples: Examples | None = None) -> None:
        super()._adopt(examples)
        labels = self.classes_.tolist()
        if len(labels) != 2:
            raise DataError(
                "Only binary classification is supported. A threshold parts two classes, but the "
                f"target has {'one class' if len(labels) == 1 else len(labels)}: {quoted(labels)}. "
                "Make it say whether a row is of the class to flag."
            )
        if self.positive is not None:
            if self.positive not in labels:
                raise ParameterError(
                    f"positive is {shorten(self.positive)}, but the classes are {quoted(labels)}."
                )
            self.positive_, self.positive_is_given_ = labels[labels.index(self.positive)], True
        self.flagged_code_ = labels.index(self.positive_)

    def _chosen(self, probabilities: Floats) -> Indices:
        is_flagged = probabilities[:, self.flagged_code_] >= self.threshold_
        return np.where(is_flagged, self.flagged_code_, 1 - self.flagged_code_)

    def form(self) -> Form | None:
        inner = self._inner_form()
        return inner and Link(inner, threshold=self.threshold_, positive=self.flagged_code_)

    def _words(self) -> str:
        flagged = shorten(self.classes_.tolist()[self.flagged_code_])
        return (
            f"It predicts {flagged} where the probability of that class is at "
            f"least {self.threshold_:.3g}, since missing one costs {self.costs_['missed']:,.6g} "
            f"and a false alarm {self.costs_['false_alarm']:,.6g}."
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "threshold": self.threshold_,
            "flagged_code": self.flagged_code_,
            "costs": self.costs_,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.threshold_, self.costs_ = finite(state["threshold"]), checked_costs(state["costs"])
        self.flagged_code_ = (0, 1).index(state["flagged_code"])


def checked_costs(costs: Any) -> dict[str, float]:
    """The cost of each of the two mistakes."""
    if not isinstance(costs, Mapping | None):
        raise ParameterError(
            f"costs must be a dict, such as {{'missed': 10, 'false_alarm': 1}}, not {costs!r}."
        )
    for name, cost in (costs or {}).items():
        if name not in MISTAKES:
            raise ParameterError(f"There is no cost named {name!r}. {suggest(name, MISTAKES)}")
        check_number(f"The cost {name!r}", cost, above=0)
    return {name: float((costs or {}).get(name, 1)) for name in MISTAKES}


def cheapest_threshold(
    log_odds: Floats, is_positive: NDArray[np.bool_], weight: Floats, costs: Mapping[str, float]
) -> float:
    """The model's probability at which a row's true odds are false_alarm / missed.

    From those odds on, flagging is the cheaper choice (Elkan 2001). The cut-off that happens to
    cost least on the held-out rows hangs on a few of them. A logistic regression finds the place
    with less noise: first one of all rows, then two of the rows near the cut-off so far.
    """
    break_even = math.log(costs["false_alarm"]) - math.log(costs["missed"])
    scale, shift = 1.0, 0.0  # The true log-odds are taken to be scale × log_odds + shift.
    for bandwidth in (math.inf, _BANDWIDTH, _BANDWIDTH):
        corrected = scale * log_odds + shift
        nearness = np.exp(-(((corrected - break_even) / bandwidth) ** 2) / 2)
        scores = np.column_stack([np.zeros(len(corrected)), corrected])
        step = fit_scaling(scores, is_positive.astype(np.intp), weight * nearness)
        scale, shift = step.scale * scale, step.scale * shift + step.shift[1] - step.shift[0]
    cut = (break_even - shift) / scale
    if abs(cut) > _MOST_LOG_ODDS:  # Even the model's surest rows do not change the choice.
        return 0.0 if cut < 0 else 1 + LEAST_PROBABILITY
    return 1 / (1 + math.exp(-cut))
