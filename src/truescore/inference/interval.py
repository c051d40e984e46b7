"""One model's metric, with its interval."""

from collections.abc import Callable, Iterator
from functools import partial
from math import ceil, copysign, inf, isnan, sqrt
from sys import float_info

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.formulas.metric import ENDS, Metric
from truescore.inference.estimate import Estimate
from truescore.inference.fold_scales import on_one_scale
from truescore.inference.folds import Centre, gain_from_averaging, reported_value
from truescore.inference.variance import bound_draws, score_variance
from truescore.summaries.summary import NoInterval
from truescore.summaries.textbook import Textbook

# A loss falls as the training rows grow from a fold's to all. With no repeats to show how far, allow this many errors.
_GAIN_FROM_ALL_ROWS = 0.3
OVER_RUNS = ", widened for the training runs"


def textbook_of(metric: Metric, settings: Settings, *sides: Scored) -> Textbook | None:
    """Return the metric's textbook formulas (Wilson, DeLong ...) if classic intervals are asked for and they hold."""
    holds = settings.is_classic and settings.inflation == 1 and sides[0].data.has_plain_rows
    return metric.textbook if holds and not any(map(metric.runs_of, sides)) else None


def resampling_name(data: Predictions, settings: Settings) -> str:
    """Return the name of the bootstrap as it is reported, such as "Bayesian bootstrap of groups"."""
    name = "percentile bootstrap" if settings.is_classic else "Bayesian bootstrap"
    return name if data.clusters.are_rows else f"{name} of {data.cluster_names}"


def extreme(values: Floats, alpha: float, end: int) -> float:
    """Return the percentile bound of the draws at the lower (-1) or upper (1) end, ignoring NaN.

    At alpha 0.05 it is the 25th most extreme of 1,000 draws.
    """
    count = len(values) - int(np.count_nonzero(np.isnan(values)))
    if not count:
        return np.nan
    rank = max(ceil(alpha / 2 * (count + 1) - 1e-9) - 1, 1)
    # NaN sorts last.
    position = rank - 1 if end < 0 else count - rank
    ordered = values.copy()
    ordered.partition(position)
    return float(ordered[position])


def within(low: float, high: float, possible: tuple[float, float]) -> tuple[float, float]:
    """Return the interval clipped to the `possible` range.

    Draws hold the largest float in place of infinity, which would not subtract. Here it becomes infinity again.
    """
    least, most = possible

    def clipped(end: float) -> float:
        return float(min(max(copysign(inf, end) if abs(end) >= float_info.max else end, least), most))

    return clipped(low), clipped(high)


def estimate(metric: Metric, scored: Scored, settings: Settings, draws: Callable[[], Draws]) -> Estimate:
    """Return one model's metric with its confidence interval, or with the reason that it has none.

    `draws` makes the random weights, and is not called if intervals are off.
    """
    if settings.intervals:
        scored = on_one_scale(metric, scored)
        scored.data.read_ahead(interval_plan(metric, scored, draws))
    value, remark = reported_value(metric, scored)
    if isnan(value):
        return Estimate(value, reason=metric.why_undefined(scored))
    if settings.intervals is None:
        return Estimate(value, reason=remark)
    try:
        low, high, method = _bounds(metric, scored, settings, draws)
    except NoInterval as why:
        return Estimate(value, reason=f"{remark}; {why}" if remark else str(why))
    centre = Centre.of(metric, value, metric.value(scored))
    low = low + (centre.least - centre.pooled)
    high = high + (centre.most - centre.pooled)
    low, high = within(low, high, metric.summary.possible_values(metric, scored.data))
    return Estimate(value, min(low, value), max(high, value), method, remark)


def interval_plan(metric: Metric, scored: Scored, draws: Callable[[], Draws]) -> Iterator[Callable[[], object]]:
    """Yield the steps that sum what the interval will need. Anything left out costs a pass, and changes no figure."""
    kept_factors = [*((index,) for index in range(len(scored.data.factors))), ()]
    by_clustering = list(dict.fromkeys(map(draws().keeping, kept_factors)))
    yield from metric.summary.plan(scored, by_clustering)
    for kept in by_clustering:
        yield partial(lambda data: data.strata, kept.data)
        yield partial(lambda data: data.typical_cluster_weight, kept.data)


def _bounds(metric: Metric, scored: Scored, settings: Settings, draws: Callable[[], Draws]) -> tuple[float, float, str]:
    """Return the bounds around the pooled value and the name of their method, or raise `NoInterval`."""
    if textbook := textbook_of(metric, settings, scored):
        low, high, method = textbook.interval(scored, metric.value(scored), settings.alpha)
    else:
        low, high = (extreme(bound_draws(metric, scored, draws(), end), settings.alpha, end) for end in ENDS)
        method = resampling_name(scored.data, settings)
        if not settings.is_classic:
            method = metric.summary.method(scored) or f"{method} with pseudo-rows"
            gain = _gain_from_all_rows(metric, scored, draws()) * metric.direction
            low = low + min(gain, 0)
            high = high + max(gain, 0)
        if metric.runs_of(scored):
            method += OVER_RUNS
    if isnan(low) or isnan(high):
        raise NoInterval("there are too few rows for an interval")
    return low, high, method


def _gain_from_all_rows(metric: Metric, scored: Scored, draws: Draws) -> float:
    """Return how much lower a cross-validated loss may be for the model that is fitted on all rows."""
    is_loss = metric.reads in ("values", "probabilities", "risks") and metric.target is None
    if not scored.data.averages_folds or not is_loss:
        return 0.0
    error = sqrt(score_variance(metric, scored, draws).variance)
    repeats = scored.data.repeats
    if repeats < 2:
        return _GAIN_FROM_ALL_ROWS * error
    gain = gain_from_averaging(metric, scored) * repeats / (repeats - 1)
    return min(gain, error) if gain > 0 else 0.0
