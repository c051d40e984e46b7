"""What inference returns."""

from dataclasses import dataclass, replace
from math import nan
from typing import TYPE_CHECKING

BETTER, WORSE, INCONCLUSIVE = "better", "worse", "inconclusive"

if TYPE_CHECKING:
    Number = float
else:

    class Number(float):
        """Marks a float field that may be NaN or infinite, which JSON holds as null."""


@dataclass(frozen=True)
class Estimate:
    """A metric's value and interval. Where either is NaN, `reason` says why."""

    value: Number
    low: Number = nan
    high: Number = nan
    method: str = "none"
    reason: str | None = None

    def __float__(self) -> float:
        return self.value


@dataclass(frozen=True)
class Difference:
    """One model's metric minus a reference's. The verdict knows which direction is better.

    The interval and `p_value` are unadjusted; the verdict follows `p_adjusted`. `rows_needed` is roughly how many
    rows in all would settle an inconclusive difference of this size.
    """

    value: Number
    low: Number = nan
    high: Number = nan
    p_value: Number = nan
    verdict: str = INCONCLUSIVE
    p_adjusted: Number = nan
    rows_needed: int | None = None
    method: str = "none"
    reason: str | None = None

    def reversed(self) -> "Difference":
        verdict = {BETTER: WORSE, WORSE: BETTER}.get(self.verdict, self.verdict)
        return replace(self, value=0 - self.value, low=0 - self.high, high=0 - self.low, verdict=verdict)
