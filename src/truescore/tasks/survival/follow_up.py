"""How long the rows were followed: the numbers at risk, the observed risk, and the weights that undo censoring.

An event counts as earlier than a censoring at the same time. With that rule, the events' inverse probability of
censoring weights add up to exactly the Kaplan-Meier risk or, with competing events, the Aalen-Johansen risk.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from truescore.data.arrays import Array, Codes, Floats, Mask, Rows, at_rows
from truescore.data.predictions import Predictions
from truescore.engine.kernels import NO_FLOATS

# The outcomes, which the second column of the truth holds.
CENSORED, EVENT, COMPETING = 0, 1, 2


@dataclass(frozen=True, eq=False)
class FollowUp:
    """The rows' durations and outcomes. Its arrays by row are in time order, which makes sums far quicker."""

    # By row: its index among the predictions, its position in `times`, its outcome and its weight.
    rows: Rows
    codes: Codes
    outcomes: NDArray[np.int8]
    weights: Floats | None
    # The distinct durations, in rising order.
    times: Floats
    # By time: the weight of the rows that were followed at least that long, and of those censored then.
    at_risk: Floats
    censored: Floats
    # By time: one over the probability of not being censored before it, by the reverse Kaplan-Meier method.
    inverse_uncensored: Floats

    @staticmethod
    def of(data: Predictions, horizon: float | None = None) -> "FollowUp":
        """Return the follow-up of these rows, cut off at the horizon if there is one. It is computed once."""

        def build() -> FollowUp:
            if horizon is not None:
                return FollowUp.of(data).until(horizon)
            rows = np.argsort(data.truth[:, 0])
            outcomes = data.truth[:, 1].astype(np.int8)[rows]
            return _counted(rows, data.truth[rows, 0], outcomes, at_rows(data.weights, rows))

        return data.once((FollowUp, horizon), build)

    def until(self, horizon: float) -> "FollowUp":
        """Return the follow-up in which all rows that pass the horizon are censored at the next time, as the last."""
        if self.times[-1] < horizon:
            return self
        if self.times[-1] == horizon:
            # Where follow-up ends at the horizon itself, the rows censored there are all that show who survived it.
            durations = np.where(self.is_last & (self.outcomes == CENSORED), np.inf, self.times[self.codes])
            order = np.argsort(durations, kind="stable")
            return _counted(self.rows[order], durations[order], self.outcomes[order], at_rows(self.weights, order))
        last = int(np.searchsorted(self.times, horizon, "right"))
        by_time = (column[: last + 1] for column in (self.times, self.at_risk, self.censored, self.inverse_uncensored))
        outcomes = np.where(self.codes < last, self.outcomes, np.int8(CENSORED))
        return FollowUp(self.rows, np.minimum(self.codes, np.int32(last)), outcomes, self.weights, *by_time)

    def among(self, is_kept: Mask) -> "FollowUp":
        """Return the follow-up of some of the rows, which are marked in time order."""
        kept = np.flatnonzero(is_kept)
        durations = self.times.take(self.codes.take(kept))
        return _counted(self.rows.take(kept), durations, self.outcomes.take(kept), at_rows(self.weights, kept))

    def censoring_competing_events(self) -> "FollowUp":
        """Return the follow-up in which a competing event counts as a censoring."""
        if not (self.outcomes == COMPETING).any():
            return self
        return _counted(self.rows, self.times[self.codes], self.is_event.view(np.int8), self.weights)

    def in_row_order(self, is_marked: Mask) -> Mask:
        """Return marks that are in time order in the order of the predictions."""
        marks = np.zeros(len(is_marked), bool)
        marks[self.rows[is_marked]] = True
        return marks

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

    def risk_curve(self) -> Floats:
        """Return the Kaplan-Meier or Aalen-Johansen risk of the event by each time."""
        return np.asarray(np.cumsum(self.by_time(self.is_event) * self.inverse_uncensored) / self.at_risk[0])

    def censoring_weights(self) -> Floats:
        """Return each row's inverse probability of censoring weight, which is 0 if it was censored before the end."""
        return np.asarray(self.inverse_uncensored.take(self.codes) * ((self.outcomes != CENSORED) | self.is_last))

    def with_censoring(self, direct: Floats, by_weight: Floats | None = None) -> Floats:
        """Return the rows' influence values, with their influence through the estimated censoring weights added.

        `direct` is the influence while those weights are fixed. `by_weight` is, per unit of a row's weight, the
        derivative with respect to the logarithm of its censoring weight. By default the two are the same.
        """
        from truescore.engine.censoring import add_censoring

        influences = np.empty(len(direct))
        add_censoring(
            self.codes,
            self.outcomes == CENSORED,
            NO_FLOATS if self.weights is None else self.weights,
            self.at_risk,
            self.censored,
            direct,
            direct if by_weight is None else by_weight,
            np.zeros((2, len(self.times))),
            influences,
        )
        return influences

    def mean(self, values: Floats | Mask) -> tuple[float, Floats]:
        """Return the mean that these values would have with no censoring, and each row's influence on it."""
        shares = self.censoring_weights()
        shares *= values
        shares /= self.at_risk[0]
        mean = float(self.weighted(shares).sum())
        influences = self.with_censoring(shares)
        influences -= mean / self.at_risk[0]
        return mean, influences


def _counted(rows: Rows, durations: Floats, outcomes: NDArray[np.int8], weights: Floats | None) -> FollowUp:
    """Return the follow-up of rows that are in time order."""
    # Compiled code is loaded on import, which other tasks should not wait for.
    from truescore.engine.censoring import count_at_risk

    codes = np.empty(len(rows), np.int32)
    by_time = np.zeros((4, 1 + np.count_nonzero(durations[1:] != durations[:-1])))
    count_at_risk(durations, outcomes == CENSORED, NO_FLOATS if weights is None else weights, codes, by_time)
    return FollowUp(rows, codes, outcomes, weights, *by_time)


def from_each_on(values: Array) -> Floats:
    """Return the sum of the values from each position to the end."""
    return np.cumsum(values[::-1], dtype=float)[::-1]
