"""The difference between two models on the same rows, with its interval and p-value."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from truescore.data.arrays import Floats, Rows
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws, make_draws
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.formulas.metric import ENDS, Metric
from truescore.inference.estimate import Difference
from truescore.inference.folds import reported_value
from truescore.inference.interval import extreme, resampling_name, textbook_of, within
from truescore.summaries.summary import ROUNDING, NoInterval, Pair, Spread
from truescore.summaries.tails import t_reach, t_tail
from truescore.summaries.textbook import Test

# Below this the draws of a class are too coarse for a tail of 2.5%: five coin tosses agree once in 16.
_MIN_SCARCE_UNITS = 5
# This many draws across 0 fix a p-value within a third, so more draws would change little.
_ENOUGH_CROSSINGS = 10

# Draws of a difference, for its lower (-1) or upper (1) bound.
BoundDraws: TypeAlias = Callable[[Draws, int], Floats]


@dataclass(frozen=True)
class Sampling:
    """A p-value that is too small for `draws` to measure takes further ones, up to `batches` times as many in all."""

    settings: Settings
    draws: Callable[[], Draws]
    batches: int = 1


@dataclass(frozen=True)
class _Gap:
    """Tests run on the pooled predictions; their intervals are stretched to reach the mean over folds."""

    value: float
    pooled: float

    @property
    def least(self) -> float:
        return min(self.value, self.pooled)

    @property
    def most(self) -> float:
        return max(self.value, self.pooled)


def from_chance(metric: Metric, scored: Scored, chance: float, sampling: Sampling) -> Difference:
    """The model's metric minus a fixed value. The verdict is left to the caller."""
    gap = _Gap(reported_value(metric, scored)[0] - chance, metric.value(scored) - chance)
    if untested := _untested(metric, gap, sampling):
        return untested
    textbook = textbook_of(metric, scored.data, sampling.settings)
    try:
        test = textbook and textbook.test(scored, None, gap.pooled, sampling.settings.alpha)
        test = test or _by_draws(lambda draws, end: metric.draws_towards(end, scored, draws) - chance, gap, sampling)
    except NoInterval as why:
        return Difference(gap.value, reason=str(why))
    least, most = metric.summary.possible_values(metric, scored.data)
    return _finished(metric, scored.data, gap, test, (least - chance, most - chance), sampling.settings)


def difference(metric: Metric, scored: Scored, reference: Scored, sampling: Sampling) -> Difference:
    """The model's metric minus the reference's. The verdict is left to the caller."""
    own, other = reported_value(metric, scored)[0], reported_value(metric, reference)[0]
    gap = _Gap(own - other, metric.value(scored) - metric.value(reference))
    if untested := _untested(metric, gap, sampling):
        return untested
    try:
        test = _paired_test(metric, Pair(metric, scored, reference, sampling.settings, sampling.draws), gap, sampling)
    except NoInterval as why:
        return Difference(gap.value, p_value=1.0 if gap.value == 0 else np.nan, reason=str(why))
    least, most = metric.summary.possible_values(metric, scored.data)
    possible = (least, most) if metric.summary.is_fixed_at(other) else (least - most, most - least)
    found = _finished(metric, scored.data, gap, test, possible, sampling.settings)
    if max(-found.low, found.high) <= ROUNDING * abs(metric.value(scored)):
        # The models differ by rounding alone, however consistently.
        return replace(found, value=0.0, low=0.0, high=0.0, p_value=1.0)
    if metric.target is None:
        return found
    return replace(found, p_value=max(found.p_value, _on_one_side(metric, metric.target, scored, reference, sampling)))


def _untested(metric: Metric, gap: _Gap, sampling: Sampling) -> Difference | None:
    if np.isnan(gap.value):
        return Difference(gap.value, reason=metric.undefined)
    if sampling.settings.intervals is None:
        return Difference(gap.value, reason="intervals were turned off")
    return None


