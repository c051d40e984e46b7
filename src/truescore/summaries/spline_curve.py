"""The smooth calibration curve, and its mean distance from the stated risks (the integrated calibration index).

The curve is a regression of the outcome on a restricted cubic spline of the transformed risk. Each task fits it in its
own way. The draws of the curve follow from the rows' influence on the coefficients.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from truescore.data.accumulators import Call
from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.table import BlockTable, Cells
from truescore.summaries.linearised import drawn_shifts
from truescore.summaries.summary import OPTIMISTIC, UPRIGHT, Formula, NoInterval, PseudoRowSide, Summary, require_rows

# The draws of the index follow the curve at this many quantiles of the risks.
_GRID_POINTS = 100
_FEWEST_KNOTS = 3
# With fewer events, the sandwich variance of a regression is far too small.
_FEWEST_EVENTS = 10


@dataclass(frozen=True)
class Spline:
    """A restricted cubic spline of `link(risk)`. With under three knots it is a straight line."""

    link: Callable[[Floats], Floats]
    inverse_link: Callable[[Floats], Floats]
    # They are distinct, in rising order, and on the link's scale.
    knots: tuple[float, ...] = ()

    def terms(self, risks: Floats) -> Floats:
        """Return Harrell's basis without its constant, as terms × rows. The first term is the link itself."""
        linear = self.link(risks)
        if len(self.knots) < _FEWEST_KNOTS:
            return linear[None]
        *inner, last_but_one, last = self.knots

        def beyond(knot: float) -> Floats:
            distance = np.maximum(linear - knot, 0)
            return np.asarray(distance * distance * distance)

        terms = np.empty((len(inner) + 1, len(linear)))
        terms[0] = linear
        for term, knot in zip(terms[1:], inner, strict=True):
            tails = beyond(last) * (last_but_one - knot) - beyond(last_but_one) * (last - knot)
            term[:] = (beyond(knot) + tails / (last - last_but_one)) / (last - inner[0]) ** 2
        return terms


@dataclass(frozen=True)
class Curve:
    """A fitted calibration curve. The intercept comes first among the coefficients."""

    spline: Spline
    coefficients: tuple[float, ...]

    def at(self, risks: Floats) -> Floats:
        """Return the observed risk at each stated risk."""
        return self.shifted(risks, np.zeros((len(self.coefficients), 1)))[:, 0]

    def shifted(self, risks: Floats, shifts: Floats) -> Floats:
        """Return the curve as risks × draws, with each draw's column of `shifts` added to the coefficients."""
        coefficients = np.array(self.coefficients)[:, None] + shifts
        linear = coefficients[0] + np.einsum("tr,td->rd", self.spline.terms(risks), coefficients[1:])
        return self.spline.inverse_link(linear)


def require_events(summary: Summary[Floats], data: Predictions) -> None:
    """Raise NoInterval if too few rows have the scarcer outcome for a regression's interval."""
    events = data.once((summary, require_events), lambda: summary.scarce_clusters(data.by_rows))
    if events < _FEWEST_EVENTS:
        needed = f"{_FEWEST_EVENTS} {summary.scarce_name(data.by_rows)}"
        raise NoInterval(f"an interval needs {needed}, and there {'is' if events == 1 else 'are'} {events:.0f}")


