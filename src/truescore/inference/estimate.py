"""What inference returns, and the settings it runs under."""

from dataclasses import dataclass, replace
from math import ceil, nan
from numbers import Real

from truescore.errors import InputError, arg, check_choice, check_whole, quote

BETTER, WORSE, INCONCLUSIVE = "better", "worse", "inconclusive"
# The fewest leave 25 draws beyond each bound at 95%. The most hold 80 MB of weights.
_LEAST_DRAWS, _MOST_DRAWS = 1000, 10_000
# A bound rests on at least 5 draws beyond it, and a verdict at Holm's strictest step survives one draw across 0.
_DRAWS_PER_ALPHA, _DRAWS_PER_COMPARISON = 10, 4


@dataclass(frozen=True)
class Settings:
    confidence: float = 0.95
    intervals: str | None = "robust"
    seed: int = 0
    # How many times the variance of fixed predictions to allow for: refitting a model adds its own.
    inflation: float = 1.0
    # How many comparisons share the error rate. A p-value cannot fall below 2 / draws.
    family: int = 1

    def __post_init__(self) -> None:
        if not isinstance(self.confidence, Real) or not 0.5 <= self.confidence <= 0.999:
            raise InputError(
                f"{arg('confidence')} must be from 0.5 to 0.999, such as 0.95, but is {quote(self.confidence)}.",
                argument="confidence",
            )
        check_choice("intervals", self.intervals, ("robust", "classic", None))
        check_whole("random_state", self.seed, 0)

    @property
    def alpha(self) -> float:
        return round(1 - self.confidence, 12)

    @property
    def draws(self) -> int:
        """How many are made at a time."""
        return min(max(self._wanted, _LEAST_DRAWS), _MOST_DRAWS)

    @property
    def batches(self) -> int:
        """How many times `draws` a p-value needs to pass Holm's strictest step."""
        return ceil(self._wanted / self.draws)

    @property
    def _wanted(self) -> int:
        return ceil(max(_DRAWS_PER_ALPHA, _DRAWS_PER_COMPARISON * self.family) / self.alpha)


@dataclass(frozen=True)
class Estimate:
    """A metric's value and interval. Where either is NaN, `reason` says why."""

    value: float
    low: float = nan
    high: float = nan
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

    value: float
    low: float = nan
    high: float = nan
    p_value: float = nan
    verdict: str = INCONCLUSIVE
    p_adjusted: float = nan
    rows_needed: int | None = None
    method: str = "none"
    reason: str | None = None

    def reversed(self) -> "Difference":
        verdict = {BETTER: WORSE, WORSE: BETTER}.get(self.verdict, self.verdict)
        return replace(self, value=0 - self.value, low=0 - self.high, high=0 - self.low, verdict=verdict)


class NoInterval(Exception):
    """These rows allow no interval; the message is the reason."""
