"""What every wrapper does: fit the inner model, and learn from how it answers unseen rows.

A model's answers on its own training rows are too good to say anything about new ones. So copies
of it are fitted on folds, and the wrapper learns from their out-of-fold answers. Wrappers that nest
hand these answers outwards, so that two of them take no more fits than one.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clearwood._text import counted
from clearwood._types import Floats, Indices
from clearwood.base import Encoded, TableModel, all_or_nothing, clone
from clearwood.description import Description, Section
from clearwood.errors import ClearwoodWarning, DataError, ParameterError, ignoring
from clearwood.forms import Form
from clearwood.models.wrappers.examples import Examples
from clearwood.profile import Profile, affordable_rows
from clearwood.splitting import Split, Splitter
from clearwood.table.encode import Source, learn_schema
from clearwood.table.targets import target_names
from clearwood.tree.display.picture import picture
from clearwood.tree.display.shown import ShownTree

# A wrapper learns a few numbers, so once this many rows have been held out, more folds add little.
ENOUGH_HELD_OUT = 20_000


class OutOfFold(NamedTuple):
    """Answers for rows that the answering model did not learn.

    rows: positions among the examples. fold: which model answered each.
    answers: predictions, (n,), or probabilities, (n, n_classes).
    derived: for a regressor, its derived features as the answering model worked them out.
    """

    rows: Indices
    fold: Indices
    answers: Floats
    derived: Floats


class Wrapper(TableModel):
    """`model` stays unfitted, and `model_` is its fitted copy. It can be any estimator.

    Around a model that is not Clearwood's, X reaches that model unchanged, and there is no form.
    """

    model: Any
    random_state: Any
    model_: Any

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, splitter: Splitter | None = None
    ) -> Self:
        """Fit. The `splitter` holds rows out, here and in the inner model."""
        self.fit_examples(Examples.of(X, y, sample_weight, splitter))
        self.name_target(target_names(y, 1)[0])
        return self

    def fit_examples(self, examples: Examples) -> OutOfFold:
        """Fit, and return this wrapper's own out-of-fold answers, for a wrapper around it."""
        raise NotImplementedError

    def name_target(self, name: str) -> None:
        """Say what is predicted, here and in the inner model, which got a y without a name."""
        self.target_names_, inner = [name], self._inner_target(name)
        if isinstance(self.model_, Wrapper):
            self.model_.name_target(inner)
        elif self._wraps_ours:
            self.model_.target_names_ = [inner]

    def _inner_target(self, name: str) -> str:
        return name

    def _fit_inner(self, examples: Examples, cv: Any) -> OutOfFold:
        """Set `model_`, and return the out-of-fold answers of copies of it."""
        self._check_model()
        if isinstance(self.model, Wrapper):
            self.model_ = clone(self.model)
            held_out: OutOfFold = self.model_.fit_examples(examples)
            self._adopt(examples)
            return held_out
        self.model_ = examples.fit(self.model)
        self._adopt(examples)
        parts: list[OutOfFold] = []
        # The latest fold comes first, where there are times. The inner model has warned already.
        for number, split in enumerate(reversed(self._folds(examples, cv))):
            with ignoring(ClearwoodWarning):
                rows, answers, derived = self._answer_fold(examples, split)
            parts.append(OutOfFold(rows, np.full(len(rows), number), answers, derived))
            if sum(len(part.rows) for part in parts) >= ENOUGH_HELD_OUT:
                break
        if not parts:
            raise ParameterError("cv holds no (train, test) pair. Pass some, or a number of folds.")
        return OutOfFold(*map(np.concatenate, zip(*parts, strict=True)))

    def _check_model(self) -> None:
        is_estimator = hasattr(self.model, "fit") and not isinstance(self.model, type)
        if not is_estimator:
            raise ParameterError(f"model must be an estimator, not {self.model!r}.")
        task = getattr(self.model, "task", None)
        if hasattr(self.model, "predict_proba"):
            task = "classification"
        if task in ("classification", "regression", "clustering") and task != self.task:
            raise ParameterError(
                f"{type(self).__name__} goes around a model for {self.task}, but "
                f"{type(self.model).__name__} is one for {task}."
            )

    def _folds(self, examples: Examples, cv: Any) -> list[Split]:
        return examples.folds(cv, self.random_state, None)

    def _answer_fold(self, examples: Examples, split: Split) -> tuple[Indices, Floats, Floats]:
        """The `rows`, `answers` and `derived` of one fold."""
        train, test = map(examples.take, split)
        model = train.fit(self.model)
        if not (self._wraps_ours and self.schema_.derived):
            return split[1], predictions_of(model, test.X), np.empty((len(test), 0))
        # In our own target statistics and text scores, these rows' targets have had their say.
        n_inputs, matrix = len(self.schema_.columns), model.encode(test.X)
        theirs = {feature.name: place for place, feature in enumerate(model.schema_.features)}
        derived = self.encode(test.X)[:, n_inputs:]
        for place, feature in enumerate(self.schema_.features[n_inputs:]):
            if feature.name in theirs and not feature.is_categorical:
                derived[:, place] = matrix[:, theirs[feature.name]]
        return split[1], predictions_of(model, Encoded(matrix)), derived

    def _adopt(self, examples: Examples | None = None) -> None:
        """Take the inner model's columns for our own. A foreign model does not tell its columns."""
        self.n_outputs_, self.target_names_ = 1, ["y"]
        if hasattr(self.model_, "schema_"):
            self.schema_ = self.model_.schema_
            self.profile_ = getattr(self.model_, "profile_", None)
        elif examples is not None:
            # It may take something that is no table, such as a list of texts.
            with ignoring(ClearwoodWarning), suppress(DataError):
                self.schema_, matrix = learn_schema(Source(examples.X))
                self.profile_ = Profile.of(self.schema_, matrix, affordable_rows(*matrix.shape))

    @property
    def _wraps_ours(self) -> bool:
        return isinstance(self.model_, TableModel)

    @property
    def innermost(self) -> Any:
        self.check_fitted()
        return self.model_.innermost if self._wraps_ours else self.model_

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Those of the inner model."""
        return np.asarray(self.innermost.feature_importances_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.model, "__sklearn_tags__"):
            tags.input_tags = self.model.__sklearn_tags__().input_tags
        return tags

    def encode(self, X: Any) -> Floats:
        self.check_fitted()
        return self.model_.encode(X) if self._wraps_ours else super().encode(X)

    def _inner_form(self) -> Form | None:
        self.check_fitted()
        return self.model_.form() if self._wraps_ours else None

    def describe(self) -> Description:
        """The inner model's description, and then what this wrapper does with its answers."""
        self.check_fitted()
        inner = self.model_.describe() if self._wraps_ours else None
        inner = inner or Description([Section(repr(self.model_))])
        own = replace(inner, sections=[*inner.sections, Section(self._words())])
        if inner.tree is None or not inner.is_one_tree:
            return own
        shown = self._with_own_answers(inner.tree(0))
        return replace(own, tree=lambda _: shown, picture=lambda: picture(shown))

    def _with_own_answers(self, shown: ShownTree) -> ShownTree:
        """A single tree, in whose nodes stands what this wrapper would answer."""
        tree = replace(shown.tree, value=self._converted(shown.tree.value))

        def outcome(node: int) -> str:
            return self._outcome(tree.value[node], counted(tree.n_rows[node], "row"))

        return replace(shown, tree=tree, outcome=outcome, target=self.target_names_[0])

    def _converted(self, answers: Floats) -> Floats:
        """Our predictions or probabilities, from those of the inner model."""
        return answers

    def _outcome(self, answer: Floats, rows: str) -> str:
        return (
            f"{answer[0]:.0f}  ({rows})" if 1e5 < answer[0] < 1e15 else f"{answer[0]:.6g}  ({rows})"
        )

    def _words(self) -> str:
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        self.check_fitted()
        state = {"model": self.model_, "target_names": self.target_names_}
        if self.profile_ not in (None, getattr(self.model_, "profile_", None)):
            state["profile"] = self.profile_.state()  # `train` gave it one of its own.
        return state

    def restore(self, state: dict[str, Any]) -> None:
        self.model_ = inner = state["model"]
        if not (self._wraps_ours and inner.__sklearn_is_fitted__()):
            raise ValueError("it wraps no fitted model")
        if inner.task != self.task or inner.n_outputs_ != 1:
            raise ValueError("it wraps a model of another task")
        self._adopt()
        (name,) = state["target_names"]
        self.target_names_ = [str(name)]
        if "profile" in state:
            self.profile_ = Profile.restore(state["profile"], self.schema_)


def predictions_of(model: Any, X: Any) -> Floats:
    """Any regressor's predictions: (n_rows,)."""
    return np.asarray(model.predict(X), dtype=np.float64).reshape(-1)


def finite(value: Any) -> float:
    """A number from a model file."""
    if isinstance(value, bool) or not (isinstance(value, int | float) and np.isfinite(value)):
        raise ValueError("one of its figures is no number")
    return float(value)
