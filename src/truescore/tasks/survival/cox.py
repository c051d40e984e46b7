"""Cox regression with Efron's rule for ties, and each row's influence on it.

With competing events it is Fine and Gray's regression: a row with such an event stays at risk, at a weight that falls
as other rows are censored. The fitted curve is then the cumulative incidence of the event of interest.
"""

from dataclasses import dataclass

import numpy as np

from truescore.data.arrays import Floats
from truescore.tasks.survival.follow_up import COMPETING, FollowUp, from_each_on

_MOST_STEPS = 40
# Newton's method stops where the next step would move no row's log hazard by more than this.
_TOLERANCE = 1e-7
_ROUNDING = 1e-12


class RiskSets:
    """Who is at risk at each event. Arrays by row and by event are in time order."""

    def __init__(self, follow_up: FollowUp) -> None:
        self.follow_up = follow_up
        self.events = np.flatnonzero(follow_up.is_event)
        is_event_time = follow_up.by_time(follow_up.is_event) > 0
        # Each row's number of event times at which it is at risk.
        self._reach = np.cumsum(is_event_time)[follow_up.codes]
        self._time = self._reach[self.events] - 1
        self._tied = np.bincount(self._time)
        # By Efron's rule, this share of the tied events has left the risk set at each of them.
        earlier_ties = np.arange(len(self.events)) - (np.cumsum(self._tied) - self._tied)[self._time]
        self._gone = earlier_ties / self._tied[self._time]
        self.event_weights = self.mean_of_ties(follow_up.weighted(np.ones(len(self._reach)))[self.events])
        self._competing = np.flatnonzero(follow_up.outcomes == COMPETING)
        self._competing_weights = follow_up.inverse_uncensored[follow_up.codes[self._competing]]
        self._uncensored = 1 / follow_up.inverse_uncensored[is_event_time] if len(self._competing) else np.empty(0)

    def mean_of_ties(self, by_event: Floats) -> Floats:
        """Return for each event the mean over the events at its time."""
        return np.asarray((np.bincount(self._time, by_event) / self._tied)[self._time])

    def sum_at_risk(self, by_row: Floats) -> Floats:
        """Return for each event the sum of the values of the rows at risk."""
        size = len(self._tied) + 1
        sums = from_each_on(np.bincount(self._reach, by_row, size))[1:]
        if len(self._competing):
            staying = by_row[self._competing] * self._competing_weights
            sums = sums + self._uncensored * np.cumsum(np.bincount(self._reach[self._competing], staying, size))[:-1]
        return np.asarray(sums[self._time] - self._gone * np.bincount(self._time, by_row[self.events])[self._time])

    def sum_while_at_risk(self, by_event: Floats) -> Floats:
        """Return for each row the sum of the values of the events for which it is at risk."""
        by_time = np.bincount(self._time, by_event)
        sums = np.append(0.0, np.cumsum(by_time))[self._reach]
        sums[self.events] -= np.bincount(self._time, self._gone * by_event)[self._time]
        if len(self._competing):
            later = np.append(from_each_on(self._uncensored * by_time), 0.0)
            sums[self._competing] += self._competing_weights * later[self._reach[self._competing]]
        return np.asarray(sums)


@dataclass
class Cox:
    """The partial likelihood at some coefficients, with its derivatives. `terms` are terms × rows."""

    sets: RiskSets
    terms: Floats
    coefficients: Floats

    def __post_init__(self) -> None:
        sets = self.sets
        follow_up = sets.follow_up
        self._relative = np.exp(np.einsum("t,tr->r", self.coefficients, self.terms))
        weighted = follow_up.weighted(self._relative)
        self._at_risk = sets.sum_at_risk(weighted)
        # At each event: the mean of each term among the rows at risk, and the step of the baseline hazard.
        self._means = np.array([sets.sum_at_risk(weighted * term) for term in self.terms]) / self._at_risk
        self._steps = sets.event_weights / self._at_risk
        self._expected = self._relative * sets.sum_while_at_risk(self._steps)
        observed = np.einsum("tr,r->t", self.terms, follow_up.weighted(follow_up.is_event))
        expected = follow_up.weighted(self._expected)
        self.likelihood = float(observed @ self.coefficients - np.sum(sets.event_weights * np.log(self._at_risk)))
        self.gradient = observed - np.einsum("tr,r->t", self.terms, expected)
        self.information = _products(self.terms, expected) - _products(self._means, sets.event_weights)

    @property
    def log_hazard(self) -> float:
        """The logarithm of the cumulative hazard at the end of follow-up, for a row whose terms are all 0."""
        return float(np.log(self._steps.sum()))

    def influences(self) -> Floats:
        """Return each row's influence on `log_hazard` and then on each coefficient, as (1 + terms) × rows."""
        sets = self.sets
        influences = np.zeros((len(self.terms) + 1, len(self._relative)))
        on_hazard = influences[0]
        on_coefficients = influences[1:]
        for term, means, effects in zip(self.terms, self._means, np.linalg.inv(self.information), strict=True):
            residuals = self._relative * sets.sum_while_at_risk(self._steps * means) - term * self._expected
            residuals[sets.events] += term[sets.events] - sets.mean_of_ties(means)
            for on_coefficient, effect in zip(on_coefficients, effects, strict=True):
                on_coefficient += effect * residuals
            # The memory of a whole evaluation peaks in this loop.
            del residuals
        on_hazard -= self._relative * sets.sum_while_at_risk(self._steps / self._at_risk)
        on_hazard[sets.events] += sets.mean_of_ties(1 / self._at_risk)
        on_hazard -= np.einsum("t,tr->r", np.einsum("te,e->t", self._means, self._steps), on_coefficients)
        on_hazard /= self._steps.sum()
        return influences


def _products(terms: Floats, weights: Floats) -> Floats:
    """Return the weighted sum of the products of each pair of terms."""
    return np.array([np.einsum("tr,r->t", terms, term * weights) for term in terms])


def fit_cox(follow_up: FollowUp, terms: Floats, start: Floats) -> Cox | None:
    """Fit by Newton's method from the coefficients `start`. Return None if no finite coefficients fit best."""
    if not follow_up.is_event.any():
        return None
    sets = RiskSets(follow_up)
    ranges = np.ptp(terms, axis=1)
    best = start
    best_likelihood = -np.inf
    step = np.zeros(len(start))
    for _ in range(_MOST_STEPS):
        fit = Cox(sets, terms, best + step)
        if not fit.likelihood >= best_likelihood - _ROUNDING * abs(best_likelihood):
            step = step / 2
            continue
        best = fit.coefficients
        best_likelihood = fit.likelihood
        least_information = _ROUNDING * sets.event_weights.sum() * ranges.max() ** 2
        if not np.isfinite(fit.information).all() or np.linalg.eigvalsh(fit.information)[0] <= least_information:
            return None
        step = np.linalg.solve(fit.information, fit.gradient)
        if np.sum(np.abs(step) * ranges) < _TOLERANCE:
            return fit
        # A fit holds several arrays as long as the rows.
        del fit
    return None
