"""Pictures of training and of its result. Each takes an optional `ax`, and returns the axes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from clearwood import metrics
from clearwood._fonts import font_families
from clearwood.debug.diagnosis import diagnose
from clearwood.debug.findings import Finding
from clearwood.debug.scales import like
from clearwood.debug.trials import Array, history_of
from clearwood.errors import DataError, ParameterError, import_extra
from clearwood.metrics.inputs import coded, one_column
from clearwood.model_selection import count_rows
from clearwood.models.design import Design
from clearwood.table.encode import Source, learn_schema

MAX_POINTS = 5000


def plot_loss_history(
    models: Any,
    X: Any = None,
    y: Any = None,
    *,
    findings: Mapping[str, Iterable[Finding]] | None = None,
    ax: Any = None,
) -> Any:
    """The loss curves of a model, a list of them, or a dict of them by name.

    A `DivergenceError` may stand in for a model. With X and y, each model is diagnosed and its
    findings are marked; `findings` gives them by name instead.
    """
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, list | tuple) else [models]
        models = {_name(model, listed, place): model for place, model in enumerate(listed)}
    histories = {name: history_of(model) for name, model in models.items()}
    for name, history in histories.items():
        if not len(history):
            raise ParameterError(f"{name} has no loss_history_. Pass a fitted iterative model.")
    ax = _axes(ax)
    # A run that blew up ends at the top of the picture, or it would flatten all the others.
    ceiling = 100 * max(abs(history[0]) for history in histories.values()) or 1
    for name, history in histories.items():
        model, shown = models[name], np.fmin(history, ceiling)
        shown = shown[: np.flatnonzero(shown < ceiling).max(initial=0) + 2]
        marker = "." if len(shown) < 30 else None
        (line,) = ax.plot(np.arange(len(shown)) + 1, shown, label=str(name), marker=marker)
        color = line.get_color()
        if len(held_out := getattr(model, "validation_loss_history_", None) or ()):
            steps = np.arange(len(held_out)) + 1
            ax.plot(steps, held_out, "--", color=color, label=f"{name}, validation")
        found = list((findings or {}).get(name, ()))
        if isinstance(model, BaseException):
            found = found or [Finding("diverged", "")]
        elif X is not None and findings is None:
            found = diagnose(model, X, y)
        if found:
            at = min(found[0].iteration or len(shown), len(shown))
            on_right = at > max(map(len, histories.values())) / 2
            ax.scatter(at, shown[at - 1], s=70, facecolors="none", edgecolors=color, zorder=3)
            ax.annotate(
                "\n".join(finding.kind for finding in found),
                (at, shown[at - 1]),
                (-8 if on_right else 8, 6),
                textcoords="offset points",
                ha="right" if on_right else "left",
                color=color,
            )
    values = np.concatenate([line.get_ydata() for line in ax.lines])
    if values.min() > 0 and values.max() > 20 * values.min():
        ax.set_yscale("log")
    ax.margins(y=0.12)
    ax.xaxis.get_major_locator().set_params(integer=True)
    inertia = all(hasattr(model, "inertia_history_") for model in models.values())
    ax.set(xlabel="iteration", ylabel="inertia" if inertia else "loss")
    return _finished(ax, legend=True)


def plot_decision_boundary(model: Any, X: Any, y: Any, *, ax: Any = None) -> Any:
    """The class that a fitted classifier gives each point of the plane of its two columns."""
    count_rows(X, y)
    schema, points = learn_schema(Source(X))
    if points.shape[1] != 2 or not schema.all_numbers:
        raise DataError("A decision boundary needs a model that is fitted on two numeric columns.")
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = np.where(high > low, (high - low) / 20, 1)
    low, high = low - margin, high + margin
    grid = np.stack(np.meshgrid(*np.linspace(low, high, 300).T), axis=-1).reshape(-1, 2)
    predicted = one_column(model.predict(like(X, grid)), "The prediction")
    classes, (truth, regions) = coded(y=one_column(y, "y"), prediction=predicted)
    ax = _axes(ax)
    image = _colors(len(classes))[regions].reshape(300, 300, 4)
    extent = low[0], high[0], low[1], high[1]
    ax.imshow(image, origin="lower", extent=extent, aspect="auto", alpha=0.25)
    _scatter(ax, points, truth, classes)
    ax.set(xlabel=schema.names[0], ylabel=schema.names[1])
    return _finished(ax, legend=len(classes) <= 20)


def plot_clusters(model: Any, X: Any, *, ax: Any = None) -> Any:
    """Rows coloured by cluster, and the centres. Many columns are shown by their two main axes."""
    classes, (labels,) = coded(prediction=one_column(model.predict(X), "The prediction"))
    schema, encoded = learn_schema(Source(X), getattr(model, "categorical_features", None))
    design = Design.learn(schema, encoded, np.ones(len(encoded)))
    points, names = design.matrix(encoded), design.names
    if len(names) == 1:
        points, names = np.column_stack([points, labels]), [*names, "cluster"]
    elif len(names) > 2:
        points = points - points.mean(axis=0)
        variances, axes = np.linalg.eigh(points.T @ points)
        points, shares = points @ axes[:, :-3:-1], variances[::-1] / (variances.sum() or 1)
        names = [f"principal axis {n + 1} ({shares[n]:.0%} of the variance)" for n in range(2)]
    ax = _axes(ax)
    _scatter(ax, points, labels, [f"cluster {label}" for label in classes])
    centers = np.array([points[labels == code].mean(axis=0) for code in range(len(classes))])
    ax.scatter(*centers.T, marker="X", s=130, color="black", edgecolors="white", label="centres")
    ax.set(xlabel=names[0], ylabel=names[1])
    return _finished(ax, legend=len(classes) <= 20)


def plot_confusion_matrix(y_true: Any, y_pred: Any, *, ax: Any = None) -> Any:
    """Counts, shaded by their share of the true class, so that rare classes show too."""
    counts = metrics.confusion_matrix(y_true, y_pred)
    classes, _ = coded(y_true=one_column(y_true, "y_true"), y_pred=one_column(y_pred, "y_pred"))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = _axes(ax)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= 30:
        size = min(11, 120 / len(classes))
        for (row, column), count in np.ndenumerate(counts):
            color = "white" if shares[row, column] > 0.5 else "black" if count else "silver"
            ax.text(column, row, count, ha="center", va="center", color=color, size=size)
        names = [str(label) for label in classes]
        slant = {"rotation": 45, "ha": "right"} if len("".join(names)) > 40 else {}
        ax.set_xticks(range(len(names)), names, **slant)
        ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="predicted class", ylabel="true class")
    return _finished(ax)


def plot_importances(
    model: Any, names: Sequence[str] | None = None, *, top: int = 20, ax: Any = None
) -> Any:
    """Bars for a model's `feature_importances_`, for the `importances` that `explain` returns, for
    a dict of importances by name, or for an array."""
    if hasattr(model, "importances"):
        names = model.features if names is None else names
        model = getattr(model, "importances_mean", model.importances)
    if isinstance(model, Mapping):
        names, model = list(model), list(model.values())
    if hasattr(model, "predict") and not hasattr(model, "feature_importances_"):
        raise ParameterError(
            f"This {type(model).__name__} has no feature_importances_. Pass a fitted tree model, "
            "or the result of explain.permutation_importance."
        )
    values = np.asarray(getattr(model, "feature_importances_", model), float)
    if names is None:
        names = getattr(model, "feature_names_in_", [f"x{index}" for index in range(values.size)])
    if values.shape != (len(names),):
        raise DataError(f"There are {len(names)} names for importances of shape {values.shape}.")
    order = np.argsort(-np.abs(values), kind="stable")[:top][::-1]
    ax = _axes(ax)
    ax.barh(range(len(order)), values[order])
    ax.set_yticks(range(len(order)), [str(list(names)[index]) for index in order])
    ax.set(xlabel="importance")
    return _finished(ax)


def _name(model: Any, models: Sequence[Any], place: int) -> str:
    """A model's class and, among several, the settings in which it differs from its kin."""
    kin = [other for other in models if type(other) is type(model)]
    if len(kin) == 1:
        return type(model).__name__
    settings = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    own = [
        f"{name}={value!r:.20}"
        for name, value in settings.items()
        if any(repr(getattr(other, name)) != repr(value) for other in kin)
    ]
    return f"{place + 1}: {', '.join(own) or type(model).__name__}"


