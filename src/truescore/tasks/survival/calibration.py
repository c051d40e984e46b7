"""The calibration slope and the smooth calibration curve at a horizon, by Cox regression on log(−log(1 − risk))."""

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.table import BlockTable, Cells, Tabulation
from truescore.summaries.spline_curve import Curve, CurveDistance, Spline, require_events, weighted_quantiles
from truescore.tasks.survival.cox import Cox, fit_cox
from truescore.tasks.survival.summary import AtHorizon, Influenced, SurvivalStatistic, free_influences

_KNOTS = np.array([0.1, 0.5, 0.9])


def _log_hazard(risks: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(-np.log1p(-risks)))


def _risk(log_hazards: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(-np.expm1(-np.exp(log_hazards)))


def _regress(summary: AtHorizon, scored: Scored, spline: Spline, start: Floats | None = None) -> Cox | None:
    """Regress the hazard until the horizon on a spline of the stated risks, or return None if there is no fit."""
    risks = summary.in_time_order(scored)
    if not 0 < risks.min() < risks.max() < 1 or not summary.is_reached(scored.data):
        return None
    terms = spline.terms(risks)
    # Calibrated risks have a slope of 1, which is the nearest guess.
    start = np.eye(len(terms))[0] if start is None else start
    with np.errstate(all="ignore"):
        return fit_cox(summary.follow_up(scored.data), terms, start)


class CoxSlope(SurvivalStatistic):
    """The calibration slope at a horizon."""

    def _compute(self, scored: Scored) -> Influenced:
        fit = _regress(self, scored, Spline(_log_hazard, _risk))
        return None if fit is None else (float(fit.coefficients[0]), fit.influences()[1].copy())

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        require_events(self, scored.data)
        return super().tabulations(scored)

    def unseen_row(self, scored: Scored) -> tuple[float, float]:
        return 0.0, 0.0


class CoxCurve(AtHorizon, CurveDistance):
    """The smooth calibration curve at a horizon, and its mean distance from the stated risks."""

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        return []

    def _fit(self, scored: Scored) -> Curve | None:
        risks = self.stated(scored)
        with np.errstate(invalid="ignore"):
            knots = np.unique(weighted_quantiles(_log_hazard(risks), scored.data.weights, _KNOTS))
        has_levels_to_bend = ((risks > risks.min()) & (risks < risks.max())).any()
        spline = Spline(_log_hazard, _risk, tuple(knots.tolist()) if has_levels_to_bend else ())
        fit = _regress(self, scored, spline)
        return None if fit is None else Curve(spline, (fit.log_hazard, *fit.coefficients.tolist()))

    def _coefficient_influences(self, scored: Scored, draws: Draws) -> BlockTable:
        curve = self.curve(scored)
        assert curve is not None
        free_influences(scored.data)
        fit = _regress(self, scored, curve.spline, np.array(curve.coefficients[1:]))
        assert fit is not None
        rows = self.follow_up(scored.data).rows
        tables = [
            draws.blocks.table_of(scored, lambda _, values=values: Cells(None, 1, values, rows))  # type: ignore[misc]
            for values in fit.influences()
        ]
        return BlockTable(np.hstack([table.moving for table in tables]), np.hstack([table.steady for table in tables]))
