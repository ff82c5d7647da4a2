"""What `diagnose` returns."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from clearwood.debug.result import Printable


@dataclass(frozen=True, repr=False)
class Finding(Printable):
    """One thing that is wrong. `message` gives the evidence and the way out in words.

    settings: the changes that would help, ready for `set_params`. evidence: the figures in the
    message. columns: those at fault. iteration: where the loss history shows it, counted from 1.
    """

    kind: str
    message: str
    settings: dict[str, Any] = field(default_factory=dict)
    evidence: dict[str, float] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    iteration: int | None = None

    def __str__(self) -> str:
        return f"{self.kind}\n{textwrap.indent(textwrap.fill(self.message, 86), '  ')}"


class Diagnosis(Printable, list[Finding]):
    """A list of findings, the root cause first. `skipped` says what could not be checked."""

    def __init__(self, findings: Iterable[Finding] = (), skipped: str = "") -> None:
        super().__init__(findings)
        self.skipped = skipped

    @property
    def kinds(self) -> list[str]:
        return [finding.kind for finding in self]

    def __str__(self) -> str:
        verdict = f"{len(self)} finding(s)." if self else "No findings."
        return "\n".join([verdict, *map(str, self), *filter(None, [self.skipped])])


def spelled(settings: dict[str, Any]) -> str:
    """Settings as they would be typed."""
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())
