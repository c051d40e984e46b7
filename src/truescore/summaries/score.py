"""The mean of a score that each row has been given, such as a benchmark item's or a query's."""

from dataclasses import dataclass
from math import inf

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.output import MOST_LEVELS
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.errors import arg
from truescore.summaries.mean import Mean
from truescore.summaries.summary import HALF_ROW, PESSIMISTIC, Formula, NoInterval, Pair, PseudoRowSide

# The distinct differences are counted in this many rows, rounded to this many digits.
_LOOKED_AT = 1000
_DIGITS = 9
# The weight of an unseen row is below this at any level that a family of tests could need.
_MOST_UNSEEN_ROWS = 20


@dataclass(frozen=True)
class Score(Mean):
    """The summary of a score that is given for each row, such as a benchmark item's.

    Its `loss` is the score, negated where higher is better, so a loss of 0 means nothing special.
    """

    # The least and the greatest loss, where there are such.
    limits: tuple[float, float] | None = None

    @property
    def has_worst_case(self) -> bool:
        return self.limits is not None

    def _slope(self, formula: Formula, mean: float) -> float:
        return -formula.direction

    def _pseudo_row(self, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> tuple[Floats, Floats]:
        """Return the loss and size in each draw of a pseudo-row at the score's limit, or else at the most extreme seen.

        For scores of 0 and 1 this gives Clopper and Pearson's bounds.
        """
        if self.limits is None:
            if not np.ptp(self.losses(scored)):
                raise NoInterval(f"all scores are the same, so an interval needs their {arg('bounds')}")
            data = scored.data if pseudo_rows.is_cautious else scored.data.by_rows
            row = self._extremes(scored, data)[pseudo_rows.side]
            weight = pseudo_rows.gammas(draws, row.shape)[0]
            return weight * row.loss, weight * row.size
        weight = pseudo_rows.by_stratum(scored.data, draws, HALF_ROW, pooled=True).sum(axis=0)
        return weight * self.limits[pseudo_rows.side == PESSIMISTIC], weight

    def _unseen_differences(self, pair: Pair, pseudo_rows: PseudoRowSide) -> tuple[float, float]:
        """Return how far one unseen row could move the difference in mean score down, and up, which are the same."""
        data = pair.scored.data
        unseen = self.unseen_difference(self.losses(pair.scored), self.losses(pair.reference))
        return (unseen * pseudo_rows.weight(data) / data.total,) * 2

    def unseen_difference(self, losses: Floats, reference_losses: Floats) -> float:
        """Return the difference to allow for in an unseen row, given two models' losses on the same rows.

        A t-test holds where the differences are many and varied. Few levels, or many ties, may hide a large one.
        """
        differences = losses - reference_losses
        samples = (differences[:rows].round(_DIGITS) for rows in (2 * MOST_LEVELS, _LOOKED_AT))
        if any(len(set(sample.tolist())) > MOST_LEVELS for sample in samples):
            ties = np.count_nonzero(differences == 0)
            return float(np.abs(differences).max() * (ties / len(differences))) if ties else 0.0
        extremes = losses.min(), losses.max(), reference_losses.min(), reference_losses.max()
        return float(np.ptp(self.limits or extremes))

    def widest_allowance(self, data: Predictions) -> float:
        if self.limits is None or not data.has_equal_clusters:
            return inf
        return _MOST_UNSEEN_ROWS * (self.limits[1] - self.limits[0]) / data.total

    def sees_no_difference(self, pair: Pair) -> bool:
        """Return whether both models' scores are equal on every row, and too varied to be so by chance."""
        losses = self.losses(pair.scored)
        return np.array_equal(losses, self.losses(pair.reference)) and len(np.unique(losses)) > MOST_LEVELS
