"""What every summary does, and what it needs from a metric.

A sample cannot show the errors that it happens to lack. So the draws for the pessimistic bound add a pseudo-row with a
little of the worst that could have been seen, and those for the optimistic bound a little of the best.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.engine.table import Tabulation

PESSIMISTIC, PLAIN, OPTIMISTIC = -1, 0, 1
# With half a row in each of two classes, the draws of accuracy give Clopper and Pearson's exact bounds.
HALF_ROW = 0.5
# With no worst case to add, fewer units say too little about their own spread.
MIN_UNITS = 10
# Relative to a metric: a sum of many float64 terms can be off by this much.
ROUNDING = 1e-11

Totals = TypeVar("Totals")


class NoInterval(Exception):
    """These rows allow no interval; the message is the reason."""


class Formula(Protocol):
    @property
    def direction(self) -> int:
        """1 where fewer errors raise the value, and -1 where they lower it."""

    @property
    def pooled(self) -> bool: ...

    @property
    def bounds(self) -> tuple[float, float]: ...

    def compute(self, totals: Any) -> Floats: ...

    def value(self, scored: Scored) -> float: ...


@dataclass(frozen=True)
class Pair:
    """Two models on the same rows."""

    formula: Formula
    scored: Scored
    reference: Scored
    settings: Settings
    draws: Callable[[], Draws]


@dataclass(frozen=True)
class Spread:
    """How a difference varies, for a t-test."""

    method: str
    error: float
    freedom: float
    # How far a pseudo-row moves the difference, for the bound on that side.
    down: float = 0.0
    up: float = 0.0


class Summary(ABC, Generic[Totals]):
    """The last axis of every array in its totals runs over the draws, and has length 1 for the exact value."""

    # The column of a model's output.
    reads: str
    has_pseudo_rows: ClassVar[bool] = True
    # Whether estimating it beside others in threads is safe, and gains time.
    suits_threads: ClassVar[bool] = False

    def exact(self, scored: Scored) -> Totals:
        return scored.once(self, lambda: self._exact(scored))

    @abstractmethod
    def _exact(self, scored: Scored) -> Totals: ...

    @abstractmethod
    def tabulations(self, scored: Scored) -> Sequence[Tabulation]:
        """The tables that its draws are made of. Each can be summed over any chunks of these rows."""

    def draws(self, formula: Formula, scored: Scored, draws: Draws, side: int) -> Floats:
        """The metric in each draw."""
        if draws.settings.is_classic:
            side = PLAIN
        return draws.once((scored, formula, side), lambda: self._draws(formula, scored, draws, side))

    @abstractmethod
    def _draws(self, formula: Formula, scored: Scored, draws: Draws, side: int) -> Floats: ...

    def spread(self, pair: Pair) -> Spread | None:
        """For a summary whose paired test is a t-test. With None, the test is by `paired_draws`."""
        return None

    def paired_draws(self, pair: Pair, draws: Draws, side: int) -> Floats:
        """Draws of the difference, leaning against the model or in its favour."""
        own = self.draws(pair.formula, pair.scored, draws, side)
        return own - self.draws(pair.formula, pair.reference, draws, -side)

    def possible_values(self, formula: Formula, data: Predictions) -> tuple[float, float]:
        return formula.bounds

    def is_fixed_at(self, value: float) -> bool:
        """Whether a model with this value has it on any rows."""
        return False

    @property
    def subtracts(self) -> bool:
        """Whether the draws of some rows are those of all rows, minus the others'."""
        return False

    def scarce_units(self, data: Predictions) -> float:
        """The units that limit the evidence: those outside the commonest stratum, or with one stratum all."""
        units, (codes, size) = data.units, data.task.strata(data.truth)
        if size == 1:
            return units.count
        counts = data.strata.units
        if units.codes is None or size == 2:
            return float(counts.sum() - counts.max())
        # A group that holds several of the rarer strata is still one group.
        holds_rarer = units.totals((codes != counts.argmax()).astype(float)) > 0
        return float(np.sum(holds_rarer if units.copies is None else units.copies[holds_rarer]))


def require_units(data: Predictions, what: str = "an interval") -> None:
    if data.units.count < MIN_UNITS:
        raise NoInterval(f"{what} needs {MIN_UNITS} {data.units.kind}, and there are {data.units.count}")
