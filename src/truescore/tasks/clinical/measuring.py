"""From an assessment to the record of calibration and net benefit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from math import comb, isnan
from typing import cast

import numpy as np
from msgspec.structs import replace as with_fields
from scipy.special import expit, logit

from truescore.analysis.assessment import Assessment
from truescore.analysis.leaderboard import leaderboard
from truescore.data.accumulators import Call
from truescore.data.arrays import Floats
from truescore.engine.scored import Scored
from truescore.formulas.metric import ENDS, Metric
from truescore.inference.estimate import Difference
from truescore.inference.folds import reported_value
from truescore.inference.interval import extreme
from truescore.inference.variance import score_variance
from truescore.summaries.spline_curve import CurveDistance
from truescore.summaries.summary import NoInterval
from truescore.tasks.clinical.grid import RiskRange, risk_range, risk_totals, thresholds_for
from truescore.tasks.clinical.records import (
    Benefit,
    BenefitGap,
    ClinicalRecord,
    ModelGaps,
    ModelRisks,
    RiskBars,
    SmoothCurve,
)

_CURVE_POINTS = 60
_BARS = 50
# The curve stays this far from 0 and 1, where its link is infinite.
_MARGIN = 1e-6


@dataclass(frozen=True)
class RiskMetrics:
    """A task's metrics of stated risks, for one horizon if it has horizons."""

    oe_ratio: Metric
    slope: Metric
    # Its summary is a `CurveDistance`, which gives the stated risks and the smooth curve.
    ici: Metric
    # This gives the metric of net benefit at a threshold in percent, as in the metric's name.
    net_benefit: Callable[[float], Metric]
    horizon: float | None = None

    @property
    def smoother(self) -> CurveDistance:
        return cast(CurveDistance, self.ici.summary)


def clinical_record(
    assessment: Assessment, metrics: RiskMetrics, has_charts: bool, asked_thresholds: Iterable[float] = ()
) -> ClinicalRecord | None:
    """Return the record of all models that state risks, or None if no model does.

    The decision curve is measured once for each horizon. It has the `asked_thresholds` beside its usual ones.
    """
    models = [model for model in assessment.models if assessment.applies(model, metrics.ici)]
    if not models:
        return None
    measure = partial(_measure, assessment, metrics, models, asked_thresholds)
    record = assessment.once((ClinicalRecord, metrics.horizon), measure)
    if not has_charts:
        return record
    top = max(_range_of(assessment, metrics, model).top for model in models)
    charted = assessment.data.each(partial(_with_charts, assessment, metrics, top), record.models)
    return with_fields(record, models=tuple(charted))


def _range_of(assessment: Assessment, metrics: RiskMetrics, model: str) -> RiskRange:
    scored = assessment.scored(model)
    stated = Call(type(metrics.smoother).stated, metrics.smoother)
    return scored.once((RiskRange, metrics.horizon), lambda: risk_range(scored, stated))


def _measure(
    assessment: Assessment, metrics: RiskMetrics, models: Sequence[str], asked_thresholds: Iterable[float]
) -> ClinicalRecord:
    """Measure everything but the charts. On a chunked table, all thresholds and models share their passes."""
    data = assessment.data
    treat_all = assessment.constant(1.0, models[0], metrics.ici.reads)
    # At a threshold of a half, treating all has a net benefit of twice the observed risk, less 1.
    at_a_half, ranges = data.together(
        lambda: reported_value(metrics.net_benefit(50.0), treat_all)[0],
        lambda: data.each(partial(_range_of, assessment, metrics), models),
    )
    observed_risk = float(np.clip((at_a_half + 1) / 2, 0, 1))
    usual = thresholds_for(float(np.nan_to_num(observed_risk)), max(risks.top for risks in ranges))
    thresholds = sorted({round(threshold, 12) for threshold in (*usual, *asked_thresholds)})
    benefits = [metrics.net_benefit(round(100 * threshold, 10)) for threshold in thresholds]

    def of_model(model: str) -> ModelRisks:
        calibration, estimates, gains = data.together(
            lambda: data.each(partial(assessment.estimate, model), (metrics.oe_ratio, metrics.slope, metrics.ici)),
            lambda: data.each(partial(assessment.estimate, model), benefits),
            lambda: data.each(partial(assessment.compare_with_defaults, len(benefits), model), benefits),
        )
        oe_ratio, slope, ici = calibration
        curve = tuple(Benefit(estimate.value, estimate.low, estimate.high) for estimate in estimates)
        return ModelRisks(model, oe_ratio, slope, ici, curve, tuple(map(_as_gap, gains)))

    def of_pair(pair: tuple[str, str]) -> ModelGaps:
        tests = len(thresholds) * comb(len(models), 2)
        differences = data.each(lambda metric: assessment.compare_as_one_of(tests, *pair, metric), benefits)
        return ModelGaps(*pair, tuple(map(_as_gap, differences)))

    by_model, by_pair = data.together(
        lambda: data.each(of_model, models), lambda: data.each(of_pair, _pairs(assessment, models))
    )
    return ClinicalRecord(observed_risk, tuple(thresholds), tuple(by_model), tuple(by_pair), metrics.horizon)


