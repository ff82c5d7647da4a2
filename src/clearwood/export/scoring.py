"""What SQL and ONNX both compute: a model's answers, each read off the scores of a form."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearwood._form_checks import FormError, check_form
from clearwood._text import counted
from clearwood._types import Floats
from clearwood.errors import ExportError
from clearwood.export.inputs import check_categories
from clearwood.export.shown import check_model
from clearwood.forms import Effect, Form, Link
from clearwood.table.schema import Category
from clearwood.tree.tree import MULTIWAY, Tree


class Answer(NamedTuple):
    """One column of the result.

    Without labels, it is the one score. With a label for each score, it is that of the highest,
    and a tie goes to the first. With two labels for one score, it is the second above `cut`.
    """

    name: str
    form: Form
    scores: range
    labels: Sequence[Category] = ()
    cut: float = 0.0


class Output(NamedTuple):
    """The answers for one target. suffix: what tells it from the others in a name."""

    suffix: str
    classes: list[Category]
    prediction: Answer
    probabilities: list[Answer]


class Scoring(NamedTuple):
    """extras: by the names of `extra_forms`, an answer for each output."""

    form: Form
    outputs: list[Output]
    extras: dict[str, list[Answer]]

    def answers(self, probabilities: bool) -> list[Answer]:
        """In the order in which `clearwood predict` writes them."""
        return [
            *(output.prediction for output in self.outputs),
            *(each for output in self.outputs if probabilities for each in output.probabilities),
            *(each for answers in self.extras.values() for each in answers),
        ]


def scoring_of(model: Any, dense_form: Any = None) -> Scoring:
    """Refuses a model that has no form, or one that does not fit its columns and classes.

    dense_form: a network's stand-in for a form, which ONNX can write.
    """
    check_model(model)
    if (form := dense_form or model.form()) is None:
        inner = model.innermost
        name = model.name if inner is model else getattr(inner, "name", type(inner).__name__)
        around = "" if name == model.name else f" inside a {model.name}"
        raise ExportError(
            "SQL and ONNX cover the models that state their form, such as trees, forests, "
            f"boosting, linear and additive models, not a {name}{around}. An MLP on its own has "
            "ONNX too. Export it as text, or ship the model itself."
        )
    for column in model.schema_.columns:
        check_categories(column)
    suffixes = [f"_{name}" for name in model.target_names_] if model.n_outputs_ > 1 else [""]
    try:
        if dense_form is None:
            check_form(form, model.schema_.features)
        if model.task == "classification":
            outputs = _classified(form, suffixes, [each.tolist() for each in model.class_lists])
        else:
            numbers = zip(suffixes, _numbers("prediction", form, suffixes), strict=True)
            outputs = [Output(suffix, [], answer, []) for suffix, answer in numbers]
        extras = {}
        for name, extra in model.extra_forms().items():
            check_form(extra, model.schema_.features)
            extras[name] = _numbers(name, extra, suffixes)
    except FormError as error:
        raise ExportError(f"The form of this {model.name} cannot be exported: {error}.") from None
    return Scoring(form, outputs, extras)


def _numbers(name: str, form: Form, suffixes: list[str]) -> list[Answer]:
    if form.n_scores != len(suffixes):
        needed = counted(len(suffixes), "score")
        raise FormError(f"{name} needs {needed}, one for each target, not {form.n_scores}")
    return [Answer(name + suffix, form, _only(score)) for score, suffix in enumerate(suffixes)]


def _classified(form: Form, suffixes: list[str], class_lists: list[list[Category]]) -> list[Output]:
    """Each output has as many scores as the one with the most classes."""
    most, width = max(map(len, class_lists)), form.n_scores // len(suffixes)
    if form.n_scores != width * len(suffixes) or not (width == most or (width, most) == (1, 2)):
        raise FormError(
            f"it gives {counted(form.n_scores, 'score')} for {most} classes. It needs the "
            "probability of each class or, for two, of the second"
        )
    outputs = []
    for number, (suffix, classes) in enumerate(zip(suffixes, class_lists, strict=True)):
        scores = range(number * width, (number + 1) * width)[: len(classes)]
        shares = [(form, _only(score)) for score in scores]
        if len(scores) < len(classes):
            shares.insert(0, (_complement(form), scores))
        words = [str(label).lower() if isinstance(label, bool) else label for label in classes]
        probabilities = [
            Answer(f"probability{suffix}_{word}", *share)
            for word, share in zip(words, shares, strict=True)
        ]
        prediction = _decided(Answer(f"prediction{suffix}", form, scores, classes), probabilities)
        outputs.append(Output(suffix, classes, prediction, probabilities))
    return outputs


def _complement(form: Form) -> Form:
    """1 - p. As sigmoid(-x), a small probability keeps its digits."""
    if isinstance(form, Link) and form.function == "sigmoid" and form.limits is None:
        return replace(form, scale=-form.scale, shift=-np.asarray(form.shift))
    return Link(form, scale=-1.0, shift=1.0)


def _decided(likeliest: Answer, probabilities: list[Answer]) -> Answer:
    """The same answer under the form's threshold, if any, and with as few links as it needs."""
    name, form, scores, labels, _ = likeliest
    if isinstance(form, Link) and (threshold := form.threshold) is not None:
        if len(labels) != 2:
            raise FormError(f"a threshold is for two classes, not {len(labels)}")
        positive = probabilities[form.positive]
        flagging = positive._replace(name=name, labels=labels if form.positive else labels[::-1])
        return _with_cut(flagging, lambda probability: probability >= threshold)

    # Raw scores still differ where their probabilities round to the same number.
    while isinstance(form, Link) and _changes_nothing(form):
        form = form.inner
    is_raw = isinstance(form, Link) and form.function in ("sigmoid", "softmax") and not form.limits
    if isinstance(form, Link) and is_raw:
        form = replace(form, function="identity")
    if len(scores) == len(labels):
        return likeliest._replace(form=form)
    return _with_cut(likeliest._replace(form=form), lambda score: score > (0 if is_raw else 0.5))


