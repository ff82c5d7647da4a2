"""`diagnose` for a model of the zoo, which examines itself at the end of its run."""

from dataclasses import replace
from typing import Any

from clearwood.debug.findings import Diagnosis, Finding
from clearwood.errors import DivergenceError, NotFittedError, ignoring
from clearwood.zoo.common import symptoms


def diagnose_network(model: Any, X: Any, y: Any, seed: int) -> Diagnosis:
    """X: data as `fit` takes it, or images with their labels or masks in y."""
    data = X if y is None else {"x": X, "y": y}
    if not hasattr(model, "metrics_"):
        if X is None:
            raise NotFittedError("The model is not trained. Pass its data, and a copy will be.")
        try:
            with ignoring():
                return diagnose_network(replace(model).fit(data, seed=seed), None, None, seed)
        except DivergenceError as error:
            better = symptoms.lower_rate(model)
            message = f"Training diverged. {error} Set learning_rate={better:g}."
            finding = Finding("learning_rate_too_large", message, {"learning_rate": better})
            return Diagnosis([finding])
    if model.findings_ is None:
        name = type(model).__name__
        return Diagnosis(skipped=f"Not checked: a {name} has no loss that must fall.")
    found = model.findings_
    if X is not None and "loss" in model.history_["training"]:
        with ignoring(), symptoms.watching(model.network_) as activity:
            model.apply(data)
        if activity:
            found = [each for each in found if each["kind"] != "dead_units"]
            found += symptoms.dead_units(model, activity)
    return Diagnosis(Finding(**each) for each in found)
