"""How well scores order the rows: Harrell's C, Uno's C, and ROC AUC at a horizon.

Each is the weighted share of comparable pairs in which the row with the earlier event has the higher score.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from truescore.data.arrays import Codes, Floats
from truescore.data.predictions import Predictions
from truescore.engine.scored import Scored
from truescore.tasks.survival.follow_up import FollowUp, from_each_on
from truescore.tasks.survival.summary import Influenced, SurvivalStatistic


@dataclass(frozen=True)
class Pairs:
    """Which rows are compared: each event with every row at a higher level."""

    levels: Codes
    # What multiplies a row's weight where it is the event of a pair, and where it is the later row.
    as_earlier: Floats
    as_later: Floats


class Concordance(SurvivalStatistic):
    """The share of concordant pairs, among those that a subclass defines."""

    @property
    def is_ranking(self) -> bool:
        return True

    @abstractmethod
    def _pairs(self, follow_up: FollowUp) -> Pairs:
        """Return which rows are compared, and how much each pair counts."""

    def _with_censoring(self, follow_up: FollowUp, as_earlier: Floats, as_later: Floats) -> Floats:
        """Return the influence values, from each row's direct influence in its two roles."""
        return as_earlier + as_later

    def _compute(self, scored: Scored) -> Influenced:
        # Compiled code is loaded on import, which other tasks should not wait for.
        from truescore.engine.concordance import count_outranked

        follow_up = self.follow_up(scored.data)
        pairs = self._pairs(follow_up)
        levels = pairs.levels
        size = int(levels.max()) + 1
        earlier_weights = follow_up.weighted(pairs.as_earlier)
        later_weights = follow_up.weighted(pairs.as_later)
        earlier_by_level = np.bincount(levels, earlier_weights, size)
        all_later = np.append(from_each_on(np.bincount(levels, later_weights, size))[1:], 0.0)
        all_earlier = np.append(0.0, np.cumsum(earlier_by_level)[:-1])
        if not (total := float(np.sum(earlier_by_level * all_later))) > 0:
            return None
        scores = self.in_time_order(scored)
        as_earlier = np.zeros(len(scores))
        as_later = np.zeros(len(scores))
        trees = np.zeros((2, size + 1))
        count_outranked(np.argsort(scores), scores, levels, earlier_weights, later_weights, as_earlier, as_later, trees)
        value = min(float(np.sum(earlier_weights * as_earlier)) / total, 1.0)
        as_earlier = (as_earlier - value * all_later[levels]) * pairs.as_earlier / total
        as_later = ((1 - value) * all_earlier[levels] - as_later) * pairs.as_later / total
        return value, self._with_censoring(follow_up, as_earlier, as_later)

    def unseen_row(self, scored: Scored) -> tuple[float, float]:
        """Return the effect of one more row of the scarcer kind, whose pairs are all discordant or all concordant."""
        value = float(self.exact(scored)[0])
        share = scored.data.once((self, "share of a row"), lambda: self._share_of_pairs(scored.data))
        return value * share, (1 - value) * share

    def _share_of_pairs(self, data: Predictions) -> float:
        """Return the share of the pairs in which one more row would take part."""
        follow_up = self.follow_up(data)
        return 1 / (float(follow_up.weighted(follow_up.is_event).sum()) + 1)


class Harrell(Concordance):
    """Harrell's C. Events at one time are not compared, and a row censored at an event's time counts as later."""

    def _pairs(self, follow_up: FollowUp) -> Pairs:
        is_event = follow_up.is_event
        # A row's level is the number of event times that it outlasts.
        event_times_so_far = np.cumsum(follow_up.by_time(is_event) > 0, dtype=np.int32)
        return Pairs(event_times_so_far[follow_up.codes] - is_event, is_event.astype(float), np.ones(len(is_event)))


class Uno(Harrell):
    """Uno's C, which takes the events until the horizon, and weights each pair by the inverse of its being seen."""

    def follow_up(self, data: Predictions) -> FollowUp:
        return data.once((Uno, self.horizon), super().follow_up(data).censoring_competing_events)

    def _pairs(self, follow_up: FollowUp) -> Pairs:
        pairs = super()._pairs(follow_up)
        return Pairs(pairs.levels, pairs.as_earlier * follow_up.censoring_weights() ** 2, pairs.as_later)

    def _with_censoring(self, follow_up: FollowUp, as_earlier: Floats, as_later: Floats) -> Floats:
        return follow_up.with_censoring(as_earlier + as_later, 2 * as_earlier)


class DynamicAuc(Concordance):
    """ROC AUC at a horizon. The controls are the rows that survived it, and those with a competing event before it."""

    def _pairs(self, follow_up: FollowUp) -> Pairs:
        is_event = follow_up.is_event
        weights = follow_up.censoring_weights()
        return Pairs((~is_event).astype(np.int32), weights * is_event, weights * ~is_event)

    def _with_censoring(self, follow_up: FollowUp, as_earlier: Floats, as_later: Floats) -> Floats:
        return follow_up.with_censoring(as_earlier + as_later)

    def _share_of_pairs(self, data: Predictions) -> float:
        follow_up = self.follow_up(data)
        controls = float(follow_up.weighted(self._pairs(follow_up).as_later > 0).sum())
        return max(super()._share_of_pairs(data), 1 / (controls + 1))

    def scarce_clusters(self, data: Predictions) -> float:
        """Return how many clusters hold an event by the horizon, or a control if those are fewer."""
        follow_up = self.follow_up(data)
        is_control = follow_up.in_row_order(self._pairs(follow_up).as_later > 0)
        return min(super().scarce_clusters(data), data.clusters_holding(is_control))

    def scarce_name(self, data: Predictions) -> str:
        if self.scarce_clusters(data) < super().scarce_clusters(data):
            return f"{data.cluster_names} known to be without the event at the horizon"
        return super().scarce_name(data)
