"""How far stated probabilities are from what follows them, in bins."""

from dataclasses import dataclass

import numpy as np

from truescore.data.arrays import Floats, Mask, Rows, at_rows
from truescore.engine import kernels
from truescore.engine.draws import Draws, all_rows
from truescore.engine.scored import Scored
from truescore.engine.table import Cells, Tabulation
from truescore.engine.threads import spans
from truescore.summaries.summary import OPTIMISTIC, UPRIGHT, Formula, PseudoRowSide, Summary, require_rows

CALIBRATION_BINS = 10
_ROWS_AT_A_TIME = 1 << 16


@dataclass(frozen=True)
class Gaps:
    """The totals behind calibration error: how far outcomes exceed the stated probabilities in each bin."""

    # In each bin, the sum of outcome minus probability.
    by_bin: Floats
    total_weight: Floats


def binned_events(scored: Scored, rows: slice = slice(None)) -> tuple[Rows, Floats, Mask]:
    """Return each row's probability bin, its stated probability, and whether that event happened."""
    data = scored.data
    stated, happened = data.classification.stated_event(data.truth[rows], scored.output["probabilities"][rows])
    bins = np.empty(len(stated), np.int32)
    kernels.bin_shares(np.ascontiguousarray(stated, float), CALIBRATION_BINS, bins)
    return bins, stated, happened


def _by_bin(scored: Scored, rows: slice = slice(None)) -> Cells:
    """Tabulate each row's outcome minus its stated probability, by probability bin."""
    bins, stated, happened = binned_events(scored, rows)
    return Cells(bins, CALIBRATION_BINS, happened - stated)


def _sum_gaps(scored: Scored) -> Floats:
    """Return each probability bin's weighted sum of outcome minus probability, over one chunk's rows."""
    data = scored.data
    gaps = np.zeros((CALIBRATION_BINS, 1))
    for span in spans(len(data), _ROWS_AT_A_TIME):
        gaps += _by_bin(scored, span).totals(at_rows(data.weights, span))
    return gaps


@dataclass(frozen=True)
class Calibration(Summary[Gaps]):
    """The summary behind calibration error, which sums outcome minus probability in bins of equal width."""

    reads = "probabilities"

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        return [_by_bin, all_rows]

    def _exact(self, scored: Scored) -> Gaps:
        return Gaps(scored.summed(_sum_gaps), np.array([scored.data.total]))

    @property
    def has_worst_case(self) -> bool:
        return False

    def draws(
        self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide = UPRIGHT, stretch: float = 1.0
    ) -> Floats:
        """Return the calibration error in each draw or, for the optimistic bound, the estimate less that draw's noise.

        Each bin's noise is stretched by itself, since the metric drops its sign.
        """
        exact = self.exact(scored)
        gaps = exact.by_bin / exact.total_weight
        noise = (self._drawn_gaps(scored, draws) - gaps) * stretch
        if pseudo_rows.side != OPTIMISTIC or draws.settings.is_classic:
            return formula.compute(Gaps(gaps + noise, np.ones(1)))
        # Noise alone gives a positive error, so the lower bound takes off as much as noise could have added.
        return np.asarray(np.maximum(formula.value(scored) - np.abs(noise).sum(axis=0), 0))

    def bend(self, formula: Formula, scored: Scored, added: Floats) -> Floats:
        """Return no skew correction, since the signed gaps have no limit at 0, where the metric has its own."""
        return np.zeros(len(added))

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        return self.draws(formula, scored, draws, pseudo_rows)

    def _drawn_gaps(self, scored: Scored, draws: Draws) -> Floats:
        """Return each bin's gap over the total weight in each draw, as bins × draws."""
        require_rows(scored.data, draws.settings)
        return draws.once((scored, self), lambda: draws.totals(scored, _by_bin) / draws.total_weight(scored))


CALIBRATION = Calibration()
