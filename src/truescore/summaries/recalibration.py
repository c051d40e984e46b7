"""Whether a binary model's probabilities are right: in total, in their spread, and along a smooth curve."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf, log, sqrt

import numpy as np
from scipy.special import expit, logit

from truescore.data.accumulators import Call
from truescore.data.arrays import Floats, Rows
from truescore.engine.draws import Draws, all_rows
from truescore.engine.scored import Scored
from truescore.engine.table import BlockTable, Tabulation
from truescore.errors import plural
from truescore.summaries.linearised import Linearised
from truescore.summaries.logistic import Design, Fit, fit_logistic
from truescore.summaries.logits import logits_of
from truescore.summaries.mean import PseudoRow, Ratio
from truescore.summaries.spline_curve import Curve, CurveDistance, Spline
from truescore.summaries.summary import HALF_ROW, PESSIMISTIC, NoInterval, PseudoRowSide

_KNOTS = np.array([0.05, 0.35, 0.65, 0.95])
# No probability between 0 and 1 has a logit this large.
_CERTAIN = 750.0
# Logits that lie nearer together than this differ by rounding alone.
_SAME = 1e-9
_ONE_CLASS = "the rows hold a single class"


def _stated(scored: Scored) -> Floats:
    return scored.output["probabilities"]


def _happened(scored: Scored) -> Floats:
    return np.asarray(scored.data.truth == scored.data.binary.positive, float)


def _logit_within(low: float, high: float, origin: float, risks: Floats) -> Floats:
    """Return the logits, clipped to a range and measured from `origin`, which keeps a fit well conditioned."""
    return np.asarray(logit(risks).clip(low, high) - origin)


def _has_one_class(scored: Scored) -> bool:
    return not scored.data.stratum_totals.all()


@dataclass(frozen=True)
class Coefficient(Linearised):
    """The summary of the calibration slope or, with `holds_slope`, of the intercept beside a slope of 1."""

    holds_slope: bool
    reads = "probabilities"
    suits_threads = True

    def why_undefined(self, scored: Scored) -> str | None:
        if _has_one_class(scored):
            return _ONE_CLASS
        logits = logits_of(scored)
        if self.holds_slope:
            # A shift moves only the probabilities between 0 and 1, which must make up for the wrong certain ones.
            to_explain = logits.weights + logits.wrong_weights - logits.wrong_weights[::-1]
            if (to_explain > _SAME * logits.wrong_weights.sum()).all():
                return None
            return "too many probabilities are exactly 0 or 1, which no intercept can shift"
        if logits.wrong_rows:
            rows = plural(round(logits.wrong_rows / scored.data.repeats) or 1, "row")
            return (
                f"the model gave {rows} a probability of exactly 0 or 1 and was wrong, which no slope can fit. Keep "
                "the probabilities away from 0 and 1"
            )
        if logits.extent.high - logits.extent.low < _SAME:
            if not logits.weights.any():
                return "every probability is exactly 0 or 1"
            is_constant = np.isclose(logits.weights.sum(), scored.data.total, 1e-12, 0)
            return "the probabilities do not vary" + ("" if is_constant else ", apart from those of exactly 0 or 1")
        if logits.gap >= 0:
            return "the probabilities of the two classes do not overlap, so the slope is infinite"
        return None

    def _fit(self, scored: Scored) -> Fit | None:
        """Return the regression, which is fitted once, or None if it has no solution."""

        def fit() -> Fit | None:
            if self.why_undefined(scored):
                return None
            origin = 0.0 if self.holds_slope else logits_of(scored).mean
            line = Spline(Call(_logit_within, -_CERTAIN, _CERTAIN, origin), expit)
            # A certain prediction that came true fits every positive slope equally well.
            return fit_logistic(Design(line, self.holds_slope, skips_certain=not self.holds_slope), scored)

        return scored.once((self, Fit), fit)

    def _exact(self, scored: Scored) -> Floats:
        fit = self._fit(scored)
        return np.array([fit.coefficients[-1] if fit else np.nan])

    def textbook_error(self, scored: Scored) -> float:
        """Return the regression's own standard error, from its information matrix."""
        fit = self._fit(scored)
        return sqrt(fit.covariance[-1][-1]) if fit else np.nan

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        fit = self._fit(scored)
        return [Call(Fit.cells, fit, -1), all_rows] if fit else []

    def unseen_row(self, scored: Scored) -> tuple[float, float]:
        """Return the influence of a row of either outcome, at one standard deviation from the mean logit."""
        fit = self._fit(scored)
        assert fit is not None
        logits = logits_of(scored)
        risks = expit(logits.mean + logits.deviation * np.array([-1, -1, 1, 1]))
        influences = fit.influences(-1, risks, np.array([0.0, 1.0, 0.0, 1.0]))
        return -float(influences.min()), float(influences.max())


def _stated_and_weights(scored: Scored) -> tuple[Floats, Floats | None]:
    # The baseline holds its constant once, and the kernel that bins values needs them all.
    return np.ascontiguousarray(_stated(scored)), scored.data.weights


def _knot_positions(rows: int) -> Floats:
    """Return where the knots lie among so many sorted rows, counting from 0, as in R's default quantiles."""
    return np.asarray(_KNOTS * (rows - 1))


