"""One matrix for several models of the same input columns.

Every part of a form reads the same matrix, but each model derives its own columns. So the joint
schema has all their derivations, and each model's form is renumbered to find its features there.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clearwood._types import Indices
from clearwood.derived import Derivation
from clearwood.forms import Effect, Form, Linear, Link, Lookup, Sum, Trees
from clearwood.table.schema import Column, Schema


def joined(schemas: Sequence[Schema]) -> tuple[Schema, list[Indices]]:
    """The joint schema, and for each of the schemas where its features are in that."""
    derived: list[Derivation] = []
    starts, places = [len(schemas[0].columns)], []
    for schema in schemas:
        own = list(range(len(schema.columns)))
        for each in schema.derived:
            # One without columns says that its source is not used, which has to hold for all.
            if not each.columns and not all(_is_among(each, other.derived) for other in schemas):
                continue
            if not _is_among(each, derived):
                derived.append(each)
                starts.append(starts[-1] + len(each.columns))
            number = next(at for at, known in enumerate(derived) if _is_among(each, [known]))
            own += range(starts[number], starts[number + 1])
        places.append(np.array(own))
    return replace(schemas[0], derived=tuple(derived)), places


def _is_among(derivation: Derivation, others: Sequence[Derivation]) -> bool:
    own = derivation.state()
    return any(
        other.kind == derivation.kind
        and all(np.array_equal(own[key], value) for key, value in other.state().items())
        for other in others
    )


def renumbered(form: Form, places: Indices, features: Sequence[Column]) -> Form:
    """The same form for a matrix of `features`, in which its own lie at `places`."""
    match form:
        case Trees(tree):
            if np.array_equal(places, np.arange(len(places))):
                return form
            nodes = tree.nodes.copy()
            nodes["feature"] = places[nodes["feature"]]
            return replace(form, tree=replace(tree, nodes=nodes))
        case Linear(_, effects):
            own = dict(zip(places.tolist(), effects, strict=True))
            nothing = np.zeros(form.n_scores)
            padded = (
                own.get(at)
                or Effect(nothing, np.zeros((len(each.categories), len(nothing))), nothing)
                for at, each in enumerate(features)
            )
            return replace(form, effects=tuple(padded))
        case Lookup(axes):
            moved = (axis._replace(feature=int(places[axis.feature])) for axis in axes)
            return replace(form, axes=tuple(moved))
        case Sum(_, terms):
            return replace(form, terms=tuple(renumbered(each, places, features) for each in terms))
        case Link(inner):
            return replace(form, inner=renumbered(inner, places, features))
