"""The difference between two models on the same rows, with its interval and p-value."""

from collections.abc import Callable
from typing import cast

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.engine.confusion import Confusion
from truescore.engine.losses import MeanLoss
from truescore.engine.ranks import Ranking
from truescore.engine.scored import Scored
from truescore.engine.threads import spans
from truescore.inference import classic
from truescore.inference.certainty import unseen_mistakes
from truescore.inference.draws import Draws, extreme, make_draws
from truescore.inference.estimate import Difference, NoInterval, Settings
from truescore.inference.folds import reported_value
from truescore.inference.interval import possible_values, resampling_name, uses_formulas, within
from truescore.inference.sampled import MIN_UNITS, PLAIN, SampledConfusion, sampled, unit_losses
from truescore.inference.tails import t_reach, t_tail
from truescore.metrics.label import accuracy
from truescore.metrics.probability import SURPRISE
from truescore.metrics.ranking import roc_auc
from truescore.metrics.registry import Metric

# Below this the draws of a class are too coarse for a tail of 2.5%: five coin tosses agree once in 16.
MIN_RARER_UNITS = 5
# Longer blocks than the intervals', so that neighbours are nearly independent, as a t-test assumes.
_TIME_BLOCKS = 10
# Half the intervals' shape, since the row counts for one model and against the other.
_DISPUTED_SHAPE = 0.25
# This many draws across 0 fix a p-value within a third, so more draws would change little.
_ENOUGH_CROSSINGS = 10
# Relative to the metric: a sum of many float64 terms can be off by this much.
_ROUNDING = 1e-11


def rarer_units(data: Predictions, metric: Metric) -> float:
    """The units that limit the evidence: the rarest class's for a ranking, else those outside the commonest class."""
    if data.task == "regression":
        return data.units.count
    counts = data.class_units[0]
    if isinstance(metric.needs, Ranking):
        return float(counts[counts > 0].min())
    if data.units.codes is None or len(counts) == 2:
        return float(counts.sum() - counts.max())
    # A group that holds several of the rarer classes is still one group.
    holds_rarer = data.units.totals((data.truth != counts.argmax()).astype(float)) > 0
    return float(np.sum(holds_rarer if data.units.copies is None else data.units.copies[holds_rarer]))


def _possible_differences(metric: Metric, scored: Scored, reference: Scored | float) -> tuple[float, float]:
    least, most = possible_values(metric, scored)
    if not isinstance(reference, Scored):
        return least - reference, most - reference
    need = metric.needs
    if isinstance(need, MeanLoss) and need.size and abs(reported_value(metric, reference)[0]) < _ROUNDING:
        # The R² of the rows' own mean is 0 on any rows.
        return least, most
    return least - most, most - least


def difference(
    metric: Metric,
    reference: Scored | float,
    scored: Scored,
    settings: Settings,
    draws: Callable[[], Draws],
    batches: int = 1,
) -> Difference:
    """`scored` minus `reference`, which may be a fixed chance level. The verdict is left to the caller.

    A p-value that is too small for `draws` to measure takes further ones, up to `batches` times as many in all.
    """
    paired = isinstance(reference, Scored)
    value = reported_value(metric, scored)[0] - (
        reported_value(metric, reference)[0] if isinstance(reference, Scored) else reference
    )
    if np.isnan(value):
        return Difference(value, reason=metric.undefined)
    if settings.intervals is None:
        return Difference(value, reason="intervals were turned off")
    pooled = metric.value(scored) - (metric.value(reference) if isinstance(reference, Scored) else reference)
    try:
        low, high, p_value, method = _Test(metric, scored, settings, draws, value, pooled).against(reference, batches)
    except NoInterval as why:
        return Difference(value, p_value=1.0 if paired and value == 0 else np.nan, reason=str(why))
    units, data = rarer_units(scored.data, metric), scored.data
    scarce = f"a verdict needs {MIN_RARER_UNITS} {data.units.kind} of the rarer class, and there are {units:.0f}"
    reason = scarce if units < MIN_RARER_UNITS else None
    low, high = within(low, high, _possible_differences(metric, scored, reference))
    low, high = min(low, value), max(high, value)
    if paired and max(-low, high) <= _ROUNDING * abs(metric.value(scored)):
        # The models differ by rounding alone, however consistently.
        value, low, high, p_value = 0.0, 0.0, 0.0, 1.0
    # Widening the interval to hold the value must not leave it at odds with the p-value.
    p_value = max(p_value, settings.alpha) if low <= 0 <= high else p_value
    return Difference(value, float(low), float(high), float(p_value), method=method, reason=reason)


