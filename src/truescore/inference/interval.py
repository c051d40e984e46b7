"""One model's metric, with its interval."""

from collections.abc import Callable

import numpy as np

from truescore.engine.losses import MeanLoss, RowFunction
from truescore.engine.scored import Scored
from truescore.inference import classic
from truescore.inference.draws import Draws, extreme
from truescore.inference.estimate import Estimate, NoInterval, Settings
from truescore.inference.folds import reported_value
from truescore.inference.sampled import sampled
from truescore.metrics.ranking import roc_auc
from truescore.metrics.registry import Metric


def uses_formulas(scored: Scored, settings: Settings) -> bool:
    return settings.intervals == "classic" and settings.inflation == 1 and classic.has_plain_rows(scored.data)


def resampling_name(scored: Scored, settings: Settings) -> str:
    name = "percentile bootstrap" if settings.intervals == "classic" else "Bayesian bootstrap"
    return name if scored.data.units.kind == "rows" else f"{name} of {scored.data.units.kind}"


def possible_values(metric: Metric, scored: Scored) -> tuple[float, float]:
    """The metric's bounds on this task: a Brier score reaches 2 only with more than two classes."""
    need = metric.needs
    if isinstance(need, MeanLoss) and need.worst is not None:
        ends = metric.compute(np.array([0.0, need.worst(len(scored.data.classes))]))
        return float(ends.min()), float(ends.max())
    return metric.bounds


def within(low: float, high: float, possible: tuple[float, float]) -> tuple[float, float]:
    """The interval cut to what is possible. Draws hold the largest float for infinity, which would not subtract."""
    ends = np.array([low, high])
    ends = np.where(np.abs(ends) >= np.finfo(float).max, np.copysign(np.inf, ends), ends)
    low, high = np.clip(ends, *possible).tolist()
    return low, high


def estimate(metric: Metric, scored: Scored, settings: Settings, draws: Callable[[], Draws]) -> Estimate:
    value, remark = reported_value(metric, scored)
    if np.isnan(value):
        return Estimate(value, reason=metric.undefined)
    if settings.intervals is None:
        return Estimate(value, reason=remark)
    try:
        low, high, method = _bounds(metric, scored, settings, draws)
    except NoInterval as why:
        return Estimate(value, reason=f"{remark}; {why}" if remark else str(why))
    # The draws are of the pooled predictions, so the interval is stretched to reach the mean over folds.
    gap = value - metric.value(scored)
    low, high = within(low + min(gap, 0), high + max(gap, 0), possible_values(metric, scored))
    return Estimate(value, min(low, value), max(high, value), method, remark)


def _bounds(metric: Metric, scored: Scored, settings: Settings, draws: Callable[[], Draws]) -> tuple[float, float, str]:
    value, alpha = metric.value(scored), settings.alpha
    if uses_formulas(scored, settings) and metric.trials:
        low, high = classic.wilson(value, float(metric.trials(scored.summary(metric.needs))[0]), alpha)
        method = "Wilson"
    elif uses_formulas(scored, settings) and metric is roc_auc:
        (low, high, _), method = classic.normal_test(value, classic.delong_error(scored), alpha), "DeLong"
    else:
        drawn = sampled(metric, scored, draws())
        low, high = (extreme(drawn.values(metric, side * metric.best), alpha, side) for side in (-1, 1))
        guarded = settings.intervals == "robust" and not isinstance(metric.needs, RowFunction)
        method = resampling_name(scored, settings) + (" with pseudo-rows" if guarded else "")
    if np.isnan(low) or np.isnan(high):
        raise NoInterval("there are too few rows for an interval")
    return low, high, method
