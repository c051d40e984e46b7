"""How far a figure may lie from its reference before that is an alarm, when it is looked at again and again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri


@dataclass(frozen=True)
class AlarmRate:
    """The chance that any of so many `looks` at a sound model raises an alarm in one given direction."""

    chance: float
    looks: int = 1

    def shared_by(self, tests: int) -> "AlarmRate":
        """Return the rate that is left for each of several tests."""
        return replace(self, chance=self.chance / max(tests, 1))

    def margin(self, fresh_error: Any, common_error: Any) -> Any:
        """Return the gap that raises an alarm, given the standard errors of its two parts.

        Each look has a fresh error, and all looks have the common error, such as the promise's. The worst look's gap
        is the common error plus the largest fresh error. That largest error is taken as normal beyond its median,
        which is exact where either part vanishes, and for a single look.
        """
        typical_worst = ndtri(0.5 ** (1 / self.looks))
        rare_worst = ndtri((1 - self.chance) ** (1 / self.looks))
        spread = np.hypot((rare_worst - typical_worst) * fresh_error, ndtri(1 - self.chance) * common_error)
        return typical_worst * fresh_error + spread
