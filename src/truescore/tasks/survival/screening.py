"""How a leak, an entity or a drift shows in a censored target.

A duration is partly the censoring time, which honest columns such as the date of entry predict well. So no check
reads the durations of censored rows as if they were outcomes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from truescore.data.arrays import Floats, Mask, Rows, Vector
from truescore.selection.screening.columns import SAMPLE
from truescore.tasks.classification.screening import ClassTarget
from truescore.tasks.regression.screening import NumberTarget

# With fewer events, only all rows together can show a copy of the duration in other units.
_FEWEST_EVENTS = 50


@dataclass(frozen=True, eq=False)
class EventTarget(ClassTarget):
    """Whether each row had the event, which a column such as the cause of death gives away."""

    part = "the event"


@dataclass(frozen=True, eq=False)
class DurationTarget(NumberTarget):
    """The durations, of which a leak is sought among the rows that had the event."""

    has_event: Mask
    part = "the duration"

    def take(self, rows: Rows) -> Self:
        return replace(self, truth=self.truth[rows], has_event=self.has_event[rows])

    def sample(self) -> Rows:
        """Pick up to a few thousand random rows that had the event, or any rows if events are few."""
        events = np.flatnonzero(self.has_event)
        if len(events) < _FEWEST_EVENTS:
            return super().sample()
        return np.random.default_rng(0).permutation(events)[:SAMPLE]

    def is_known_beforehand(self, name: str, column: Vector) -> bool:
        """Return False. A column such as "months" that tells when the event came is the duration, and no calendar."""
        return False


@dataclass(frozen=True, eq=False)
class ResidualTarget(NumberTarget):
    """Each row's martingale residual: its event, less the events expected in its duration at the overall hazard.

    The residuals average zero under any censoring. Their ranks do not, so they are used as they are.
    """

    @staticmethod
    def of(duration: Floats, has_event: Mask) -> "ResidualTarget":
        """Return the residuals from the Nelson-Aalen estimate of the cumulative hazard."""
        _, codes, leaving = np.unique(duration, return_inverse=True, return_counts=True)
        at_risk = np.cumsum(leaving[::-1])[::-1]
        return ResidualTarget(has_event - np.cumsum(np.bincount(codes, has_event) / at_risk)[codes])

    @cached_property
    def as_one_number(self) -> Floats:
        return self.truth

    def likeness(self, first: Rows, second: Rows) -> float:
        """Return the correlation between the residuals of paired rows."""
        variance = self.truth.var()
        return float(np.mean(self.truth[first] * self.truth[second]) / variance) if variance else 0.0
