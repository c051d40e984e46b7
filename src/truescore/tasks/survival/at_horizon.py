"""Metrics of the stated risks by a horizon: the Brier score and its skill, observed over expected, and net benefit."""

from dataclasses import dataclass

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.labels import meeting_threshold
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.summaries.summary import Pair
from truescore.tasks.survival.follow_up import FollowUp
from truescore.tasks.survival.summary import Influenced, SurvivalStatistic


def observed_risk(data: Predictions, horizon: float | None) -> float:
    """Return the Kaplan-Meier or Aalen-Johansen risk of the event by the horizon."""
    return data.once((observed_risk, horizon), lambda: float(FollowUp.of(data, horizon).risk_curve()[-1]))


def _mean(data: Predictions, values: Floats) -> float:
    return float(data.weighted(values).sum()) / data.total


class Brier(SurvivalStatistic):
    """The mean squared distance between the stated risk and whether the event happened by the horizon."""

    def _compute(self, scored: Scored) -> Influenced:
        follow_up = self.follow_up(scored.data)
        return follow_up.mean((follow_up.is_event - self.in_time_order(scored)) ** 2)

    def unseen_row(self, scored: Scored) -> tuple[float, float]:
        return _typical_row(scored.data, self._effects(scored), self.row_share(scored.data))

    def unseen_difference(self, pair: Pair) -> tuple[float, float]:
        data = pair.scored.data
        return _typical_row(data, self._effects(pair.scored) - self._effects(pair.reference), self.row_share(data))

    def _effects(self, scored: Scored) -> Floats:
        """Return how a row with each stated risk would move the metric without the event, and with it, as 2 × rows."""
        return np.asarray(_squared_distances(self.stated(scored)) - self.exact(scored)[0])


def _squared_distances(risks: Floats) -> Floats:
    """Return the squared distance of each risk from 0 and from 1, as 2 × rows."""
    return np.asarray((np.arange(2)[:, None] - risks) ** 2)


def _typical_row(data: Predictions, effects: Floats, share: float) -> tuple[float, float]:
    """Return how far one more row with a typical risk moves a metric down and up, with the outcome that does so."""
    return max(-_mean(data, effects.min(axis=0)), 0) * share, max(_mean(data, effects.max(axis=0)), 0) * share


class BrierSkill(Brier):
    """One minus the ratio of the Brier score to that of the observed risk, stated for every row."""

    def _compute(self, scored: Scored) -> Influenced:
        follow_up = self.follow_up(scored.data)
        risk, on_risk = follow_up.mean(follow_up.is_event)
        if (result := super()._compute(scored)) is None or not 0 < round(risk, 12) < 1:
            return None
        brier, on_brier = result
        null = risk * (1 - risk)
        return 1 - brier / null, (brier / null * (1 - 2 * risk) * on_risk - on_brier) / null

    def _effects(self, scored: Scored) -> Floats:
        risk = observed_risk(scored.data, self.horizon)
        expected = (1 - self.exact(scored)[0]) * _squared_distances(np.array([risk]))
        return np.asarray((expected - _squared_distances(self.stated(scored))) / (risk * (1 - risk)))


class ObservedOverExpected(SurvivalStatistic):
    """The observed risk by the horizon, over the mean stated risk."""

    def _compute(self, scored: Scored) -> Influenced:
        data = scored.data
        if not (expected := _mean(data, self.stated(scored))):
            return None
        follow_up = self.follow_up(data)
        observed, on_observed = follow_up.mean(follow_up.is_event)
        ratio = observed / expected
        return ratio, (on_observed - ratio * (self.in_time_order(scored) - expected) / data.total) / expected

    def unseen_row(self, scored: Scored) -> tuple[float, float]:
        """Return the effect of one more row without the event, and of one with it."""
        data = scored.data
        observed = observed_risk(data, self.horizon)
        scale = self.row_share(data) / _mean(data, self.stated(scored))
        return observed * scale, (1 - observed) * scale


@dataclass(frozen=True)
class NetBenefit(SurvivalStatistic):
    """The net benefit of treating the rows whose risk is at least `threshold`, by the observed risk among them."""

    threshold: float = 0.5

    @property
    def _odds(self) -> float:
        return self.threshold / (1 - self.threshold)

    def _compute(self, scored: Scored) -> Influenced:
        data = scored.data
        follow_up = self.follow_up(data)
        is_treated = (meeting_threshold(self.stated(scored), self.threshold) >= self.threshold).take(follow_up.rows)
        if not is_treated.any():
            return 0.0, np.zeros(len(data))
        treated = follow_up if is_treated.all() else follow_up.among(is_treated)
        # The risk is carried forward from the last treated row, which is harmless only within the count's noise.
        ends_early = self.horizon is not None and treated.times[-1] < self.horizon
        if ends_early and treated.censored[-1] * treated.inverse_uncensored[-1] > np.sqrt(treated.at_risk[0]) + 1:
            return None
        risk, on_risk = treated.mean(treated.is_event)
        share = float(treated.at_risk[0]) / data.total
        benefit = risk - (1 - risk) * self._odds
        untreated = -share * benefit / data.total
        influences = np.full(len(data), untreated)
        influences[np.flatnonzero(is_treated)] = share * (1 + self._odds) * on_risk + (benefit / data.total + untreated)
        return share * benefit, influences

    def unseen_row(self, scored: Scored) -> tuple[float, float]:
        """Return the effect of treating one more row without the event, and one with it."""
        if scored.output.is_constant and self.stated(scored)[0] < self.threshold:
            return 0.0, 0.0
        value = float(self.exact(scored)[0])
        share = self.row_share(scored.data)
        return (value + self._odds) * share, (1 - value) * share

    def unseen_difference(self, pair: Pair) -> tuple[float, float]:
        """Return the effect of one more row that only one of the models treats."""
        shift = max(1, self._odds) * self.row_share(pair.scored.data)
        return shift, shift
