"""What treating the rows at or above a risk threshold gains, less what the needless treatments cost."""

from dataclasses import dataclass

import numpy as np

from truescore.data.accumulators import Call
from truescore.data.arrays import Floats
from truescore.data.labels import meeting_threshold
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.table import Cells, Tabulation, cell_totals
from truescore.summaries.summary import OPTIMISTIC, PLAIN, Formula, Pair, PseudoRowSide, Summary

_UNTREATED, _NEEDLESS, _NEEDED = range(3)


def _by_treatment(threshold: float, scored: Scored) -> Cells:
    """Tabulate the rows as untreated, treated without the event, and treated with the event."""
    is_treated = meeting_threshold(scored.output["probabilities"], threshold) >= threshold
    is_needed = is_treated & (scored.data.truth == scored.data.binary.positive)
    return Cells(np.add(is_treated, is_needed, dtype=np.uint8), 3)


@dataclass(frozen=True)
class NetBenefit(Summary[Floats]):
    """The summary of net benefit at one threshold, whose metric has the formula `itself`.

    Each bound gets a whole pseudo-row, and not half of one. At a low threshold, a model can gain on treating all by
    sparing a few rows among which no event happened to occur, and only a whole missed event keeps that test's level.
    """

    threshold: float
    reads = "probabilities"
    suits_threads = True

    @property
    def harm(self) -> float:
        """What a needless treatment costs, where a needed one gains 1."""
        return self.threshold / (1 - self.threshold)

    @property
    def subtracts(self) -> bool:
        return True

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        return [Call(_by_treatment, self.threshold)]

    def _counts(self, scored: Scored) -> Floats:
        """Return the weight of the untreated, the needlessly treated and the rightly treated rows."""
        return scored.once((self, "counts"), lambda: cell_totals(scored, self.tabulations(scored)[0]))

    def _drawn_counts(self, scored: Scored, draws: Draws) -> Floats:
        return draws.once((scored, self), lambda: draws.totals(scored, self.tabulations(scored)[0]))

    def _of_counts(self, counts: Floats) -> Floats:
        return np.asarray((counts[_NEEDED] - self.harm * counts[_NEEDLESS]) / counts.sum(axis=0))

    def _exact(self, scored: Scored) -> Floats:
        return self._of_counts(self._counts(scored))

    def _choices(self, scored: Scored) -> set[bool]:
        """Return whether an unseen row could be treated, untreated or either. Only a constant's choice is known."""
        return {not self._counts(scored)[_UNTREATED, 0]} if scored.output.is_constant else {False, True}

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        values = self._of_counts(self._drawn_counts(scored, draws))
        if pseudo_rows.side == PLAIN or True not in self._choices(scored):
            return values
        return self._with_pseudo_row(values, scored, draws, pseudo_rows, extra_treatments={1})

    def paired_draws(self, pair: Pair, draws: Draws, pseudo_rows: PseudoRowSide, stretch: float) -> Floats:
        """Return draws of the difference, with one more row that only one of the two models treats."""
        model, reference = (
            self.draws(pair.formula, scored, draws, stretch=stretch) for scored in (pair.scored, pair.reference)
        )
        extra_treatments = {
            int(by_model) - int(by_reference)
            for by_model in self._choices(pair.scored)
            for by_reference in self._choices(pair.reference)
        }
        return self._with_pseudo_row(model - reference, pair.scored, draws, pseudo_rows, extra_treatments)

    def _with_pseudo_row(
        self, values: Floats, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide, extra_treatments: set[int]
    ) -> Floats:
        """Add the row that moves the draws furthest to this side, given any of the `extra_treatments` (-1 to 1)."""
        data = scored.data
        by_class = pseudo_rows.weights(data)
        by_class = np.where(by_class > 0, by_class, pseudo_rows.weight(data))
        positive = data.binary.positive
        outcomes = (by_class[positive], 1.0), (by_class[1 - positive], -self.harm)
        rows = [(weight * gain * extra, weight) for weight, gain in outcomes for extra in sorted(extra_treatments)]
        gain, weight = max(rows) if pseudo_rows.side == OPTIMISTIC else min(rows)
        share = pseudo_rows.gammas(draws, 1)[0] / self._drawn_counts(scored, draws).sum(axis=0)
        return np.asarray((values + share * gain) / (1 + share * weight))

    def better_default(self, data: Predictions) -> float:
        """Return the constant probability 1 if treating all beats treating none, and else 0."""
        # Rounded, so that the order of a sum does not decide a tie.
        return float(round(data.stratum_totals[data.binary.positive] / data.total - self.threshold, 12) > 0)
