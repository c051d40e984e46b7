"""How far stated probabilities are from what follows them, in bins."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from truescore.data.arrays import Floats, Mask, Rows, at_rows
from truescore.engine.draws import Draws, all_rows
from truescore.engine.scored import Scored
from truescore.engine.table import Cells, Tabulation
from truescore.engine.threads import spans
from truescore.summaries.summary import OPTIMISTIC, Formula, Summary, require_units

CALIBRATION_BINS = 10
_ROWS_AT_A_TIME = 1 << 16


@dataclass(frozen=True)
class Gaps:
    # In each bin, the sum of outcome minus probability.
    by_bin: Floats
    total_weight: Floats


def binned_events(scored: Scored, rows: slice = slice(None)) -> tuple[Rows, Floats, Mask]:
    """Each row's bin, its stated probability, and whether that event happened."""
    data = scored.data
    stated, happened = data.classification.stated_event(data.truth[rows], scored.output["probabilities"][rows])
    return np.minimum(stated * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.uint8), stated, happened


def _by_bin(scored: Scored, rows: slice = slice(None)) -> Cells:
    bins, stated, happened = binned_events(scored, rows)
    return Cells(bins, CALIBRATION_BINS, happened - stated)


@dataclass(frozen=True)
class Calibration(Summary[Gaps]):
    reads = "probabilities"

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        return [_by_bin, all_rows]

    def _exact(self, scored: Scored) -> Gaps:
        data, gaps = scored.data, np.zeros((CALIBRATION_BINS, 1))
        for span in spans(len(data), _ROWS_AT_A_TIME):
            gaps += _by_bin(scored, span).totals(at_rows(data.weights, span))
        return Gaps(gaps, np.array([data.total]))

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, side: int) -> Floats:
        require_units(scored.data)
        drawn = draws.once((scored, self), lambda: Gaps(draws.totals(scored, _by_bin), draws.total_weight(scored)))
        if side != OPTIMISTIC:
            return formula.compute(drawn)
        # Noise alone gives a positive error, so the lower bound takes off as much as noise could have added.
        exact = self.exact(scored)
        noise = np.abs(drawn.by_bin / drawn.total_weight - exact.by_bin / exact.total_weight).sum(axis=0)
        # Few units understate their own spread, which Student's t makes up for.
        units, tail = scored.data.units.count, draws.settings.alpha / 2
        noise *= stdtrit(units - 1, tail) / ndtri(tail) * np.sqrt((units + 1) / (units - 1))
        return np.asarray(np.maximum(formula.value(scored) - noise, 0))


CALIBRATION = Calibration()
