"""The mean of a loss that each row incurs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws, all_rows
from truescore.engine.scored import Scored
from truescore.engine.table import Cells, Tabulation
from truescore.engine.threads import spans
from truescore.summaries.summary import (
    HALF_ROW,
    OPTIMISTIC,
    PESSIMISTIC,
    PLAIN,
    ROUNDING,
    Formula,
    Pair,
    Spread,
    Summary,
    require_units,
)

RowValues: TypeAlias = Callable[[Scored], Floats]
# With no worst case, the pseudo-row is the sample's own extreme unit again, at this many times a Gamma(1) weight.
_EXTREME_UNIT = 2
# Longer blocks than the intervals', so that neighbours are nearly independent, as a t-test assumes.
_TIME_BLOCKS = 10
# A formula's slope is measured this share of the mean to either side.
_STEP = 1e-4
_UNITS_AT_A_TIME = 1 << 15


@dataclass(frozen=True)
class Summed:
    """Tabulates one value of each row in a single cell."""

    of: RowValues

    def values(self, scored: Scored) -> Floats:
        with np.errstate(all="ignore"):
            return scored.once(self, lambda: self.of(scored))

    def __call__(self, scored: Scored) -> Cells:
        return Cells(None, 1, self.values(scored))


@dataclass(frozen=True)
class Mean(Summary[Floats]):
    """Σ loss / Σ size, where a row's size is 1."""

    loss: RowValues
    reads: str
    # The greatest loss of a row, where there is one.
    worst: Callable[[Predictions], float] | None = None
    suits_threads = True

    @property
    def subtracts(self) -> bool:
        return True

    def losses(self, scored: Scored) -> Floats:
        return Summed(self.loss).values(scored)

    def _sizes(self, scored: Scored) -> Summed | None:
        return None

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        return [Summed(self.loss), self._sizes(scored) or all_rows]

    def _total_size(self, scored: Scored) -> float:
        sizes = self._sizes(scored)
        return scored.data.total if sizes is None else float(scored.data.weighted(sizes.values(scored)).sum())

    def _exact(self, scored: Scored) -> Floats:
        size = self._total_size(scored)
        return np.array([scored.data.weighted(self.losses(scored)).sum() / size if size else np.nan])

    def possible_values(self, formula: Formula, data: Predictions) -> tuple[float, float]:
        if self.worst is None:
            return formula.bounds
        ends = formula.compute(np.array([0.0, self.worst(data)]))
        return float(ends.min()), float(ends.max())

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, side: int) -> Floats:
        if self.worst is None:
            require_units(scored.data)
        loss, size = draws.once((scored, self), lambda: self._drawn_totals(scored, draws))
        if side != PLAIN:
            extra_loss, extra_size = self._pseudo_row(scored, draws, side)
            loss, size = loss + extra_loss, size + extra_size
        with np.errstate(all="ignore"):
            return formula.compute(loss / size)

    def _drawn_totals(self, scored: Scored, draws: Draws) -> tuple[Floats, Floats]:
        sizes = self._sizes(scored)
        size = draws.total_weight(scored) if sizes is None else draws.totals(scored, sizes)[0]
        return draws.totals(scored, Summed(self.loss))[0], size

    def _pseudo_row(self, scored: Scored, draws: Draws, side: int) -> tuple[Floats, Floats]:
        """Its loss and size in each draw."""
        if self.worst is not None:
            weight = draws.pseudo_by_stratum(HALF_ROW, side, pooled=True).sum(axis=0)
            return weight * (self.worst(scored.data) if side == PESSIMISTIC else 0), weight
        loss, size = scored.once((self, "extremes"), lambda: self._extremes(scored))[side]
        weight = _EXTREME_UNIT * draws.pseudo(1, 1, side)[0]
        return weight * loss, weight * size

    def _extremes(self, scored: Scored) -> dict[int, tuple[float, float]]:
        """The loss and size of the unit that pulls the mean up most, and of the one that pulls it down most."""
        units = scored.data.units
        loss, size = map(units.per_copy, self._by_unit(scored))
        sizes_are_equal = scored.data.has_equal_units and self._sizes(scored) is None
        pull = loss if sizes_are_equal else loss - self.exact(scored)[0] * size
        worst, best = pull.argmax(), pull.argmin()
        worst_loss = max(loss[worst], self._unseen_loss(units.count) * size[worst])
        return {PESSIMISTIC: (worst_loss, size[worst]), OPTIMISTIC: (loss[best], size[best])}

    def _unseen_loss(self, units: int) -> float:
        """The loss of a row that so many units could plausibly have failed to show."""
        return 0.0

    def _by_unit(self, scored: Scored) -> tuple[Floats, Floats]:
        """Each unit's total loss and total size."""
        data, sizes = scored.data, self._sizes(scored)
        weighted_sizes = data.weights if sizes is None else data.weighted(sizes.values(scored))
        return data.units.totals(data.weighted(self.losses(scored))), data.units.totals(weighted_sizes)

    def spread(self, pair: Pair) -> Spread:
        """From the units' differences, linearised where the metric is no plain mean."""
        require_units(pair.scored.data, "a test")
        units = pair.scored.data.units
        own, other = self._pulls(pair.formula, pair.scored), self._pulls(pair.formula, pair.reference)
        if units.kind == "time blocks":
            count, longer = _TIME_BLOCKS, np.arange(units.size) * _TIME_BLOCKS // units.size
            squares = float(np.sum(np.bincount(longer, own(slice(None)) - other(slice(None))) ** 2))
        else:
            count, squares = units.count, 0.0
            for span in spans(units.size, _UNITS_AT_A_TIME):
                pulls = own(span) - other(span)
                squares += np.einsum("i,i", pulls, pulls if units.copies is None else pulls / units.copies[span])
        variance = squares * count / (count - 1) * pair.settings.inflation
        return Spread("paired t-test", float(np.sqrt(variance)), count - 1)

    def _pulls(self, formula: Formula, scored: Scored) -> Callable[[slice], Floats]:
        """How much each unit in a span moves the metric, to first order."""
        loss, size = self._by_unit(scored)
        mean = float(self.exact(scored)[0])
        step = mean * _STEP
        slope = np.diff(formula.compute(np.array([mean - step, mean + step])))[0] / (2 * step) if step else 0.0
        scale = float(slope / self._total_size(scored))
        return lambda span: (loss[span] - mean * size[span]) * scale


@dataclass(frozen=True)
class _SquaredDeviation:
    """From origin + offset. The origin is a true value, so that a constant deviates by exactly 0, however large."""

    origin: float
    offset: float

    def __call__(self, scored: Scored) -> Floats:
        deviation: Floats = scored.data.truth - self.origin
        deviation -= self.offset
        return np.square(deviation, out=deviation)


@dataclass(frozen=True)
class ShareOfVariance(Mean):
    """A row's size is the squared deviation of its truth from the mean."""

    @property
    def subtracts(self) -> bool:
        """Other rows have another mean."""
        return False

    def is_fixed_at(self, value: float) -> bool:
        """The rows' own mean explains none of their variance."""
        return abs(value) < ROUNDING

    def _sizes(self, scored: Scored) -> Summed:
        def around_the_mean() -> Summed:
            data, origin = scored.data, float(scored.data.truth[0])
            return Summed(_SquaredDeviation(origin, float(data.weighted(data.truth - origin).sum() / data.total)))

        return scored.once(_SquaredDeviation, around_the_mean)