class _Test:
    """Tests run on the pooled predictions; their intervals are stretched to reach the mean over folds."""

    def __init__(
        self,
        metric: Metric,
        scored: Scored,
        settings: Settings,
        draws: Callable[[], Draws],
        value: float,
        pooled: float,
    ) -> None:
        self.metric, self.scored, self.settings, self.draws = metric, scored, settings, draws
        self.least, self.most, self.pooled = min(value, pooled), max(value, pooled), pooled

    def against(self, reference: Scored | float, batches: int) -> tuple[float, float, float, str]:
        metric, scored, alpha = self.metric, self.scored, self.settings.alpha
        other = reference if isinstance(reference, Scored) else None
        if uses_formulas(scored, self.settings) and metric is roc_auc:
            return *classic.normal_test(self.pooled, classic.delong_error(scored, other), alpha), "DeLong"
        if uses_formulas(scored, self.settings) and metric is accuracy and other:
            return *classic.mcnemar(other, scored, alpha), "exact McNemar"
        if self.settings.intervals == "robust" and other:
            if isinstance(metric.needs, MeanLoss):
                return *self._by_losses(metric.needs, other), "paired t-test"
            # Against a constant, the model's own pseudo-rows are what guards a perfect score on few rows.
            if isinstance(metric.needs, Ranking) and other.read("scores").strides[0]:
                return *self._by_t(*self._rank_error(other)), "paired bootstrap t-test"
        return *self._by_draws(reference, batches), f"paired {resampling_name(scored, self.settings)}"

    def _drawn(self, reference: Scored | float, side: int, draws: Draws) -> Floats:
        """Draws of the difference for its lower (-1) or upper (1) bound."""
        metric, leaning = self.metric, side * self.metric.best
        own = sampled(metric, self.scored, draws)
        if not isinstance(reference, Scored):
            return own.values(metric, leaning) - reference
        other = sampled(metric, reference, draws)
        if metric.needs is Confusion and self.settings.intervals == "robust":
            # One pseudo-row per class, which only one of the two models gets right.
            ours = cast(SampledConfusion, own).with_pseudo(metric, _DISPUTED_SHAPE, leaning, leaning > 0)
            return ours - cast(SampledConfusion, other).with_pseudo(metric, _DISPUTED_SHAPE, leaning, leaning < 0)
        return own.values(metric, leaning) - other.values(
            metric, PLAIN if isinstance(metric.needs, Ranking) else -leaning
        )

    def _stretched(self, reference: Scored | float, draws: Draws) -> tuple[Floats, Floats]:
        """The draws for each bound in which the metric is defined."""
        lower, upper = (self._drawn(reference, side, draws) for side in (-1, 1))
        lower = lower[~np.isnan(lower)] + (self.least - self.pooled)
        upper = upper[~np.isnan(upper)] + (self.most - self.pooled)
        return lower, upper

    def _by_draws(self, reference: Scored | float, batches: int) -> tuple[float, float, float]:
        lower, upper = self._stretched(reference, self.draws())
        if not len(lower) or not len(upper):
            raise NoInterval("there are too few rows for an interval")
        low, high = extreme(lower, self.settings.alpha, -1), extreme(upper, self.settings.alpha, 1)
        tally = _tally(lower, upper)
        for batch in range(1, batches):
            if tally[0].min() >= _ENOUGH_CROSSINGS:
                break
            further = make_draws(self.scored.data, self.settings, batch)
            tally += _tally(*self._stretched(reference, further))
            further.forget()
        crossings, drawn = tally
        return low, high, min(1.0, 2 * float(np.min((1 + crossings) / (1 + drawn))))

    def _by_t(self, error: float, freedom: float, down: float = 0, up: float = 0) -> tuple[float, float, float]:
        """`down` and `up` are how far a pseudo-row moves the difference, for the bound on that side."""
        tail = self.settings.alpha / 2
        low = self.least - t_reach(tail, error, freedom, down)
        high = self.most + t_reach(tail, error, freedom, up)
        if self.least > 0:
            return low, high, min(1.0, 2 * t_tail(self.least, error, freedom, down))
        if self.most < 0:
            return low, high, min(1.0, 2 * t_tail(-self.most, error, freedom, up))
        return low, high, 1.0

    def _by_losses(self, need: MeanLoss, reference: Scored) -> tuple[float, float, float]:
        error, freedom = self._loss_error(need, reference)
        if need is not SURPRISE:
            return self._by_t(error, freedom)
        variance = error**2 / self.settings.inflation
        return self._by_t(error, freedom, *unseen_mistakes(self.scored, reference, variance))

    def _rank_error(self, reference: Scored) -> tuple[float, float]:
        units = rarer_units(self.scored.data, self.metric)
        if units < 2:
            raise NoInterval(f"the rarer class occurs in only one of the {self.scored.data.units.kind}")
        # Unequal groups or weights carry less evidence than their number.
        data = self.scored.data
        present = data.class_totals > 0
        units = max(float((data.class_totals[present] / data.class_units[1][present]).min()), 2)
        own, other = (
            sampled(self.metric, side, self.draws()).values(self.metric, PLAIN) for side in (self.scored, reference)
        )
        return float(np.nanstd(own - other) * np.sqrt(units / (units - 1))), units - 1

    def _loss_error(self, need: MeanLoss, reference: Scored) -> tuple[float, float]:
        units = self.scored.data.units
        if units.count < MIN_UNITS:
            raise NoInterval(f"a test needs {MIN_UNITS} {units.kind}, and there are {units.count}")
        own, other = self._pulls(need, self.scored), self._pulls(need, reference)
        count, squares = units.count, 0.0
        if units.kind == "time blocks":
            longer = np.arange(units.size) * _TIME_BLOCKS // units.size
            count, squares = (
                _TIME_BLOCKS,
                float(np.sum(np.bincount(longer, own(slice(None)) - other(slice(None))) ** 2)),
            )
        else:
            for span in spans(units.size, 1 << 15):
                pulls = own(span) - other(span)
                squares += np.einsum("i,i", pulls, pulls if units.copies is None else pulls / units.copies[span])
        return float(np.sqrt(squares * count / (count - 1) * self.settings.inflation)), count - 1

    def _pulls(self, need: MeanLoss, scored: Scored) -> Callable[[slice], Floats]:
        """How much each unit in a span moves the metric, to first order."""
        loss, size = unit_losses(need, scored)
        mean = float(scored.summary(need)[0])
        step = mean * 1e-4
        slope = np.diff(self.metric.compute(np.array([mean - step, mean + step])))[0] / (2 * step) if step else 0.0
        scale = float(slope / need.denominator(scored))
        return lambda span: (loss[span] - mean * size[span]) * scale


def _tally(lower: Floats, upper: Floats) -> Floats:
    """For each bound: the draws across 0 in the first row, and all draws in the second."""
    return np.array([[np.sum(lower <= 0), np.sum(upper >= 0)], [len(lower), len(upper)]], float)


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment. A NaN is no test, and stays NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