def _paired_test(metric: Metric, pair: Pair, gap: _Gap, sampling: Sampling) -> Test:
    settings, summary = sampling.settings, metric.summary
    textbook = textbook_of(metric, pair.scored.data, settings)
    if textbook and (test := textbook.test(pair.scored, pair.reference, gap.pooled, settings.alpha)):
        return test
    if not settings.is_classic and (spread := summary.spread(pair)):
        return _by_t(spread, gap, settings.alpha)
    return _by_draws(lambda draws, end: summary.paired_draws(pair, draws, end * metric.direction), gap, sampling)


def _on_one_side(metric: Metric, target: float, scored: Scored, reference: Scored, sampling: Sampling) -> float:
    """Of two values that differ, one is nearer a target only if their midpoint is off it. The p-value for that."""
    both = scored, reference

    def off_target(draws: Draws, end: int) -> Floats:
        return np.asarray(np.mean([metric.draws_towards(end, one, draws) for one in both], axis=0) - target)

    midpoint = float(np.mean([reported_value(metric, one)[0] for one in both]))
    pooled = float(np.mean([metric.value(one) for one in both]))
    return _by_draws(off_target, _Gap(midpoint - target, pooled - target), sampling).p_value


def _finished(
    metric: Metric, data: Predictions, gap: _Gap, test: Test, possible: tuple[float, float], settings: Settings
) -> Difference:
    low, high = within(test.low, test.high, possible)
    low, high, p_value = min(low, gap.value), max(high, gap.value), float(test.p_value)
    if low <= 0 <= high:
        # Widening the interval to hold the value must not leave it at odds with the p-value.
        p_value = max(p_value, settings.alpha)
    units, reason = metric.summary.scarce_units(data), None
    if units < _MIN_SCARCE_UNITS:
        reason = f"a verdict needs {_MIN_SCARCE_UNITS} {data.units.kind} of the rarer class, and there are {units:.0f}"
    return Difference(gap.value, low, high, p_value, method=test.method, reason=reason)


def _by_t(spread: Spread, gap: _Gap, alpha: float) -> Test:
    error, freedom = spread.error, spread.freedom
    low = gap.least - t_reach(alpha / 2, error, freedom, spread.down)
    high = gap.most + t_reach(alpha / 2, error, freedom, spread.up)
    tail = 1.0
    if gap.least > 0:
        tail = t_tail(gap.least, error, freedom, spread.down)
    elif gap.most < 0:
        tail = t_tail(-gap.most, error, freedom, spread.up)
    return Test(low, high, min(1.0, 2 * tail), spread.method)


def _by_draws(drawing: BoundDraws, gap: _Gap, sampling: Sampling) -> Test:
    settings, data = sampling.settings, sampling.draws().data
    lower, upper = _stretched(drawing, gap, sampling.draws())
    if not len(lower) or not len(upper):
        raise NoInterval("there are too few rows for an interval")
    low, high = extreme(lower, settings.alpha, -1), extreme(upper, settings.alpha, 1)
    crossings, drawn = _crossings(lower, upper)
    for batch in range(1, sampling.batches):
        if crossings.min() >= _ENOUGH_CROSSINGS:
            break
        further = make_draws(data, settings, batch)
        more_crossings, more_drawn = _crossings(*_stretched(drawing, gap, further))
        crossings, drawn = crossings + more_crossings, drawn + more_drawn
        further.forget()
    p_value = min(1.0, 2 * float(np.min((1 + crossings) / (1 + drawn))))
    return Test(low, high, p_value, f"paired {resampling_name(data, settings)}")


def _stretched(drawing: BoundDraws, gap: _Gap, draws: Draws) -> tuple[Floats, Floats]:
    """The draws for each bound in which the metric is defined."""
    lower, upper = (drawing(draws, end) for end in ENDS)
    return lower[~np.isnan(lower)] + (gap.least - gap.pooled), upper[~np.isnan(upper)] + (gap.most - gap.pooled)


def _crossings(lower: Floats, upper: Floats) -> tuple[Rows, Rows]:
    """For each bound: how many draws lie across 0, and how many there are."""
    return np.array([np.sum(lower <= 0), np.sum(upper >= 0)]), np.array([len(lower), len(upper)])
