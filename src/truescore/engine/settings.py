"""The settings that intervals and tests run under."""

from dataclasses import dataclass
from math import ceil
from numbers import Real

from truescore.errors import InputError, arg, check_choice, check_whole, quote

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
    def is_classic(self) -> bool:
        return self.intervals == "classic"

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
