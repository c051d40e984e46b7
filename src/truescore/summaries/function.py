"""A user's own function of the truth, the prediction and the rows' weights."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from truescore.data.arrays import Array, Floats
from truescore.data.output import Output
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.table import Tabulation
from truescore.errors import NeedsAllRows
from truescore.summaries.ranks import RANKED_ROW
from truescore.summaries.summary import (
    HALF_ROW,
    PESSIMISTIC,
    PLAIN,
    Formula,
    NoInterval,
    Pair,
    PseudoRowSide,
    Summary,
    require_rows,
)

# A pseudo-row's effect is measured at these multiples of its weight, and interpolated. Gamma(0.5) seldom passes 10.
_MULTIPLES = np.array([1e-9, 0.1, 0.3, 1, 2, 4, 10])


@dataclass(frozen=True)
class RowFunction(Summary[Floats]):
    """The summary of a user's own metric function, whose totals are simply its values.

    Nothing is known of the function, so it needs all rows at once, and is called for each draw.
    """

    function: Callable[..., float]
    reads: str
    # The metric's name, for messages.
    name: str = field(compare=False)

    @property
    def has_worst_case(self) -> bool:
        return self.reads == "labels"

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        return []

    def _exact(self, scored: Scored) -> Floats:
        if scored.data.is_chunked:
            raise NeedsAllRows.of_custom_metric(self.name)
        return self._values_under(scored, scored.output, [scored.data.weighted(np.ones(len(scored.data)))])

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        require_rows(scored.data, draws.settings)
        if pseudo_rows.side == PLAIN:
            values = self._values_under(scored, scored.output, map(draws.row_weights, range(draws.count)))
            if not np.ptp(values) and not scored.output.is_constant and not self._heeds_weights(scored, draws):
                raise NoInterval(
                    "the metric's function returns the same value for any weights, so it must be changed to use "
                    "sample_weight"
                )
            return formula.compute(values)
        values = self.draws(formula, scored, draws)
        if pseudo_rows.is_paired and not self.has_worst_case:
            # Both models may well meet the same extreme row.
            return values
        return values + self._pseudo_row_shifts(formula, scored, draws, pseudo_rows)

    def paired_draws(self, pair: Pair, draws: Draws, pseudo_rows: PseudoRowSide, stretch: float) -> Floats:
        """Return draws of the difference, widened for probabilities by a row that both models get wrong.

        Such a row costs the more confident model more, which the sample may not show.
        """
        differences = super().paired_draws(pair, draws, pseudo_rows, stretch)
        if self.reads != "probabilities" or draws.settings.is_classic:
            return differences
        wrong = PseudoRowSide(PESSIMISTIC, pseudo_rows.rows, True)
        outward = pseudo_rows.side * pair.formula.direction
        model_shifts, reference_shifts = (
            self._pseudo_row_shifts(pair.formula, scored, draws, wrong) for scored in (pair.scored, pair.reference)
        )
        return np.asarray(differences + outward * np.maximum(outward * (model_shifts - reference_shifts), 0))

    def _pseudo_row_shifts(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        """Return how far the pseudo-rows of one side move the metric in each draw."""
        weight = pseudo_rows.weight(scored.data)
        effects = scored.once((self, weight), lambda: list(self._pseudo_row_effects(scored, weight)))
        outward = [effect for effect in effects if effect[-1] * pseudo_rows.side * formula.direction > 0]
        gammas = pseudo_rows.gammas(draws, RANKED_ROW if self.reads == "scores" else HALF_ROW, len(outward))
        moves = (np.interp(gamma, _MULTIPLES, effect) for gamma, effect in zip(gammas, outward, strict=True))
        return sum(moves, np.zeros(draws.count))

    def _heeds_weights(self, scored: Scored, draws: Draws) -> bool:
        """Return whether the user's function responds to `sample_weight` at all.

        Where every row has the same error no weights can matter, so it is tried on other predictions.
        """
        shifted = replace(scored.output, columns={self.reads: np.roll(scored.output[self.reads], 1, axis=0)})
        with np.errstate(all="ignore"):
            values = self._values_under(scored, shifted, map(draws.row_weights, range(2)))
        return bool(np.ptp(values) > 0 or np.any(list(self._pseudo_row_effects(scored, 1))))

    def _pseudo_row_effects(self, scored: Scored, weight: float) -> Iterator[Floats]:
        """Yield for each set of pseudo-rows how it changes the value, at each of the `_MULTIPLES` of `weight`.

        They take the place of real rows, since the function may pair the rows with arrays of its own.
        """
        data = scored.data
        for rows, predictions in data.task.unseen_rows(data.truth, scored.output, self.reads):
            column = scored.output[self.reads].copy()
            column[rows] = predictions
            is_pseudo = np.isin(np.arange(len(data)), rows)
            others = data.weighted(np.where(is_pseudo, 0.0, 1.0))
            weights = (others + is_pseudo * (multiple * weight / len(rows)) for multiple in _MULTIPLES)
            with np.errstate(all="ignore"):
                values = self._values_under(scored, replace(scored.output, columns={self.reads: column}), weights)
            if np.isfinite(values).all():
                yield values - values[0]

    def _values_under(self, scored: Scored, output: Output, weights: Iterable[Floats]) -> Floats:
        """Return the user's function of this output under each array of row weights."""
        truth, predicted = scored.data.task.plain_arguments(scored.data.truth, output, self.reads)
        return np.array(
            [self._call_function(truth, predicted, row_weights, output.is_constant) for row_weights in weights]
        )

    def _call_function(self, truth: Array, predicted: Array, weights: Floats, is_baseline: bool) -> float:
        """Call the user's function once. If it fails on the constant baseline, return NaN instead of raising."""
        try:
            return float(self.function(truth, predicted, sample_weight=weights))
        except Exception:
            # The constant is ours, and the function may well refuse it, as a slope or a correlation does.
            if is_baseline:
                return np.nan
            raise