def _changes_nothing(link: Link) -> bool:
    return (link.function, link.scale, link.limits) == ("identity", 1, None) and not np.any(
        link.shift
    )


def _with_cut(answer: Answer, is_second: Callable[[float], bool]) -> Answer:
    """Move a test of one score to before its links, all of which rise or fall with that score.

    An engine's exp may differ from NumPy's in the last bit, which would move a row that lies at
    the threshold. And a query that gives only the label then needs no exp at all.
    """
    form, score, links = answer.form, answer.scores[0], list[Link]()
    while isinstance(form, Link) and form.function != "softmax":
        score = form.inner.n_scores - 1 if form.function == "logit" else score
        shift = np.broadcast_to(form.shift, form.inner.n_scores)[score]
        links.append(replace(form, shift=shift))
        form = form.inner

    def holds(raw: float) -> bool:
        scores = np.array([[raw]])
        with np.errstate(all="ignore"):
            for link in reversed(links):
                scores = link.of(scores)
        return is_second(scores[0, 0])

    # Bisection over all finite doubles, for the last one that gets the lowest one's label.
    high = int(np.finfo(float).max.view(np.int64))
    low, holds_below = -high, holds(_double(-high))
    if holds(_double(high)) == holds_below:
        return answer._replace(labels=[answer.labels[int(holds_below)]])
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if holds(_double(middle)) == holds_below else (low, middle)
    labels = answer.labels[::-1] if holds_below else answer.labels
    return Answer(answer.name, form, _only(score), labels, _double(low))


def _double(rank: int) -> float:
    """The double that is so many doubles above 0. Their bits count them."""
    size = float(np.int64(abs(rank)).view(float))
    return -size if rank < 0 else size


def _only(score: int) -> range:
    return range(score, score + 1)


def branch_table(tree: Tree, node: int, n_categories: int) -> NDArray[np.uint32]:
    """The branch that a test gives each category, then an unseen one, then a missing value."""
    test, branches = tree.nodes[node], np.ones(n_categories + 2, np.uint32)
    if test["kind"] == MULTIWAY:
        branches[:-2] = np.arange(n_categories)
    else:
        branches[tree.categories(node)] = 0
    branches[-2:] = test["heaviest_branch"], test["missing_branch"]
    return branches


def effect_table(effect: Effect) -> Floats:
    """What each category adds, then an unseen one, then a missing value."""
    return np.vstack([effect.by_category, np.zeros(len(effect.in_gap)), effect.in_gap])


def tested_features(tree: Tree) -> list[int]:
    return np.unique(tree.feature[~tree.is_leaf]).tolist()


def unused_prefix(prefix: str, names: list[str]) -> str:
    """`prefix`, with as many underscores before it as keep it apart from the user's names."""
    while any(name.lower().startswith(prefix) for name in names):
        prefix = f"_{prefix}"
    return prefix
