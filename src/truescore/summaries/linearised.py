"""A smooth statistic that is known by its value and by each row's influence on it.

A row's influence value is the derivative of the statistic with respect to the row's weight. The influence values then
give the statistic under any bootstrap weights, to first order, so that a fit is not repeated for each draw.
"""

from abc import abstractmethod

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.draws import BLOCKS, Draws
from truescore.engine.scored import Scored
from truescore.engine.table import BlockTable
from truescore.summaries.summary import (
    HALF_ROW,
    PLAIN,
    Formula,
    Pair,
    PseudoRowSide,
    Spread,
    Summary,
    require_rows,
)


def itself(values: Floats) -> Floats:
    """Return the totals unchanged. It is the formula of every metric whose summary computes the metric directly."""
    return values


def drawn_shifts(influences: BlockTable, scored: Scored, draws: Draws) -> Floats:
    """Return how far each draw's weights move the statistics whose influence values are summed in these columns."""
    return np.asarray(draws.reweighted(influences) * (scored.data.total / draws.total_weight(scored)))


class Linearised(Summary[Floats]):
    """The summary of one statistic, whose metric has the formula `itself`.

    The first of its `tabulations` puts each row's influence value in a single cell, and the second is `all_rows`.
    """

    @abstractmethod
    def unseen_row(self, scored: Scored) -> tuple[float, float]:
        """Return how far one more row of weight 1 could move the statistic down, and up."""

    def unseen_difference(self, pair: Pair) -> tuple[float, float]:
        """Return how far one more row of weight 1 could move the difference between two models down, and up."""
        return 0.0, 0.0

    @property
    def has_worst_case(self) -> bool:
        return False

    def _influences(self, scored: Scored, draws: Draws) -> BlockTable:
        """Return the influence values summed by block. They are kept, since a row's own would take much memory."""
        return draws.once((scored, self), lambda: draws.blocks.table_of(scored, self.tabulations(scored)[0]))

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        require_rows(scored.data, draws.settings)
        if np.isnan(value := self.exact(scored)[0]):
            return np.full(draws.count, np.nan)
        if pseudo_rows.side == PLAIN:
            return np.asarray(value + drawn_shifts(self._influences(scored, draws), scored, draws)[0])
        down, up = self.unseen_row(scored)
        shift = up if pseudo_rows.side * formula.direction > 0 else -down
        weights = pseudo_rows.gammas(draws, HALF_ROW)[0] * pseudo_rows.weight(scored.data)
        return np.asarray(self.draws(formula, scored, draws) + weights * shift)

    def variance(
        self, formula: Formula, scored: Scored, reference: Scored | None, draws: Draws, clusters: float
    ) -> float:
        """Return the sandwich variance of the statistic, or of a difference, from the blocks' influence values."""
        require_rows(scored.data, draws.settings)
        if any(np.isnan(self.exact(side)[0]) for side in (scored, reference or scored)):
            return np.nan
        influences = self._influences(scored, draws).moving[:, 0].copy()
        if reference is not None:
            influences -= self._influences(reference, draws).moving[:, 0]
        if len(influences) > BLOCKS:
            # As in the draws, what the shared blocks have in common does not move.
            influences[:BLOCKS] -= influences[:BLOCKS].mean()
        return float(np.sum(influences**2 / draws.copies)) * clusters / (clusters - 1)

    def spread(self, pair: Pair, pseudo_rows: PseudoRowSide) -> Spread:
        down, up = self.unseen_difference(pair)
        weight = pseudo_rows.weight(pair.scored.data)
        return Spread("paired t-test of influence values", down * weight, up * weight)