class CurveDistance(Summary[Floats]):
    """The summary of the integrated calibration index, whose metric has the formula `itself`."""

    @abstractmethod
    def stated(self, scored: Scored) -> Floats:
        """Return the risk that the model states for each row of any chunk."""

    @abstractmethod
    def _fit(self, scored: Scored) -> Curve | None:
        """Fit the curve, or return None if these rows allow no fit."""

    @abstractmethod
    def _coefficient_influences(self, scored: Scored, draws: Draws) -> BlockTable:
        """Return the rows' influence values summed by block, with a column for each coefficient."""

    def curve(self, scored: Scored) -> Curve | None:
        """Return the fitted curve, which is computed once, or None if these rows allow no fit."""
        return scored.once((self, Curve), lambda: self._fit(scored))

    def curve_draws(self, scored: Scored, draws: Draws, risks: Floats, stretch: float = 1.0) -> Floats:
        """Return the curve at these stated risks, as risks × draws. `stretch` multiplies the coefficients' noise."""
        require_rows(scored.data, draws.settings)
        if (curve := self.curve(scored)) is None:
            return np.full((len(risks), draws.count), np.nan)
        require_events(self, scored.data)
        shifts = draws.once(
            (scored, self, Curve), lambda: drawn_shifts(self._coefficient_influences(scored, draws), scored, draws)
        )
        return curve.shifted(risks, shifts * stretch)

    @property
    def has_worst_case(self) -> bool:
        return False

    def _exact(self, scored: Scored) -> Floats:
        if (curve := self.curve(scored)) is None:
            return np.array([np.nan])
        return np.array([scored.total(Call(CurveDistance._distances, self, curve)) / scored.data.total])

    def _distances(self, curve: Curve, scored: Scored) -> Floats:
        """Return each row's distance between its stated risk and the curve."""
        stated = self.stated(scored)
        return np.abs(curve.at(stated) - stated)

    def distance_cells(self, curve: Curve, scored: Scored) -> Cells:
        """Tabulate the rows' distances from the curve in a single cell."""
        return Cells(None, 1, self._distances(curve, scored))

    def draws(
        self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide = UPRIGHT, stretch: float = 1.0
    ) -> Floats:
        """Return the index in each draw or, for the optimistic bound, the estimate less that draw's noise."""
        if (curve := self.curve(scored)) is None:
            return np.full(draws.count, np.nan)
        change, noise = draws.once((scored, self, stretch), lambda: self._curve_changes(curve, scored, draws, stretch))
        value = self.exact(scored)[0]
        # A draw also changes which risks are common, while the curve stays as it is.
        with_same_curve = draws.once(
            (scored, self),
            lambda: (
                draws.totals(scored, Call(CurveDistance.distance_cells, self, curve))[0] / draws.total_weight(scored)
            ),
        )
        if pseudo_rows.side == OPTIMISTIC and not draws.settings.is_classic:
            # Noise alone gives a positive index, so the lower bound takes off as much as noise could have added.
            change = -noise
        return np.asarray(np.maximum(value + (with_same_curve - value) * stretch + change, 0))

    def _curve_changes(self, curve: Curve, scored: Scored, draws: Draws, stretch: float) -> tuple[Floats, Floats]:
        """Return how each draw's curve changes the index, and its mean distance from the fitted curve."""
        grid = scored.once((self, "grid"), lambda: self._grid(scored.sample()))[:, None]
        drawn = self.curve_draws(scored, draws, grid[:, 0], stretch)
        fitted = curve.at(grid[:, 0])[:, None]
        return (np.abs(drawn - grid) - np.abs(fitted - grid)).mean(axis=0), np.abs(drawn - fitted).mean(axis=0)

    def _grid(self, sample: Scored) -> Floats:
        """Return evenly spaced quantiles of the stated risks."""
        shares = (np.arange(_GRID_POINTS) + 0.5) / _GRID_POINTS
        return weighted_quantiles(self.stated(sample), sample.data.weights, shares)

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        return self.draws(formula, scored, draws, pseudo_rows)

    def bend(self, formula: Formula, scored: Scored, added: Floats) -> Floats:
        """Return no skew correction, since the curve has no limit where the index has its own."""
        return np.zeros(len(added))


def weighted_quantiles(values: Floats, weights: Floats | None, shares: Floats) -> Floats:
    """Return quantiles of the values: R's default without weights, and else those of the weighted distribution."""
    if weights is None:
        # NumPy sorts faster than it selects several places.
        return np.asarray(np.quantile(np.sort(values), shares))
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    return np.asarray(values[order[np.searchsorted(reached, shares * reached[-1]).clip(max=len(values) - 1)]])
