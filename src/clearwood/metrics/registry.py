"""The metrics by name: the task of each, its direction, what it needs, and its baseline."""

import inspect
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from clearwood._checks import suggest
from clearwood.errors import ParameterError
from clearwood.losses import weighted_quantile
from clearwood.metrics import estimates
from clearwood.metrics.answers import Answers, answers_of, positions, probabilities_of
from clearwood.metrics.estimates import CLIP as CLIP
from clearwood.metrics.estimates import Estimate
from clearwood.metrics.inputs import Array


@dataclass(frozen=True)
class Metric:
    """title: for people. estimate: its formula.

    is_share: whether it lies between 0 and 1, like a share of the rows.
    quantile: the one that does best as a constant answer; None if that is the mean.
    """

    name: str
    title: str
    task: str | None
    estimate: Callable[[Answers], Estimate]
    _: KW_ONLY
    higher_is_better: bool = False
    needs_probabilities: bool = False
    is_share: bool = False
    quantile: float | None = None

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def words(self) -> str:
        """The title inside a sentence."""
        is_a_name = not self.title[1].islower() or self.title.startswith(("Brier", "Poisson"))
        return self.title if is_a_name else self.title.lower()

    def __call__(self, answers: Answers) -> float:
        return self.estimate(answers).value

    def of(
        self, model: Any, X: Any, y: Any, sample_weight: Any = None, *, positive: Any = None
    ) -> float:
        """Score any fitted model, asking it for what this metric needs."""
        wanted = self.needs_probabilities
        answers = answers_of(model, X, y, sample_weight, positive, wanted, task=self.task)
        if wanted and answers.probabilities is None:
            raise no_probabilities(self, model)
        return self(answers)

    def shown(self, value: float, like: float | None = None) -> str:
        """A value as text. One in the target's units has as many decimals as `like` deserves."""
        if np.isnan(value):
            return "undefined"
        like = abs(value if like is None else like)
        if self.task == "classification" or self.higher_is_better or not 0 < like < np.inf:
            return f"{value:z.3f}"
        decimals = 3 - int(np.floor(np.log10(like)))
        return f"{value:z,.{max(decimals, 0)}f}" if -12 < decimals < 10 else f"{value:.4g}"


@dataclass(frozen=True)
class _Function(Metric):
    """A user's function of (y_true, y_pred), which gets the targets as they were given."""

    function: Any = None

    def of(
        self, model: Any, X: Any, y: Any, sample_weight: Any = None, *, positive: Any = None
    ) -> float:
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        if not self.needs_probabilities:
            return float(self.function(y, model.predict(X), **options))
        given = probabilities_of(model, X)
        if given is None and "auc" in self.name and hasattr(model, "decision_function"):
            given = np.asarray(model.decision_function(X))
        if given is None:
            raise no_probabilities(self, model)
        labels = _parameters(self.function).get("labels")
        if labels is not None and labels.default is None and hasattr(model, "classes_"):
            options["labels"] = model.classes_
        # Of two classes, such functions take the second one's probability.
        return float(self.function(y, given[:, 1] if given.shape[1:] == (2,) else given, **options))


def _pinball(quantile: float) -> Metric:
    formula = partial(estimates.pinball, quantile=quantile)
    return Metric("pinball", "Pinball loss", "regression", formula, quantile=quantile)


_share = partial(Metric, higher_is_better=True, is_share=True)
_ranking = partial(_share, needs_probabilities=True)
_of_probabilities = partial(Metric, needs_probabilities=True)

METRICS = {
    metric.name: metric
    for metric in (
        _share("accuracy", "Accuracy", "classification", estimates.accuracy),
        _share(
            "balanced_accuracy", "Balanced accuracy", "classification", estimates.balanced_accuracy
        ),
        _share("f1", "F1", "classification", estimates.f1),
        _of_probabilities("log_loss", "Log-loss", "classification", estimates.log_loss),
        _of_probabilities("brier", "Brier score", "classification", estimates.brier),
        _ranking("roc_auc", "ROC AUC", "classification", estimates.roc_auc),
        _ranking(
            "average_precision", "Average precision", "classification", estimates.average_precision
        ),
        Metric("r2", "R²", "regression", estimates.r2, higher_is_better=True),
        Metric("rmse", "RMSE", "regression", estimates.rmse),
        Metric("mae", "MAE", "regression", estimates.mae, quantile=0.5),
    )
}
# These suit only a model that was fitted to them.
_OWN_LOSSES = {
    "pinball": _pinball(0.5),
    "poisson": Metric("poisson", "Poisson deviance", "regression", estimates.poisson),
}
# What scikit-learn and we call the second argument of a metric that takes no labels.
_PROBABILITY_ARGUMENT = re.compile(r"prob|^(y_)?scores?$")


