"""The settings that intervals and tests run under."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from numbers import Real

from truescore.errors import InputError, arg, check_choice, check_whole, quote

# This many leave 25 draws beyond each bound at 95%.
_LEAST_DRAWS = 1000
# A bound rests on at least 5 draws beyond it.
_DRAWS_PER_ALPHA = 10
# Out-of-fold predictions share training rows, so they vary together: docs/methods.md has the measured coverage.
CROSS_VALIDATED, NESTED = 1.5, 2.0
MOST_CONFIDENCE = 0.999


@dataclass(frozen=True)
class Settings:
    """The confidence level, method, seed and variance inflation of intervals and tests."""

    confidence: float = 0.95
    intervals: str | None = "robust"
    seed: int = 0
    # How many times the variance of fixed predictions to allow for: refitting a model adds its own.
    inflation: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.confidence, Real) or not 0.5 <= self.confidence <= MOST_CONFIDENCE:
            raise InputError(
                f"{arg('confidence')} must be from 0.5 to {MOST_CONFIDENCE}, such as 0.95, but is "
                f"{quote(self.confidence)}.",
                argument="confidence",
            )
        check_choice("intervals", self.intervals, ("robust", "classic", None))
        check_whole("random_state", self.seed, 0)

    @cached_property
    def alpha(self) -> float:
        return round(1 - self.confidence, 12)

    @property
    def is_classic(self) -> bool:
        return self.intervals == "classic"

    @property
    def draws(self) -> int:
        """The number of bootstrap draws, which grows with the confidence so that enough lie beyond each bound."""
        return max(ceil(_DRAWS_PER_ALPHA / self.alpha), _LEAST_DRAWS)