def _around_knots(rows: int, weights: Floats) -> Rows:
    """Return the places of the sorted values just below each knot, and then of those just above.

    The weights are scaled to add up to `rows`, so that counts act as repeated rows.
    """
    below = np.floor(_knot_positions(rows))
    reached = np.cumsum(weights) * (rows / weights.sum())
    # The offset is no round number, so that rounding in the sum does not decide between two values.
    places = np.searchsorted(reached, np.append(below, below + 1) + 0.4999271)
    return np.asarray(places.clip(max=len(weights) - 1))


def _neighbours_of_knots(scored: Scored) -> Floats:
    """Return the probabilities just below and just above each knot, as 2 × knots."""
    scored = scored.by_class or scored
    data = scored.data
    if data.is_chunked:
        # Small input does not wait for its kernels to load.
        from truescore.summaries.binned_values import binned_values

        risks, weights = binned_values(scored, _stated_and_weights, partial(_around_knots, data.rows))
    elif data.weights is None:
        risks = np.sort(_stated(scored))
        weights = np.ones(len(risks))
    else:
        order = np.argsort(_stated(scored))
        risks = _stated(scored)[order]
        weights = data.weights[order]
    return risks[_around_knots(data.rows, weights)].reshape(2, -1)


@dataclass(frozen=True)
class LogisticCurve(CurveDistance):
    """The summary of the integrated calibration index of a binary model, with its smooth calibration curve.

    A probability of exactly 0 or 1 has no logit. The curve places it at half or twice the most extreme other odds.
    """

    reads = "probabilities"
    suits_threads = True

    def stated(self, scored: Scored) -> Floats:
        return _stated(scored)

    def why_undefined(self, scored: Scored) -> str | None:
        return _ONE_CLASS if _has_one_class(scored) else None

    def _spline(self, scored: Scored) -> Spline:
        """Return the spline of the logit. Knots that tie count once."""
        logits, neighbours = scored.data.together(partial(logits_of, scored), partial(_neighbours_of_knots, scored))
        low = logits.extent.low - log(2)
        high = logits.extent.high + log(2)
        link = Call(_logit_within, low, high, logits.mean)
        below, above = link(neighbours)
        knots = below + (above - below) * (_knot_positions(scored.data.rows) % 1)
        return Spline(link, expit, tuple(knots[np.diff(knots, prepend=-inf) > _SAME].tolist()))

    def _regression(self, scored: Scored) -> Fit | None:
        """Return the regression on the spline, which is fitted once."""
        if _has_one_class(scored):
            return None
        return scored.once((self, Fit), lambda: fit_logistic(Design(self._spline(scored)), scored))

    def _fit(self, scored: Scored) -> Curve | None:
        fit = self._regression(scored)
        return None if fit is None else Curve(fit.design.spline, fit.coefficients)

    def _influence_cells(self, scored: Scored) -> list[Tabulation]:
        fit = self._regression(scored)
        return [Call(Fit.cells, fit, index) for index in range(len(fit.coefficients))] if fit else []

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        if (curve := self.curve(scored)) is None:
            return []
        return [Call(CurveDistance.distance_cells, self, curve), all_rows, *self._influence_cells(scored)]

    def _coefficient_influences(self, scored: Scored, draws: Draws) -> BlockTable:
        logits = logits_of(scored)
        if logits.gap > 0 and not logits.wrong_rows:
            raise NoInterval(
                "the probabilities separate the two classes completely, so the rows do not show how uncertain the "
                "calibration curve is"
            )
        tables = scored.data.each(partial(draws.blocks.table_of, scored), self._influence_cells(scored))
        return BlockTable(np.hstack([table.moving for table in tables]), np.hstack([table.steady for table in tables]))


@dataclass(frozen=True, kw_only=True)
class ObservedOverExpected(Ratio):
    """The summary of the events over the sum of the probabilities. Its upper bound allows for one more event."""

    def textbook_error(self, scored: Scored) -> float:
        """Return the standard error for a binomial count of events, with the expected count taken as fixed."""
        data = scored.data
        events = float(data.stratum_totals[data.binary.positive])
        return float(self.exact(scored)[0]) * sqrt((1 - events / data.total) / events) if events else 0.0

    def plan(self, scored: Scored, draws: Sequence[Draws]) -> Iterator[Callable[[], object]]:
        yield from super().plan(scored, draws)
        yield partial(scored.extent, _stated)

    def _unseen_row(self, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> PseudoRow:
        """Return an event for the upper bound, as for a Poisson count. The lower gets a non-event at the top risk."""
        data = scored.data
        if pseudo_rows.side != PESSIMISTIC:
            return PseudoRow(0, scored.extent(_stated).high * pseudo_rows.weight(data), HALF_ROW)
        return PseudoRow(float(pseudo_rows.weights(data)[data.binary.positive]) or pseudo_rows.weight(data), 0)

    def _cautious_row(self, scored: Scored, side: int) -> PseudoRow:
        """Return the extreme cluster as a pseudo-row, which for the upper bound holds at least one event."""
        row = super()._cautious_row(scored, side)
        if side != PESSIMISTIC or row.loss:
            return row
        return PseudoRow(scored.data.typical_cluster_weight, 0)


SLOPE = Coefficient(holds_slope=False)
INTERCEPT = Coefficient(holds_slope=True)
CALIBRATION_CURVE = LogisticCurve()
OBSERVED_OVER_EXPECTED = ObservedOverExpected(_happened, "probabilities", size=_stated)
