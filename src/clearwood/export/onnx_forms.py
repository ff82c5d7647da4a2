"""Each form in ONNX, as its scores: (n, n_scores) doubles.

A `TreeEnsemble` only finds each row's leaves. Their values are then looked up and added in the
model's own order, since a runtime adds its trees as its threads happen to share them out, and a
tie between classes would fall another way.
"""

from functools import cache

import numpy as np

from clearwood.export.ensemble import add_trees
from clearwood.export.onnx_features import FeatureNodes
from clearwood.export.scoring import effect_table, tested_features
from clearwood.forms import LEAST_PROBABILITY, Form, Linear, Link, Lookup, Sum, Trees


class FormNodes:
    """Adds the nodes that a form needs to the graph of `features`."""

    def __init__(self, features: FeatureNodes) -> None:
        self.features, self.graph, self.add = features, features.graph, features.graph.add
        self.scores = cache(self._scores)

    def _scores(self, form: Form) -> str:
        match form:
            case Trees():
                return self._trees(form)
            case Linear():
                return self._linear(form)
            case Lookup():
                return self._lookup(form)
            case Sum():
                return self._sum(form)
            case Link():
                scores = self._link(form)
                if form.limits is None:
                    return scores
                return self.add("Clip", scores, *map(float, form.limits))

    def _trees(self, form: Trees) -> str:
        inputs = {each: self.features.name(each) for each in tested_features(form.tree)}
        columns, start = self.features.schema.features, self.features.repeated(form.start)
        total = add_trees(self.graph, form.tree, columns, inputs, start, form.n_scores)
        return total if form.divisor == 1 else self.add("Div", total, float(form.divisor))

    def _linear(self, form: Linear) -> str:
        terms, numbers = [], []
        for feature, effect in enumerate(form.effects):
            if len(effect.by_category):
                if (table := effect_table(effect)).any():
                    terms.append(self.add("Gather", table, self.features.name(feature)))
            elif effect.slope.any() or effect.in_gap.any():
                name = self.features.name(feature)
                numbers.append((name, effect.slope, effect.in_gap, effect.limits))
        if numbers:
            names, slopes, in_gaps, limits = zip(*numbers, strict=True)
            cells = self.add("Concat", *names, axis=1)
            gaps = self.add("IsNaN", cells)
            if np.isfinite(limits).any():
                low, high = np.array(limits, float).T
                cells = self.add("Min", self.add("Max", cells, low), high)
            known = self.add("Where", gaps, 0.0, cells)
            terms.append(self.add("MatMul", known, np.array(slopes, float)))
            terms.append(self.add("MatMul", self.graph.cast(gaps, float), np.array(in_gaps, float)))
        return self.add("Sum", *terms, self.features.repeated(form.intercept))

    def _lookup(self, form: Lookup) -> str:
        places = []
        for feature, cuts in form.axes:
            name = self.features.name(feature)
            place = name if cuts is None else self.features.places(name, cuts)
            places.append(self.add("Unsqueeze", place, [1]))
        values = np.asarray(form.values, float)
        return self.add("GatherND", values, self.add("Concat", *places, axis=1))

    def _sum(self, form: Sum) -> str:
        total = self.features.repeated(form.constant)
        for term, weight in zip(form.terms, form.weights or [1] * len(form.terms), strict=True):
            total = self.add("Add", total, self._times(self.scores(term), weight))
        return total

    def _link(self, link: Link) -> str:
        raw = self._times(self.scores(link.inner), link.scale)
        if np.any(link.shift):
            raw = self.add("Add", raw, np.asarray(link.shift, float))
        match link.function:
            case "identity":
                return raw
            case "exp":
                return self.add("Exp", raw)
            case "sigmoid":
                return self.add(
                    "Div", 1.0, self.add("Add", self.add("Exp", self.add("Neg", raw)), 1.0)
                )
            case "softmax":
                return self.add("Softmax", raw, axis=1)
            case "log":
                return self.add("Log", self.add("Max", raw, LEAST_PROBABILITY))
            case "logit":
                last = self.add("Gather", raw, [-1], axis=1)
                second = self.add("Clip", last, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
                return self.add("Log", self.add("Div", second, self.add("Sub", 1.0, second)))

    def _times(self, scores: str, factor: float) -> str:
        return scores if factor == 1 else self.add("Mul", scores, float(factor))