def metric_for(given: Any, task: str, model: Any = None) -> Metric:
    """The metric that a name or a function stands for, or for None the one that decides by default.

    That is log-loss or RMSE, unless `model` is fitted to another loss, such as a quantile's.
    """
    if isinstance(given, Metric):
        return given
    if callable(given):
        return _from_function(given, task)
    own = _own_loss(model) if task == "regression" else None
    if given is None:
        return own or METRICS["rmse" if task == "regression" else "log_loss"]
    known = METRICS | _OWN_LOSSES | ({own.name: own} if own else {})
    suitable = [name for name, metric in known.items() if metric.task == task]
    name = str(given).strip().lower().replace("-", "_")
    if name not in known:
        raise ParameterError(f"There is no metric {given!r}. {suggest(name, suitable or known)}")
    if name not in suitable:
        what = "quantities" if known[name].task == "regression" else "classes"
        raise ParameterError(
            f"The metric {name!r} is for {what}, but the task is {task}. "
            f"{suggest('', suitable) if suitable else 'Pass a function.'}"
        )
    return known[name]


def suitable_metrics(answers: Answers, *more: Metric) -> dict[str, Metric]:
    """Every metric that these answers allow, by name, and `more`."""
    task = "regression" if answers.classes is None else "classification"
    return {
        metric.name: metric
        for metric in (*METRICS.values(), *more)
        if metric.task == task
        and not (metric.needs_probabilities and answers.probabilities is None)
    }


def baseline_answers(
    answers: Answers, y: Array, weight: Array | None, metric: Metric | None = None
) -> Answers:
    """For the same rows, the best answers under `metric` of a model that reads no column.

    It knows the training targets `y`. It gives their mean or a quantile, or each class's share.
    """
    weight = np.ones(len(y)) if weight is None else weight
    if answers.classes is None:
        quantile = None if metric is None else metric.quantile
        plain = (
            np.average(y, weights=weight)
            if quantile is None
            else weighted_quantile(y, weight, quantile)
        )
        return replace(answers, predicted=np.full(len(answers), plain))
    totals = np.bincount(positions(y, answers.classes) + 1, weight, len(answers.classes) + 1)[1:]
    shares = totals / totals.sum()
    codes = np.full(len(answers), shares.argmax())
    # The commonest class has an F1 near 0, which any guess would beat.
    if metric is not None and metric.name == "f1":
        if answers.positive_code is None:
            codes = np.random.default_rng(0).choice(len(shares), len(answers), p=shares)
        else:
            codes[:] = answers.positive_code
    probabilities = np.broadcast_to(shares, (len(answers), len(shares)))
    return replace(answers, predicted=answers.classes[codes], probabilities=probabilities)


def no_probabilities(metric: Metric, model: Any) -> ParameterError:
    name = getattr(model, "name", type(model).__name__)
    return ParameterError(
        f"The metric {metric.name} needs probabilities, and a {name} gives none. Use a model with "
        "predict_proba, or a metric of labels such as accuracy."
    )


def _own_loss(model: Any) -> Metric | None:
    """What a regressor's settings say of its loss, also where it sits inside another model."""
    given = model.get_params() if hasattr(model, "get_params") else {}
    settings = {name.rpartition("__")[2]: value for name, value in given.items()}
    names = (settings.get(key) for key in ("loss", "objective", "criterion"))
    # Without such a setting, only a model of a quantile has the setting `quantile`.
    loss = next((name for name in names if name is not None), None)
    if loss in ("quantile", None):
        quantile = settings.get("quantile", settings.get("alpha") if loss else None)
        return _pinball(quantile) if isinstance(quantile, float) and 0 < quantile < 1 else None
    if loss in ("absolute_error", "huber"):
        return METRICS["mae"]
    return _OWN_LOSSES["poisson"] if loss == "poisson" else None


def _from_function(function: Any, task: str) -> Metric:
    """Its name and that of its second argument tell its direction and what it needs."""
    name = getattr(getattr(function, "func", function), "__name__", "score")
    second = "".join(list(_parameters(function))[1:2])
    looks_so = name == "log_loss" or bool(_PROBABILITY_ARGUMENT.search(second))
    needs = getattr(function, "needs_probabilities", looks_so and task == "classification")

    def estimate(answers: Answers) -> Estimate:
        raise ParameterError(f"{name} is a function, which has no interval. Name a metric.")

    return _Function(
        name,
        name,
        task,
        estimate,
        function,
        higher_is_better=not re.search("loss|error|deviance|brier|cost|mse|mae", name),
        needs_probabilities=needs,
    )


def _parameters(function: Any) -> Any:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # Some built-in functions have no signature.
        return {}
