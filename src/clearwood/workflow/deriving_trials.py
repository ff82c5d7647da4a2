"""Quick trials of what `train` does only when asked: free text, and the target's logarithm.

They fit a small model of the same sort as the user's on a sample, with the change and without it.
Their figures are advice, and choose nothing.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from clearwood import families
from clearwood._text import option
from clearwood.base import clone
from clearwood.errors import DataError
from clearwood.losses import weighted_quantile
from clearwood.metrics import accuracy, r2_score, roc_auc
from clearwood.table import Note, Table
from clearwood.workflow.deriving import TEXTBOOK_FAMILIES, setting, text_columns
from clearwood.workflow.sample import Sample

MOST_ROWS, FEWEST_ROWS, N_FOLDS = 4000, 50, 3
MOST_TEXTS_TRIED = 3
LEAST_SKEWNESS = 1.0
LEAST_GAIN = 0.01


def text_notes(sample: Sample, columns: Table, unused: Iterable[str], model: Any) -> list[Note]:
    """What each `unused` text would gain. model: the fitted one, without its wrappers."""
    texts = text_columns(columns, unused)[:MOST_TEXTS_TRIED] if len(sample) >= FEWEST_ROWS else []
    return [note for name in texts if (note := _text_note(sample, columns, name, model))]


def _text_note(sample: Sample, columns: Table, name: str, model: Any) -> Note | None:
    """What a text that is left out would gain. `columns` has it, on the sample's rows."""
    wider = replace(sample, X=columns.select([*sample.X.names, name]), texts=(*sample.texts, name))
    try:
        title, before = _score(sample.at_most(MOST_ROWS), model)
        _, after = _score(wider.at_most(MOST_ROWS), model)
    except DataError:  # As where a fold has one class.
        return None
    figures, keep = f"{title} from {before:z.3f} to {after:z.3f}", option("keep", name)
    if after >= before + LEAST_GAIN:
        words = f"would help: in a quick trial, its words raised {figures}. To use it, pass {keep}."
    else:
        words = f"would gain little or nothing: a quick trial of {keep} moved {figures}."
    return Note("unused_text", name, f"The text in {name!r} {words}")


def skew_notes(sample: Sample, model: Any) -> list[Note]:
    """A note if the target has a long tail, and a model of its logarithm makes smaller errors."""
    if sample.classifies or len(sample) < FEWEST_ROWS or (sample.y <= 0).any():
        return []
    skewness, of_logarithm = sample.y.skew() or 0.0, sample.y.log().skew() or 0.0
    if not skewness > max(LEAST_SKEWNESS, abs(of_logarithm)):
        return []
    from clearwood.models.wrappers import LogTargetRegressor

    sample = sample.at_most(MOST_ROWS)
    plain = _stand_in(model, sample)
    try:
        tested, before = _held_out(sample, plain, "predict")
        _, after = _held_out(sample, LogTargetRegressor(plain, cv=N_FOLDS), "predict")
    except DataError:
        return []
    y = tested.y.to_numpy().astype(float)
    weight = np.ones(len(y)) if tested.weight is None else tested.weight
    errors = np.abs(np.array([before, after]) - y)
    typical = np.array([weighted_quantile(each / y, weight, 0.5) for each in errors])
    mean = np.average(errors, axis=1, weights=weight)
    # A few large rows decide the mean error, so it only speaks against the logarithm if clearly.
    harm = weight * (errors[1] - errors[0]) / y.max()
    gains = any(with_it < (1 - LEAST_GAIN) * without for without, with_it in (typical, mean))
    if not gains or harm.sum() > 2 * np.linalg.norm(harm):
        return []
    message = (
        f"{sample.y.name!r} is skewed: a few values are far above the rest. Pass --log-target to "
        f"fit on its logarithm. In a quick trial, that took the median error from {typical[0]:.1%} "
        f"of the true value to {typical[1]:.1%}, and changed the mean error by "
        f"{mean[1] / mean[0] - 1:+z.0%}."
    )
    return [Note("skewed_target", sample.y.name, message)]


def _stand_in(model: Any, sample: Sample) -> Any:
    """A quick, unfitted model that learns what this one can."""
    family = families.of(model)
    name = "boosting" if family is None else family.name
    if name in ("tree", *TEXTBOOK_FAMILIES):
        name, quick = "tree", {"max_leaf_nodes": max(8, model.get_n_leaves())}
    elif name == "linear" or (sample.classifies and sample.y.n_unique() > 5):
        name, quick = "linear", {}  # Boosting would grow a tree for each class.
    else:
        name, quick = "boosting", {"n_estimators": 60, "learning_rate": 0.1}
    estimator = families.get(name).estimator(sample.task)(**quick)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=sample.seed)
    return estimator.set_params(derive=setting(estimator, sample.X, sample.texts))


def _held_out(sample: Sample, estimator: Any, method: str) -> tuple[Sample, Any]:
    """The rows that the folds test, and what a `method` of the fitted models says about them."""
    folds = sample.folds(N_FOLDS)
    if not folds:
        raise DataError("No rows can be held out.")
    said = [
        getattr(sample.take(train).fit(clone(estimator)), method)(sample.X.take(test))
        for train, test in folds
    ]
    if len({each.shape[1:] for each in said}) > 1 or said[0].shape[1:] == (1,):
        raise DataError("A fold lacks a class.")
    return sample.take(np.concatenate([test for _, test in folds])), np.concatenate(said)


def _score(sample: Sample, model: Any) -> tuple[str, float]:
    """A metric's name, and the stand-in's score in it. Accuracy hardly moves for a rare class."""
    estimator = _stand_in(model, sample)
    shares = sample.y.unique_counts().to_numpy() / len(sample)
    if sample.classifies and len(shares) == 2 and shares.min() < 0.2:
        tested, probabilities = _held_out(sample, estimator, "predict_proba")
        is_second = (tested.y == sample.y.sort()[-1]).to_numpy()
        return "ROC AUC", roc_auc(is_second, probabilities[:, 1], sample_weight=tested.weight)
    tested, predicted = _held_out(sample, estimator, "predict")
    title, metric = ("accuracy", accuracy) if sample.classifies else ("R²", r2_score)
    return title, metric(tested.y, predicted, sample_weight=tested.weight)
