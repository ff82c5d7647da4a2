"""Each form in SQL, one score at a time.

Terms are added in the form's own order and in doubles, so a sum of trees agrees to the last bit,
and a tie between classes falls as it does in `predict`.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from clearwood._types import Floats
from clearwood.export.cases import CaseWriter, Key, lookup_case
from clearwood.export.dialects import BREAK, TERMS_PER_STEP, Dialect
from clearwood.export.scoring import Answer, effect_table, tested_features
from clearwood.export.sql_features import FeatureWriter
from clearwood.export.steps import Expression
from clearwood.forms import (
    LEAST_PROBABILITY,
    Axis,
    Form,
    Linear,
    Link,
    Lookup,
    Sum,
    Trees,
    before_links,
)
from clearwood.tree.tree import Tree

# exp of this, or of its negative, is well inside the range of a double. In PostgreSQL, a result
# outside that range is an error.
_LARGEST_EXPONENT = 700.0


class FormWriter:
    """Defines the values that the answers need in the steps of `features`."""

    def __init__(self, features: FeatureWriter, dialect: Dialect) -> None:
        self.features, self.steps, self.dialect = features, features.steps, dialect
        self.needs_exp = False
        self.number: Callable[[float], str] = cache(lambda value: dialect.number(float(value)))
        self.score, self.exponentials = cache(self._score), cache(self._exponentials)
        self.writer, self.cases = cache(self._writer), cache(self._cases)
        self.leaf_scores = cache(leaf_scores)

    def answer(self, answer: Answer) -> Expression:
        labels = list(map(self.dialect.literal, answer.labels))
        if len(labels) == 1:
            return Expression(labels[0])
        if (by_node := self.leaf_scores(answer.form)) is not None:
            return self._of_single_tree(answer, by_node[:, answer.scores], labels)
        scores = [self.score(answer.form, score) for score in answer.scores]
        if not labels:
            text = scores[0]
        elif len(labels) == 2:
            rival = scores[0] if len(scores) == 2 else self.number(answer.cut)
            text = f"CASE WHEN {scores[-1]} > {rival} THEN {labels[1]} ELSE {labels[0]} END"
        else:
            whens = map("  WHEN {} THEN {}".format, scores, labels)
            text = BREAK.join([f"CASE {self.dialect.highest(scores)}", *whens, "END"])
        return Expression(text, scores)

    def _of_single_tree(self, answer: Answer, values: Floats, labels: list[str]) -> Expression:
        """One plain CASE, whose leaves hold the answer itself."""
        trees = before_links(answer.form)
        assert isinstance(trees, Trees)
        writer = self.writer(trees.tree)
        if not labels:
            [case] = writer.cases(values[:, 0], self.number)
        else:
            codes = values.argmax(axis=1) if len(answer.scores) > 1 else values[:, 0] > answer.cut
            [case] = writer.cases(codes.astype(float), lambda code: labels[int(code)])
        return Expression(case, list(writer.names.values()))

    def _score(self, form: Form, score: int) -> str:
        """The name of one of a form's scores."""
        match form:
            case Trees():
                return self._trees(form, score)
            case Linear():
                intercept = Expression(self.number(form.intercept[score]))
                return self.steps.total([*self._effects(form, score), intercept], TERMS_PER_STEP)
            case Lookup():
                return self.steps.total([self._lookup(form.axes, form.values[..., score])])
            case Sum():
                constant = Expression(self.number(form.constant[score]))
                return self.steps.total([constant, *self._terms(form, score)], TERMS_PER_STEP)
            case Link():
                name = self._link(form, score)
                if form.limits is None:
                    return name
                return self.steps.named(self.dialect.clipped(name, *form.limits), name)

    def _trees(self, form: Trees, score: int) -> str:
        n_lanes = form.tree.value.shape[1]
        turn, lane = divmod(score, n_lanes)
        cases = self.cases(form.tree, lane)[turn :: form.n_scores // n_lanes]
        reads = list(self.writer(form.tree).names.values())
        terms = [Expression(self.number(form.start[score]))]
        terms += [Expression(case, reads) for case in cases]
        total = self.steps.total(terms, self.dialect.trees_per_step(len(terms)))
        if form.divisor == 1:
            return total
        return self.steps.named(self.dialect.divided(total, form.divisor), total)

    def _writer(self, tree: Tree) -> CaseWriter:
        names = {feature: self.features.name(feature) for feature in tested_features(tree)}
        return CaseWriter(tree, self.features.schema, names, self.dialect)

    def _cases(self, tree: Tree, lane: int) -> list[str]:
        return self.writer(tree).cases(tree.value[:, lane], self.number)

    def _effects(self, form: Linear, score: int) -> Iterator[Expression]:
        for feature, effect in enumerate(form.effects):
            if len(effect.by_category):
                if (values := effect_table(effect)[:, score]).any():
                    yield self._lookup((Axis(feature),), values)
            elif effect.slope[score] or effect.in_gap[score]:
                name, slope = self.features.name(feature), float(effect.slope[score])
                in_gap = self.number(effect.in_gap[score])
                text = f"COALESCE({self.dialect.times(name, slope)}, {in_gap})"
                # Engines differ on whether GREATEST and LEAST keep a NULL.
                beyond = [
                    f"WHEN {name} {sign} {self.number(limit)} THEN {self.number(limit * slope)}"
                    for sign, limit in zip("<>", effect.limits, strict=True)
                    if np.isfinite(limit)
                ]
                if beyond:
                    text = BREAK.join([f"CASE {' '.join(beyond)}", f"  ELSE {text} END"])
                yield Expression(text, [name])

    def _lookup(self, axes: tuple[Axis, ...], values: Floats) -> Expression:
        columns = self.features.schema.features
        keys = [Key(self.features.name(feature), columns[feature], cuts) for feature, cuts in axes]
        return Expression(lookup_case(keys, values, self.dialect), [key.name for key in keys])

    def _terms(self, form: Sum, score: int) -> Iterator[Expression]:
        for term, weight in zip(form.terms, form.weights or [1] * len(form.terms), strict=True):
            if isinstance(term, Lookup):
                yield self._lookup(term.axes, weight * term.values[..., score])
            else:
                name = self.score(term, score)
                yield Expression(self._times(name, weight), [name])

    def _link(self, link: Link, score: int) -> str:
        if link.function == "softmax":
            shares, total = self.exponentials(link)
            return self.steps.named(f"{shares[score]} / {total}", shares[score], total)
        raw = self._argument(link, link.inner.n_scores - 1 if link.function == "logit" else score)
        match link.function:
            case "identity":
                return raw
            case "exp":
                text = self.dialect.exp(raw)
            case "sigmoid":
                within = self.dialect.clipped(raw, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
                text = f"1 / (1 + exp(-{within}))"
            case "log":
                text = f"ln({self.dialect.clipped(raw, LEAST_PROBABILITY)})"
            case "logit":
                within = self.dialect.clipped(raw, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
                raw = self.steps.named(within, raw)
                text = f"ln({raw} / (1 - {raw}))"
        self.needs_exp = True
        return self.steps.named(text, raw)

    def _argument(self, link: Link, score: int) -> str:
        """The name of scale × the inner score + shift."""
        inner = self.score(link.inner, score)
        text = self._times(inner, link.scale)
        if shift := np.broadcast_to(link.shift, link.inner.n_scores)[score]:
            text += f" + {self.number(shift)}"
        return inner if text == inner else self.steps.named(text, inner)

    def _exponentials(self, link: Link) -> tuple[list[str], str]:
        """The numerators of a softmax, each as exp(score - highest score), and their sum."""
        self.needs_exp = True
        raws = [self._argument(link, score) for score in range(link.n_scores)]
        top = self.steps.named(self.dialect.highest(raws), *raws)
        exponents = (self.dialect.clipped(f"{raw} - {top}", -_LARGEST_EXPONENT) for raw in raws)
        shares = [
            self.steps.named(f"exp({exponent})", raw, top)
            for exponent, raw in zip(exponents, raws, strict=True)
        ]
        terms = [Expression(share, [share]) for share in shares]
        return shares, self.steps.total(terms, TERMS_PER_STEP)

    def _times(self, name: str, factor: float) -> str:
        return name if factor == 1 else self.dialect.times(name, float(factor))


def leaf_scores(form: Form) -> Floats | None:
    """The scores at each node, if the form is a single tree in any number of links."""
    if isinstance(form, Trees) and len(form.tree.roots) == 1:
        return (form.start + form.tree.value) / form.divisor
    if not isinstance(form, Link) or (inner := leaf_scores(form.inner)) is None:
        return None
    with np.errstate(over="ignore"):
        scores = form.of(inner)
    return scores if np.isfinite(scores).all() else None  # SQL has no literal for infinity.
