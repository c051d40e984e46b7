"""The median of a loss that each row incurs."""

from dataclasses import dataclass

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.table import Cells
from truescore.summaries.mean import RowValues, Summed
from truescore.summaries.summary import Formula, Lean, Summary, require_rows

# With more distinct losses than this, the draws put them in bins.
_EDGES = 1000
_INFINITE = np.finfo(float).max


def weighted_median(values: Floats, weights: Floats | None) -> float:
    """Midway between two values where the weight splits evenly, so that whole weights act as repeated rows."""
    if weights is None:
        return float(np.median(values))
    order = np.arange(len(values)) if (values[1:] >= values[:-1]).all() else np.argsort(values)
    share = np.cumsum(weights[order]) / weights.sum()
    return float(values[order[np.searchsorted(share, [0.5 - 1e-12, 0.5 + 1e-12])]].mean())


@dataclass(frozen=True, eq=False)
class _UpToEdge:
    """Tabulates losses by the first edge that they do not exceed."""

    losses: Summed
    edges: Floats

    def __call__(self, scored: Scored) -> Cells:
        codes = np.searchsorted(self.edges, self.losses.values(scored))
        return Cells(np.minimum(codes, len(self.edges) - 1).astype(np.int32), len(self.edges))


@dataclass(frozen=True)
class Median(Summary[Floats]):
    loss: RowValues
    reads: str

    def _exact(self, scored: Scored) -> Floats:
        return np.array([weighted_median(Summed(self.loss).values(scored), scored.data.weights)])

    def tabulations(self, scored: Scored) -> list[_UpToEdge]:
        losses = Summed(self.loss)
        return [scored.once((self, _UpToEdge), lambda: _UpToEdge(losses, _edges(losses.values(scored), scored.data)))]

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, lean: Lean) -> Floats:
        require_rows(scored.data, draws.settings)
        (bins,) = self.tabulations(scored)
        below = draws.once((scored, self), lambda: draws.totals(scored, bins).cumsum(axis=0))
        # The pseudo-unit lies at infinity for the pessimistic bound, and at 0 for the optimistic one.
        half = (below[-1] - lean.side * lean.weight(scored.data) * lean.gammas(draws, 1)[0]) / 2
        ladder = np.concatenate([[0], bins.edges, [_INFINITE]])
        return formula.compute(ladder[(below < half).sum(axis=0) + (half > 0)])


def _edges(losses: Floats, data: Predictions) -> Floats:
    if len(losses) <= _EDGES:
        return np.unique(losses)
    # Cubes crowd the edges around the median, where the draws land.
    levels = 0.5 + np.linspace(-1, 1, _EDGES) ** 3 / 2
    if data.weights is None:
        return np.unique(np.sort(losses)[(levels * (len(losses) - 1)).astype(int)])
    return np.unique(np.quantile(losses, levels, weights=data.weights, method="inverted_cdf"))
