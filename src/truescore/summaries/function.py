"""A user's own function of the truth, the prediction and the rows' weights."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.table import Tabulation
from truescore.summaries.summary import Formula, Summary, require_units


@dataclass(frozen=True)
class RowFunction(Summary[Floats]):
    """Nothing is known of it, so it needs all rows at once, is called for each draw, and gets no pseudo-rows."""

    function: Callable[..., float]
    reads: str
    has_pseudo_rows = False

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        return []

    def _exact(self, scored: Scored) -> Floats:
        return self._call(scored, [scored.data.weighted(np.ones(len(scored.data)))])

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, side: int) -> Floats:
        require_units(scored.data)
        weights = map(draws.row_weights, range(draws.count))
        return formula.compute(draws.once((scored, self), lambda: self._call(scored, weights)))

    def _call(self, scored: Scored, weights: Iterable[Floats]) -> Floats:
        truth, predicted = scored.data.task.plain_arguments(scored.data.truth, scored.output, self.reads)
        return np.array([float(self.function(truth, predicted, sample_weight=one)) for one in weights])