def _pairs(assessment: Assessment, models: Sequence[str]) -> list[tuple[str, str]]:
    """Return the pairs to compare: the first model with every other, and the runner-up with the leader."""
    pairs = [(models[0], model) for model in models[1:]]
    if len(models) > 2:
        ranked = [standing.model for standing in leaderboard(assessment, assessment.main) if standing.model in models]
        if models[0] not in ranked[:2]:
            pairs.append((ranked[1], ranked[0]))
    return pairs


def _as_gap(difference: Difference) -> BenefitGap:
    return BenefitGap(difference.value, difference.low, difference.high, difference.verdict)


def _with_charts(assessment: Assessment, metrics: RiskMetrics, top: float, risks: ModelRisks) -> ModelRisks:
    """Add the smooth calibration curve, and a histogram of the stated risks from 0 to `top`."""
    scored = assessment.scored(risks.model)
    edges = np.linspace(0, top, _BARS + 1)
    stated = Call(type(metrics.smoother).stated, metrics.smoother)
    curve, totals = assessment.data.together(
        lambda: _smooth_curve(assessment, metrics, risks.model), lambda: scored.summed(Call(risk_totals, stated, edges))
    )
    return with_fields(risks, curve=curve, risks=RiskBars(edges.tolist(), (totals[0] / scored.data.total).tolist()))


def _smooth_curve(assessment: Assessment, metrics: RiskMetrics, model: str) -> SmoothCurve | None:
    """Return a model's curve over the range of its risks, or None if the rows allow no fit."""
    scored = assessment.scored(model)
    if (curve := metrics.smoother.curve(scored)) is None:
        return None
    reach = _range_of(assessment, metrics, model)
    low, high = np.clip([reach.low, reach.high], _MARGIN, 1 - _MARGIN)
    # The spline bends most among the small risks, so some points are even on the logit's scale.
    by_logit = expit(np.linspace(logit(low), logit(high), _CURVE_POINTS // 3)[1:-1])
    stated = np.unique(np.append(np.linspace(low, high, _CURVE_POINTS - len(by_logit)), by_logit))
    observed = curve.at(stated)
    lower, upper = _band(assessment, metrics, scored, stated)
    bounds = np.minimum(lower, observed).tolist(), np.maximum(upper, observed).tolist()
    return SmoothCurve(stated.tolist(), observed.tolist(), *bounds)


def _band(assessment: Assessment, metrics: RiskMetrics, scored: Scored, stated: Floats) -> Floats:
    """Return the pointwise band's lower and upper ends at the stated risks, which are NaN if there is no band.

    Groups, time and refitting may widen the curve's level or its slope more, so the band allows for the wider.
    """
    settings = assessment.settings
    band = np.full((2, len(stated)), np.nan)
    for metric in (metrics.oe_ratio, metrics.slope) if settings.intervals else ():
        if isnan(metric.value(scored)):
            continue
        try:
            variance = score_variance(metric, scored, assessment.draws())
            draws = variance.shaping_draws(assessment.draws())
            curves = metrics.smoother.curve_draws(scored, draws, stated, variance.stretch)
        except NoInterval:
            continue
        lower, upper = ([extreme(values, settings.alpha, end) for values in curves] for end in ENDS)
        band = np.array([np.fmin(band[0], lower), np.fmax(band[1], upper)])
    return band
