"""How long the rows were followed: the numbers at risk, the observed risk, and the weights that undo censoring.

An event counts as earlier than a censoring at the same time. With that rule, the events' inverse probability of
censoring weights add up to exactly the Kaplan-Meier risk or, with competing events, the Aalen-Johansen risk.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from truescore.data.arrays import Array, Codes, Floats, Mask, Rows, at_rows
from truescore.data.memo import cached_property
from truescore.data.predictions import Predictions

# The outcomes, which the second column of the truth holds.
CENSORED, EVENT, COMPETING = 0, 1, 2


@dataclass(frozen=True, eq=False)
class FollowUp:
    """The rows' durations and outcomes, in the rows' own order."""

    # The distinct durations, in rising order.
    times: Floats
    # Each row's position in `times`.
    codes: Codes
    outcomes: NDArray[np.int8]
    weights: Floats | None

    @staticmethod
    def of(data: Predictions, horizon: float | None = None) -> "FollowUp":
        """Return the follow-up of these rows, cut off at the horizon if there is one. It is computed once."""

        def build() -> FollowUp:
            if horizon is not None:
                return FollowUp.of(data).until(horizon)
            times, codes = np.unique(data.truth[:, 0], return_inverse=True)
            return FollowUp(times, codes.astype(np.int32), data.truth[:, 1].astype(np.int8), data.weights)

        return data.once((FollowUp, horizon), build)

    def until(self, horizon: float) -> "FollowUp":
        """Return the follow-up in which the rows that pass the horizon are censored at a last, infinite time."""
        passed = int(np.searchsorted(self.times, horizon, "right"))
        survives = self.codes >= passed
        if self.times[-1] == horizon:
            # Where follow-up ends at the horizon itself, the rows censored there are all that show who survived it.
            survives = (self.codes == passed - 1) & (self.outcomes == CENSORED)
        return FollowUp(
            np.append(self.times[:passed], np.inf),
            np.where(survives, np.int32(passed), self.codes),
            np.where(survives, np.int8(CENSORED), self.outcomes),
            self.weights,
        )

    def take(self, rows: Rows) -> "FollowUp":
        return FollowUp(self.times, self.codes[rows], self.outcomes[rows], at_rows(self.weights, rows))

    def censoring_competing_events(self) -> "FollowUp":
        """Return the follow-up in which a competing event counts as a censoring."""
        return replace(self, outcomes=self.is_event.view(np.int8)) if (self.outcomes == COMPETING).any() else self

    @property
    def is_event(self) -> Mask:
        """Whether each row had the event of interest."""
        return np.asarray(self.outcomes == EVENT)

    @property
    def is_last(self) -> Mask:
        """Whether each row reached the last time. After `until`, those are the rows that survived the horizon."""
        return np.asarray(self.codes == len(self.times) - 1)

    def weighted(self, values: Floats | Mask) -> Floats:
        """Return the values times the rows' weights."""
        return np.asarray(values, float) if self.weights is None else values * self.weights

    def by_time(self, values: Floats | Mask) -> Floats:
        """Return the weighted sum of the rows' values at each time."""
        return np.asarray(np.bincount(self.codes, self.weighted(values), len(self.times)), float)

    @cached_property
    def at_risk(self) -> Floats:
        """The weight of the rows that were followed at least until each time."""
        return from_each_on(np.bincount(self.codes, self.weights, len(self.times)))

    @cached_property
    def _censored(self) -> Floats:
        """The weight of the rows censored at each time but the last."""
        return self.by_time(self.outcomes == CENSORED)[:-1]

    @cached_property
    def inverse_uncensored(self) -> Floats:
        """One over the probability of not being censored before each time, by the reverse Kaplan-Meier method."""
        return np.append(1.0, np.cumprod(1 + _ratio(self._censored, self.at_risk[1:])))

    def risk_curve(self) -> Floats:
        """Return the Kaplan-Meier or Aalen-Johansen risk of the event by each time."""
        return np.asarray(np.cumsum(self.by_time(self.is_event) * self.inverse_uncensored) / self.at_risk[0])

    def censoring_weights(self) -> Floats:
        """Return each row's inverse probability of censoring weight, which is 0 if it was censored before the end."""
        return np.asarray(self.inverse_uncensored[self.codes] * ((self.outcomes != CENSORED) | self.is_last))

    def with_censoring(self, direct: Floats, by_weight: Floats | None = None) -> Floats:
        """Return the rows' influence values, with their influence through the estimated censoring weights added.

        `direct` is the influence while those weights are fixed. `by_weight` is, per unit of a row's weight, the
        derivative with respect to the logarithm of its censoring weight. By default the two are the same.
        """
        later = from_each_on(self.by_time(direct if by_weight is None else by_weight))[1:]
        remaining = self.at_risk[1:]
        if_censored = _ratio(later, remaining + self._censored)
        if_passed = np.append(0.0, np.cumsum(if_censored - _ratio(later, remaining)))
        # One lookup serves both, since it is most of the cost where every row has a time of its own.
        table = np.column_stack([if_passed + np.append(if_censored, 0.0), if_passed]).ravel()
        return np.asarray(direct + table[2 * self.codes + (self.outcomes != CENSORED)])

    def mean(self, values: Floats | Mask) -> tuple[float, Floats]:
        """Return the mean that these values would have with no censoring, and each row's influence on it."""
        shares = self.censoring_weights() * values / self.at_risk[0]
        mean = float(self.weighted(shares).sum())
        return mean, self.with_censoring(shares) - mean / self.at_risk[0]


def from_each_on(values: Array) -> Floats:
    """Return the sum of the values from each position to the end."""
    return np.cumsum(values[::-1], dtype=float)[::-1]


def _ratio(numerators: Floats, denominators: Floats) -> Floats:
    """Return the ratios, with 0 where no row is left to divide by."""
    return np.asarray(np.divide(numerators, denominators, out=np.zeros(len(numerators)), where=denominators > 0))