def _axes(ax: Any) -> Any:
    pyplot = import_extra("matplotlib.pyplot", "plot")
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def _colors(count: int) -> Array:
    colormaps = import_extra("matplotlib", "plot").colormaps
    if count <= 10:
        return colormaps["tab10"](np.arange(count))
    return colormaps["turbo"](np.linspace(0, 1, count))


def _scatter(ax: Any, points: Array, codes: Array, labels: list[Any]) -> None:
    shown = np.random.default_rng(0).permutation(len(points))[:MAX_POINTS]
    for code, (label, color) in enumerate(zip(labels, _colors(len(labels)), strict=True)):
        rows = shown[codes[shown] == code]
        ax.scatter(*points[rows].T, s=18, color=color, edgecolors="white", lw=0.4, label=str(label))


def _finished(ax: Any, legend: bool = False) -> Any:
    """Keep users' text as text, in which $ is no formula, and in a font that has its letters."""
    texts = [*ax.texts, ax.xaxis.label, ax.yaxis.label]
    if legend:
        texts += ax.legend(fontsize="small").get_texts()
    else:
        texts += ax.get_xticklabels() + ax.get_yticklabels()
    families = font_families(frozenset("".join(text.get_text() for text in texts)))
    for text in texts:
        text.set(parse_math=False, fontfamily=[*text.get_fontfamily(), *families])
    return ax
