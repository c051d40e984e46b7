"""What a test found about a difference: its p-value, and its bounds at any level."""

from dataclasses import dataclass
from math import inf
from typing import Protocol

from scipy.special import stdtr, stdtrit

from truescore.data.memo import cached_property
from truescore.inference.folds import Centre
from truescore.summaries.summary import Spread
from truescore.summaries.tails import t_reach, t_tail


class Evidence(Protocol):
    """A test's outcome for a difference, from which its p-value and its interval at any alpha can be had."""

    @property
    def method(self) -> str:
        """The name of the test, as it is reported."""

    @property
    def p_value(self) -> float:
        """The two-sided p-value that the difference is 0, before any allowance for other comparisons."""

    @property
    def level(self) -> float:
        """The alpha at which `bounds` reaches 0. Unlike a p-value from draws, it has no floor."""

    def bounds(self, alpha: float) -> tuple[float, float]:
        """Return the two-sided interval of the difference, at confidence 1 - `alpha`."""


@dataclass(frozen=True)
class Student:
    """A paired t-test with standard error `error`, widened by the pseudo-rows and the least width in `spread`."""

    centre: Centre
    error: float
    dof: float
    spread: Spread
    alpha: float

    @property
    def method(self) -> str:
        return self.spread.method

    @cached_property
    def p_value(self) -> float:
        """The two-sided p-value, from the end of the centre that lies nearer 0."""
        least = self.centre.least + self.spread.shift
        most = self.centre.most + self.spread.shift
        if least > 0 and self.centre.value > 0:
            return min(1.0, 2 * t_tail(least, self._error, self.dof, self.spread.down))
        if most < 0 and self.centre.value < 0:
            return min(1.0, 2 * t_tail(-most, self._error, self.dof, self.spread.up))
        return 1.0

    @property
    def level(self) -> float:
        """The alpha at which the interval reaches 0, which for a t-test is the p-value."""
        return self.p_value

    def bounds(self, alpha: float) -> tuple[float, float]:
        """Return the t-interval at `alpha`, with each side widened by its pseudo-row."""
        down, up = (
            t_reach(alpha / 2, self._error, self.dof, pseudo_row) for pseudo_row in (self.spread.down, self.spread.up)
        )
        return self.centre.least + self.spread.shift - down, self.centre.most + self.spread.shift + up

    @property
    def _error(self) -> float:
        """The standard error, raised where needed so that the interval reaches `spread.least` to each side."""
        if not self.spread.least:
            return self.error
        return max(self.error, self.spread.least / -float(stdtrit(self.dof, self.alpha / 2)))


@dataclass(frozen=True)
class Bounded:
    """An interval and a p-value that were computed at one `alpha`, from draws or by a textbook formula.

    At any other alpha the interval is rescaled as a t-interval would be.
    """

    value: float
    low: float
    high: float
    p_value: float
    method: str
    alpha: float
    dof: float = inf

    @property
    def level(self) -> float:
        """The alpha at which the rescaled interval just reaches 0."""
        reach = self.value - self.low if self.value > 0 else self.high - self.value
        if not self.value or not reach > 0:
            return self.p_value
        return float(2 * stdtr(self.dof, abs(self.value) / reach * stdtrit(self.dof, self.alpha / 2)))

    def bounds(self, alpha: float) -> tuple[float, float]:
        """Return the interval at `alpha`, rescaled around the value by the ratio of the t quantiles."""
        if alpha == self.alpha:
            return self.low, self.high
        growth = float(stdtrit(self.dof, alpha / 2) / stdtrit(self.dof, self.alpha / 2))
        return self.value - growth * (self.value - self.low), self.value + growth * (self.high - self.value)


@dataclass(frozen=True)
class AgainstBoth:
    """A difference of `value` from the better of two references, where higher is better.

    Chance may have decided which reference looks better. So a gain is shown only if it is shown over both, which is
    an intersection-union test.
    """

    value: float
    better: Evidence
    other: Evidence

    @property
    def method(self) -> str:
        return self.better.method

    @property
    def p_value(self) -> float:
        return max(self.better.p_value, self.other.p_value) if self.value > 0 else self.better.p_value

    @property
    def level(self) -> float:
        return max(self.better.level, self.other.level) if self.value > 0 else self.better.level

    def bounds(self, alpha: float) -> tuple[float, float]:
        """Return the interval against the better reference, reaching down as far as that against the other."""
        low, high = self.better.bounds(alpha)
        return min(low, self.other.bounds(alpha)[0]), high
