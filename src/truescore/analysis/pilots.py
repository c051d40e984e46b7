"""Measuring what a plan needs from the predictions of a pilot. A saved result holds the same records."""

from dataclasses import replace
from math import isfinite, isnan

import numpy as np
from msgspec import Struct
from msgspec.structs import replace as with_fields
from scipy.special import ndtri

from truescore.analysis.assessment import Assessment
from truescore.analysis.label_variance import LabelVariance, label_variance
from truescore.analysis.withholding import REASONS
from truescore.data.clusters import TIME_BLOCKS
from truescore.data.output import BASELINE
from truescore.engine.scored import Scored
from truescore.formulas.limits import limits_of
from truescore.formulas.metric import ENDS, Metric
from truescore.inference.dependence import Statistic
from truescore.inference.estimate import Difference, Estimate
from truescore.inference.fold_scales import on_one_scale
from truescore.inference.paired import spread_of_draws, with_typical_runs
from truescore.inference.power import Noise
from truescore.inference.runs import VarianceSources, mean_draws
from truescore.inference.variance import estimate_variance, score_variance, variance_sources
from truescore.summaries.judged import JudgedMean
from truescore.summaries.score import Score
from truescore.summaries.summary import PLAIN, NoInterval, Pair, PseudoRowSide, Spread

# JSON holds no infinity.
_MOST_DOF = 1e9
# A verdict needs five clusters outside the commonest class. Chance decides their number, so a plan expects more.
_FEWEST_CLUSTERS = 5
_FEWEST_EXPECTED = 8


class Pilot(Struct, frozen=True, omit_defaults=True):
    """The noise of one model's metric or, with a `reference`, of its difference from that model or the baseline."""

    metric: str
    model: str
    reference: str | None = None
    # Without this, `reason` says why nothing can be planned.
    noise: Noise | None = None
    reason: str | None = None
    # A test with a smaller share of the pilot's rows would have too few of a class.
    least_growth: float = 0.0
    # This is for a judge's scores of which humans labelled only some.
    labels: LabelVariance | None = None


def pilot_of(assessment: Assessment, metric: Metric, model: str, reference: str | None = None) -> Pilot:
    """Measure the noise of a model's metric, or of its difference from a reference."""
    # Each pair is measured one way round, so that a saved result gives the same plan whichever is named first.
    if reference is not None and reference != BASELINE:
        reference, model = sorted((reference, model))
    return assessment.once((Pilot, metric, model, reference), lambda: _measure(assessment, metric, model, reference))


def _measure(assessment: Assessment, metric: Metric, model: str, reference: str | None) -> Pilot:
    pilot = Pilot(metric.name, model, reference)
    figure = assessment.estimate(model, metric) if reference is None else assessment.compare(reference, model, metric)
    if figure.reason in REASONS or not isfinite(figure.high - figure.low):
        return with_fields(pilot, reason=figure.reason or "the pilot gives no interval with two ends")
    try:
        if reference is None:
            noise = _of_a_score(assessment, metric, model)
        else:
            noise = _of_a_difference(assessment, metric, model, reference)
    except NoInterval as why:
        return with_fields(pilot, reason=str(why))
    if not isfinite(noise.sources.variance + noise.pseudo_row + noise.least_reach + noise.step):
        return with_fields(pilot, reason="the pilot has too few rows to show how the metric varies")
    sources = replace(noise.sources, rows_dof=float(min(noise.sources.rows_dof, _MOST_DOF)))
    data = assessment.data
    wanted = _FEWEST_EXPECTED if len(data.stratum_totals) > 1 else _FEWEST_CLUSTERS
    scarce = data.memo.once((Pilot, metric.summary), lambda: metric.summary.scarce_clusters(data))
    if isinstance(metric.summary, JudgedMean):
        labels = label_variance(assessment, metric, model, reference)
        pilot = with_fields(pilot, labels=labels if labels.labels < labels.items else None)
    return with_fields(
        pilot, noise=with_fields(noise, sources=sources), least_growth=wanted / scarce if scarce else 0.0
    )


def _from_the_interval(figure: Estimate | Difference, alpha: float) -> Noise:
    """Return the noise of a figure whose whole interval shrinks with the root of the rows."""
    return Noise(VarianceSources(float((figure.high - figure.low) / 2 / ndtri(alpha / 2)) ** 2, _MOST_DOF))


def _of_a_score(assessment: Assessment, metric: Metric, model: str) -> Noise:
    """Return the noise of one model's metric."""
    settings = assessment.settings
    # These intervals hold allowances for drift, refitting or bias, which shrink no faster than the standard error.
    has_allowances = assessment.data.factor(TIME_BLOCKS) or settings.inflation > 1 or metric.grows_with_noise
    if (settings.is_classic or has_allowances) and not assessment.has_runs(metric, model):
        return _from_the_interval(assessment.estimate(model, metric), settings.alpha)
    spread = _pseudo_rows_of_a_score(assessment, metric, model)
    return Noise(assessment.variance_sources(metric, model), (spread.down + spread.up) / 2)


