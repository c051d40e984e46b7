"""The median of a loss that each row incurs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from truescore.data.accumulators import Call
from truescore.data.arrays import Floats, Rows
from truescore.engine.bracket import keep_between
from truescore.engine.draws import Draws
from truescore.engine.kernels import NO_FLOATS
from truescore.engine.scored import Scored
from truescore.engine.sorting import count_below
from truescore.engine.table import Cells
from truescore.summaries.mean import RowLosses, Summed
from truescore.summaries.summary import Formula, PseudoRowSide, Summary, require_rows

WeightedValues: TypeAlias = Callable[[Scored], tuple[Floats, Floats | None]]
# With more distinct losses than this, the draws put them in bins.
_EDGES = 1000
# Beyond this many values, only those near the middle are sorted.
_MOST_ORDERED = 1 << 16
# A sample of about this size finds those. They are sought within each of these shares of it from its median.
_LOOKED_AT = 1 << 13
_REACHES = (0.02, 0.08, 0.25)
_INFINITE = np.finfo(float).max


def weighted_median(values: Floats, weights: Floats | None) -> float:
    """Return the weighted median, which lies midway between two values where the weight splits evenly.

    Whole weights thus act as repeated rows.
    """
    if len(values) > _MOST_ORDERED:
        values, weights = _near_the_middle(values, weights)
    if weights is None:
        return float(np.median(values))
    order = np.arange(len(values)) if (values[1:] >= values[:-1]).all() else np.argsort(values)
    return float(values[order[middle_places(weights[order])]].mean())


def _near_the_middle(values: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
    """Return far fewer values and weights with the same median, or all of them if a sample fails to bracket it.

    The values inside the bracket are kept. The others are replaced by its ends, −∞ and +∞, at their total weights.
    """
    values = np.ascontiguousarray(values, float)
    all_weights = NO_FLOATS if weights is None else np.ascontiguousarray(weights, float)
    kept = np.empty(len(values))
    kept_weights = np.empty(len(all_weights))
    for low, high in _brackets(values, weights):
        outside = np.zeros(4)
        count = keep_between(values, all_weights, low, high, kept, kept_weights, outside)
        inside = np.ones(count) if weights is None else kept_weights[:count]
        below, at_low, at_high, above = outside
        if abs(below - above) < (at_low + inside.sum() + at_high) * (1 - 1e-6):
            middle = np.sort(kept[:count]) if weights is None else kept[:count]
            return (
                np.concatenate([[-np.inf, low], middle, [high, np.inf]]),
                np.concatenate([outside[:2], inside, outside[2:]]),
            )
    return values, weights


def _brackets(values: Floats, weights: Floats | None) -> Iterator[tuple[float, float]]:
    """Yield ever wider ranges around a sample's median, each of which holds a known share of the rows.

    A few rows may hold much of the weight, and the sample lacks most of those. So the ranges go by rows.
    """
    every = slice(None, None, len(values) // _LOOKED_AT)
    order = np.argsort(values[every])
    sample = np.concatenate([[-np.inf], values[every][order], [np.inf]])
    through = np.cumsum(np.ones(len(order)) if weights is None else weights[every][order])
    middle = 1 + np.searchsorted(through, through[-1] / 2)
    for reach in _REACHES:
        rows = round(reach * len(order))
        low, high = sample.take([middle - rows, middle + rows], mode="clip")
        yield low, high


def middle_places(weights: Floats) -> Rows:
    """Return the positions of the lower and the upper median, given the weights of sorted values."""
    return np.searchsorted(np.cumsum(weights) / weights.sum(), [0.5 - 1e-12, 0.5 + 1e-12])


def values_and_weights(scored: Scored, of_rows: WeightedValues) -> tuple[Floats, Floats | None]:
    """Return the rows' values and weights or, for a chunked table, those of fine bins with exactly the same median."""
    if not scored.data.is_chunked:
        return of_rows(scored)
    # Small input does not wait for its kernels to load.
    from truescore.summaries.binned_values import binned_values

    return binned_values(scored, of_rows, middle_places)


def _losses_and_weights(losses: Summed, scored: Scored) -> tuple[Floats, Floats | None]:
    """Return each row's loss, and the rows' weights."""
    return losses.values(scored), scored.data.weights


def _up_to_edge(losses: Summed, edges: Floats, scored: Scored) -> Cells:
    """Tabulate the rows by the first edge that their loss does not exceed."""
    return Cells(count_below(edges[:-1], losses.values(scored)), len(edges))


@dataclass(frozen=True)
class Median(Summary[Floats]):
    """The summary of a weighted median loss, whose draws are read off a histogram of the losses."""

    loss: RowLosses
    reads: str

    def _exact(self, scored: Scored) -> Floats:
        return np.array([weighted_median(*self._losses(scored))])

    def _losses(self, scored: Scored) -> tuple[Floats, Floats | None]:
        """Return the losses and their weights, by row or, for a chunked table, by fine bin."""
        return values_and_weights(scored, Call(_losses_and_weights, Summed(self.loss)))

    def tabulations(self, scored: Scored) -> list[Call[Cells]]:
        return [Call(_up_to_edge, Summed(self.loss), self._edges(scored))]

    def _edges(self, scored: Scored) -> Floats:
        """Return the upper edges of the bins in which the draws count this model's losses, computed once."""
        return scored.once((self, _edges), lambda: _edges(*self._losses(scored)))

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        require_rows(scored.data, draws.settings)
        (bins,) = self.tabulations(scored)
        below = draws.once((scored, self), lambda: draws.totals(scored, bins).cumsum(axis=0))
        # The pseudo-row lies at infinity for the pessimistic bound, and at 0 for the optimistic one.
        half = (below[-1] - pseudo_rows.side * pseudo_rows.weight(scored.data) * pseudo_rows.gammas(draws, 1)[0]) / 2
        ladder = np.concatenate([[0], self._edges(scored), [_INFINITE]])
        return formula.compute(ladder[(below < half).sum(axis=0) + (half > 0)])


def _edges(losses: Floats, weights: Floats | None) -> Floats:
    """Return ascending bin edges: every distinct loss if the rows are few, or else quantiles dense near the median."""
    if len(losses) <= _EDGES:
        return np.unique(losses)
    # Cubes crowd the edges around the median, where the draws land.
    levels = 0.5 + np.linspace(-1, 1, _EDGES) ** 3 / 2
    if weights is None:
        return np.unique(np.sort(losses)[(levels * (len(losses) - 1)).astype(int)])
    return np.unique(np.quantile(losses, levels, weights=weights, method="inverted_cdf"))
