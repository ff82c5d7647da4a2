"""What all derivations share."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from clearwood._types import Floats
from clearwood.table.schema import Column


@dataclass(frozen=True, eq=False)
class Derivation:
    """Some columns that are worked out from the input `column`, at the position `source`."""

    kind: ClassVar[str]  # Its name in a model file.
    reads: ClassVar[str]  # The kind of column that it is derived from.

    source: int
    column: Column

    @property
    def columns(self) -> tuple[Column, ...]:
        raise NotImplementedError

    @property
    def replaces_source(self) -> bool:
        """Whether the model learns from `columns` alone, and not from the input column itself."""
        return True

    def compute(self, cells: Any) -> Floats:
        """(n_rows, len(columns)), from a text column's strings or another's encoded cells."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise a ValueError unless the fields, which came from a file, make sense."""
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        """Plain values for a model file, which holds the input column already."""
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        del own["column"]
        return {"kind": self.kind, **own}

    @staticmethod
    def restore(state: dict[str, Any], inputs: Sequence[Column]) -> "Derivation":
        own: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in state.items()}
        kind = {each.kind: each for each in Derivation.__subclasses__()}[own.pop("kind")]
        source = own["source"]
        if not (type(source) is int and 0 <= source < len(inputs)):
            raise ValueError("a derived column has no source")
        if inputs[source].kind != kind.reads:
            raise ValueError("a derived column has a source of the wrong kind")
        derivation = kind(column=inputs[source], **own)
        derivation.check()
        return derivation


def check_names(names: Any) -> None:
    """Refuse anything from a file but a tuple of different strings."""
    are_strings = isinstance(names, tuple) and all(isinstance(name, str) for name in names)
    if not (are_strings and len(set(names)) == len(names)):
        raise ValueError("a derived column is not described properly")