def _pseudo_rows_of_a_score(assessment: Assessment, metric: Metric, model: str) -> Spread:
    """Return how far the pseudo-rows move each bound of one model's interval."""
    scored = on_one_scale(metric, assessment.scored(model))
    variance = score_variance(metric, scored, assessment.draws())
    draws = variance.shaping_draws(assessment.draws())
    sides = {end: PseudoRowSide(end * metric.direction, variance.design_effect) for end in (*ENDS, PLAIN)}
    return spread_of_draws(lambda end: mean_draws(metric, scored, draws, sides[end], 1.0))


def _of_a_difference(assessment: Assessment, metric: Metric, model: str, reference: str) -> Noise:
    """Return the noise of a difference, as the test of the pair sees it."""
    settings = assessment.settings
    has_runs = assessment.has_runs(metric, model, reference)
    other = assessment.side(reference, metric)
    if settings.is_classic and not has_runs:
        noise = _from_the_interval(assessment.compare(reference, model, metric), settings.alpha)
    elif isinstance(other, Scored):
        sides = on_one_scale(metric, assessment.scored(model)), on_one_scale(metric, other)
        noise = _of_a_pair(assessment, metric, Pair(metric, *sides, settings))
    else:
        spread = _pseudo_rows_of_a_score(assessment, metric, model)
        noise = Noise(assessment.variance_sources(metric, model), spread.down if metric.direction > 0 else spread.up)
    models = [model] if reference == BASELINE else [model, reference]
    is_counted = not has_runs and all(_is_right_or_wrong(metric, assessment.scored(name)) for name in models)
    step = max(_step(assessment, metric, name, is_counted) for name in models)
    return with_fields(
        noise,
        tests=float(assessment.family_of(reference, model, metric).tests),
        is_in_time_order=assessment.data.factor(TIME_BLOCKS) is not None,
        step=step or (noise.pseudo_row if is_counted else 0.0),
        is_counted=is_counted,
    )


def _of_a_pair(assessment: Assessment, metric: Metric, pair: Pair) -> Noise:
    """Return the variance and the pseudo-rows of the paired test."""
    draws = assessment.draws()
    statistic = Statistic(metric, pair.scored, pair.reference)
    variance = estimate_variance(statistic, draws)
    sides = {end: PseudoRowSide(end * metric.direction, variance.design_effect) for end in (*ENDS, PLAIN)}
    pair = with_typical_runs(metric, pair)
    spread = metric.summary.spread(pair, sides[PLAIN]) or spread_of_draws(
        lambda end: metric.summary.paired_draws(pair, variance.shaping_draws(draws), sides[end], 1.0)
    )
    return Noise(variance_sources(statistic, variance, draws), float(spread.down + spread.up) / 2, float(spread.least))


def _is_right_or_wrong(metric: Metric, scored: Scored) -> bool:
    """Say whether the metric only counts rows that are right and wrong."""
    summary = metric.summary.human if isinstance(metric.summary, JudgedMean) else metric.summary
    if not isinstance(summary, Score):
        return metric.reads == "labels"

    def is_at_the_limits() -> bool:
        losses = summary.losses(scored)
        return summary.limits is not None and bool((np.isin(losses, summary.limits) | np.isnan(losses)).all())

    return scored.once((summary, _is_right_or_wrong), is_at_the_limits)


def _step(assessment: Assessment, metric: Metric, model: str, is_counted: bool) -> float:
    """Return the variance that each unit of a gap from this model implies, or 0 if the model does not show it."""
    value = assessment.estimate(model, metric).value
    least, most = limits_of(metric, assessment.data)
    # A share p of n rows has the variance p (1 - p) / n, and one row is worth 1 / n. Noise that is added to a
    # model's predictions raises a squared error L by some gap, with about 2 gap / L times the variance of L.
    room = (value - least) * (most - value) / (most - least) if is_counted else abs(value - metric.perfect) / 2
    if metric.target is not None or isnan(room) or not 0 < room < np.inf:
        return 0.0
    if assessment.settings.is_classic:
        return _from_the_interval(assessment.estimate(model, metric), assessment.settings.alpha).sources.variance / room
    statistic = Statistic(metric, on_one_scale(metric, assessment.scored(model)))
    variance = assessment.once((_step, metric, model), lambda: statistic.level(assessment.draws().by_rows()).variance)
    return float(variance / room)
