"""A plan: how large a test must be, with what that assumes."""

import json
from dataclasses import dataclass
from math import isfinite
from numbers import Real
from os import PathLike
from textwrap import fill
from typing import Any

from truescore.data.atomic import saving
from truescore.document.serial import to_json
from truescore.document.wording import for_stdout, printable
from truescore.errors import InputError, arg, quote

# A plan's counts are rounded up to this many figures. With two, the power would be up to 4 points too high.
FIGURES = 3
_LINE = 96


@dataclass(frozen=True, repr=False, kw_only=True)
class Plan:
    """How large a test must be in all. `rows`, `groups`, `runs` and `labels` are enough together.

    Attributes:
        summary: The answer in words.
        assumptions: What the answer rests on, in sentences.
        rows: The rows, items or queries of the whole test.
        events: The positive rows to expect among `rows`, where a prevalence was given.
        groups: The number of groups, where the pilot's rows come in groups.
        runs: The training runs of each recipe, where the pilot has runs.
        labels: The human labels of each model, where humans labelled a sample of the pilot's items.
        rows_alone: With runs, the rows that would do with the pilot's runs. It is None if no number would.
        runs_alone: With runs, the runs that would do with the pilot's rows. It is None if no number would.
    """

    summary: str
    assumptions: tuple[str, ...]
    metric: str
    confidence: float
    rows: int
    events: int | None = None
    groups: int | None = None
    runs: int | None = None
    labels: int | None = None
    rows_alone: int | None = None
    runs_alone: int | None = None
    width: float | None = None
    difference: float | None = None
    power: float | None = None
    model: str | None = None
    reference: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the plan as strict JSON data."""
        return {"kind": "plan", **to_json(self)}

    def save_json(self, path: str | PathLike[str]) -> None:
        """Write the plan to a JSON file."""
        with saving(path) as file:
            file.write(json.dumps(self.to_dict(), allow_nan=False).encode())

    def __repr__(self) -> str:
        assumed = (
            fill(printable(sentence), _LINE, initial_indent="- ", subsequent_indent="  ")
            for sentence in self.assumptions
        )
        return for_stdout("\n".join([fill(printable(self.summary), _LINE), "", *assumed]))


def checked_number(name: str, value: object, least: float, most: float, example: str) -> float:
    """Return an argument as a float, or refuse it unless it lies strictly between `least` and `most`."""
    if isinstance(value, Real) and not isinstance(value, bool) and least < float(value) < most:
        return float(value)
    limits = [f"{word} {limit:g}" for word, limit in (("above", least), ("below", most)) if isfinite(limit)]
    wanted = f"a number {' and '.join(limits)}".strip()
    raise InputError(f"{arg(name)} must be {wanted}, such as {example}, but is {quote(value)}.", argument=name)
