"""What the summaries of all survival metrics share."""

from abc import abstractmethod
from dataclasses import dataclass
from threading import local
from typing import Protocol, TypeAlias, cast

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.engine.draws import all_rows
from truescore.engine.scored import Scored
from truescore.engine.table import Cells, Tabulation
from truescore.summaries.linearised import Linearised
from truescore.summaries.summary import Formula, Summary
from truescore.tasks.survival.follow_up import EVENT, FollowUp

# A statistic's value and each row's influence on it in time order, or None where the statistic is undefined.
Influenced: TypeAlias = tuple[float, Floats] | None


class _HasHorizons(Protocol):
    """A task that has horizons. It stands for `Survival`, whose module imports this one."""

    @property
    def horizons(self) -> tuple[float, ...]: ...


def horizons_of(data: Predictions) -> tuple[float, ...]:
    """Return the horizons at which the models state risks, from the earliest on."""
    return cast(_HasHorizons, data.task).horizons


@dataclass(frozen=True)
class AtHorizon(Summary[Floats]):
    """A summary of the follow-up until a horizon or, where that is None, of all of it."""

    horizon: float | None
    reads: str = "risks"

    def stated(self, scored: Scored) -> Floats:
        """Return each row's score, or its risk by the horizon."""
        column = scored.output[self.reads]
        if column.ndim > 1:
            column = column[:, horizons_of(scored.data).index(cast(float, self.horizon))]
        return np.ascontiguousarray(column, float)

    def in_time_order(self, scored: Scored) -> Floats:
        """Return the `stated` values in the order of the follow-up's rows."""
        stated = self.stated(scored)
        return stated if scored.output.is_constant else stated[self.follow_up(scored.data).rows]

    def follow_up(self, data: Predictions) -> FollowUp:
        return FollowUp.of(data, self.horizon)

    def is_reached(self, data: Predictions) -> bool:
        """Say whether any row was followed until the horizon."""
        return self.horizon is None or bool(FollowUp.of(data).times[-1] >= self.horizon)

    def pools_strata(self, formula: Formula) -> bool:
        return False

    def scarce_clusters(self, data: Predictions) -> float:
        """Return how many clusters hold an event by the horizon."""
        follow_up = self.follow_up(data)
        return data.memo.once(
            (EVENT, self.horizon), lambda: data.clusters_holding(follow_up.in_row_order(follow_up.is_event))
        )

    def scarce_name(self, data: Predictions) -> str:
        return f"{data.cluster_names} with the event" + ("" if self.horizon is None else " by the horizon")


class _Latest(local):
    """The latest statistic that a thread computed on some rows."""

    key: object = None
    result: Influenced = None


def _latest(data: Predictions) -> _Latest:
    return data.once(_Latest, _Latest)


def free_influences(data: Predictions) -> None:
    """Free the latest statistic's influence values, before work that needs the memory."""
    latest = _latest(data)
    latest.key = latest.result = None


class SurvivalStatistic(AtHorizon, Linearised):
    """A survival statistic whose value and influence values are computed together."""

    @abstractmethod
    def _compute(self, scored: Scored) -> Influenced:
        """Compute the statistic and each row's influence on it, for rows that reach the horizon."""

    def influenced(self, scored: Scored) -> Influenced:
        """Return what `_compute` does. Only the latest result is kept, since each is as long as the rows."""
        latest = _latest(scored.data)
        if latest.key != (self, scored):
            free_influences(scored.data)
            with np.errstate(all="ignore"):
                latest.result = self._compute(scored) if self.is_reached(scored.data) else None
            latest.key = self, scored
        return latest.result

    def _exact(self, scored: Scored) -> Floats:
        result = self.influenced(scored)
        return np.array([np.nan if result is None else result[0]])

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        return [self._influence_cells, all_rows]

    def _influence_cells(self, scored: Scored) -> Cells:
        result = self.influenced(scored)
        influences = np.zeros(len(scored.data)) if result is None else result[1]
        return Cells(None, 1, influences, self.follow_up(scored.data).rows)

    def row_share(self, data: Predictions) -> float:
        """Return the share of all weight that one more row would have, if it were followed until the horizon."""
        weight = float(self.follow_up(data).inverse_uncensored[-1])
        return weight / (data.total + weight)
