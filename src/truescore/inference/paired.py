"""The difference between two models on the same rows, with its interval and p-value."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf, isnan, nan, sqrt
from typing import TypeAlias

import numpy as np

from truescore.data.arrays import Floats, Mask
from truescore.data.memo import cached_property
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.formulas.metric import ENDS, Metric
from truescore.inference.dependence import Statistic
from truescore.inference.dominance import dominance
from truescore.inference.estimate import Difference
from truescore.inference.evidence import AgainstBoth, Bounded, Evidence, Student
from truescore.inference.fold_scales import on_one_scale
from truescore.inference.folds import Centre, reported_value
from truescore.inference.interval import OVER_RUNS, extreme, resampling_name, textbook_of, within
from truescore.inference.multiplicity import ComparisonFamily
from truescore.inference.runs import typical_run
from truescore.inference.variance import (
    VarianceEstimate,
    bound_draws,
    estimate_variance,
    score_shape,
    score_sources,
    shape_if_plain,
    variance_sources,
)
from truescore.summaries.summary import HALF_ROW, PLAIN, ROUNDING, NoInterval, Pair, PseudoRowSide, Spread
from truescore.summaries.textbook import Test

# Below this the draws of a class are too coarse for a tail of 2.5%: five coin tosses agree once in 16.
_MIN_SCARCE_CLUSTERS = 5

# Draws of a difference, for its lower (-1) or upper (1) bound.
BoundDraws: TypeAlias = Callable[[int], Floats]


@dataclass(frozen=True)
class Tested:
    """A difference before any allowance for other comparisons. With a `reason`, it can have no verdict."""

    value: float
    evidence: Evidence | None = None
    possible: tuple[float, float] = (-inf, inf)
    reason: str | None = None
    # The p-value of a further test that a verdict needs, and so a floor under `p_value`.
    least_p_value: float = 0.0

    @cached_property
    def p_value(self) -> float:
        """The unadjusted two-sided p-value, or NaN if there was no test."""
        return nan if self.evidence is None else max(self.evidence.p_value, self.least_p_value)

    def p_adjusted(self, family: ComparisonFamily) -> float:
        """Return the p-value adjusted for the family of comparisons, or NaN if there can be no verdict."""
        if self.evidence is None or self.reason:
            return nan
        if family.is_lone:
            return self.p_value
        return max(family.adjusted(max(self.evidence.level, self.least_p_value)), self.p_value)

    def difference(self, family: ComparisonFamily) -> Difference:
        """Return the public record, with plain and adjusted bounds and p-values. The caller sets its verdict."""
        if self.evidence is None:
            return Difference(self.value, p_value=1.0 if self.value == 0 else nan, reason=self.reason)
        low, high = self._bounds(self.evidence, family.alpha)
        adjusted = (low, high) if family.is_lone else self._bounds(self.evidence, family.alpha_of_each)
        return Difference(
            self.value,
            low,
            high,
            self.p_value,
            p_adjusted=self.p_adjusted(family),
            method=self.evidence.method,
            reason=self.reason,
            low_adjusted=adjusted[0],
            high_adjusted=adjusted[1],
        )

    def also_against(self, other: "Tested") -> "Tested":
        """Return this test, in which a gain must also hold against the reference of the `other` test."""
        if self.evidence is None or other.evidence is None:
            return self
        return replace(self, evidence=AgainstBoth(self.value, self.evidence, other.evidence))

    def _bounds(self, evidence: Evidence, alpha: float) -> tuple[float, float]:
        """Return the interval at `alpha`, clipped to the possible differences and widened to contain the value."""
        low, high = within(*evidence.bounds(alpha), self.possible)
        return min(low, self.value), max(high, self.value)


def from_chance(
    metric: Metric, scored: Scored, chance: float, settings: Settings, draws: Callable[[], Draws]
) -> Tested:
    """Test the model's metric against a fixed chance level, such as 0.5 for ROC AUC."""
    scored = on_one_scale(metric, scored)
    centre = Centre.of(metric, reported_value(metric, scored)[0] - chance, metric.value(scored) - chance)
    if untested := _if_untestable(metric, scored, centre, settings):
        return untested
    centre = centre.widened(metric.summary.error(scored))
    least, most = metric.summary.possible_values(metric, scored.data)
    possible = least - chance, most - chance
    textbook = textbook_of(metric, settings, scored)
    if textbook and (test := textbook.test(scored, None, centre.pooled, settings.alpha)):
        return Tested(
            centre.value, _textbook_evidence(test, centre, settings), possible, _why_too_few_clusters(metric, scored, 1)
        )
    try:
        shape = score_shape(metric, scored, draws())
        dof = (
            score_sources(metric, scored, draws()).governing(settings.alpha).dof
            if metric.runs_of(scored)
            else shape.dof
        )
        evidence = _bootstrap_evidence(
            lambda end: bound_draws(metric, scored, draws(), end) - chance, centre, dof, draws()
        )
        if metric.runs_of(scored):
            evidence = replace(evidence, method=evidence.method + OVER_RUNS)
    except NoInterval as why:
        return Tested(centre.value, reason=str(why))
    return Tested(centre.value, evidence, possible, _why_too_few_clusters(metric, scored, shape.design_effect))


def difference(
    metric: Metric, scored: Scored, reference: Scored, settings: Settings, draws: Callable[[], Draws]
) -> Tested:
    """Run the paired test of the model's metric minus the reference's, on the same rows."""
    scored = on_one_scale(metric, scored)
    reference = on_one_scale(metric, reference)
    value = reported_value(metric, scored)[0]
    reference_value = reported_value(metric, reference)[0]
    centre = Centre.of(metric, value - reference_value, metric.value(scored) - metric.value(reference))
    if untested := _if_untestable(metric, scored if isnan(value) else reference, centre, settings):
        return untested
    centre = centre.widened(metric.summary.error(scored) + metric.summary.error(reference))
    pair = Pair(metric, scored, reference, settings)
    rounding = ROUNDING * abs(value)
    is_nil = abs(centre.value) <= rounding
    if is_nil and (scored.is_same_model(reference) or metric.summary.sees_no_difference(pair)):
        return _no_difference("identical scores", settings)
    try:
        evidence, design_effect = _paired_test(metric, pair, centre, draws)
    except NoInterval as why:
        return Tested(centre.value, reason=str(why))
    are_single_fits = not (metric.runs_of(scored) or metric.runs_of(reference))
    if evidence.p_value >= settings.alpha and not settings.is_classic and metric.target is None and are_single_fits:
        evidence = dominance(metric.summary, pair, evidence) or evidence
    if is_nil and max(map(abs, evidence.bounds(settings.alpha))) <= rounding:
        # The models differ by rounding alone, however consistently.
        return replace(
            _no_difference(evidence.method, settings), reason=_why_too_few_clusters(metric, scored, design_effect)
        )
    least, most = metric.summary.possible_values(metric, scored.data)
    possible = (least, most) if metric.summary.is_fixed_at(reference_value) else (least - most, most - least)
    midpoint_p_value = 0.0 if metric.target is None else _midpoint_p_value(metric, metric.target, pair, draws())
    return Tested(
        centre.value, evidence, possible, _why_too_few_clusters(metric, scored, design_effect), midpoint_p_value
    )


def _no_difference(method: str, settings: Settings) -> Tested:
    """Return a difference of exactly 0, with an interval of no width and a p-value of 1."""
    return Tested(0.0, Bounded(0.0, 0.0, 0.0, 1.0, method, settings.alpha))


def _if_untestable(metric: Metric, scored: Scored, centre: Centre, settings: Settings) -> Tested | None:
    """Return the difference with a reason if it is undefined or intervals are off, and None if it can be tested.

    `scored` is the side that has no value, if either has none.
    """
    if isnan(centre.value):
        return Tested(centre.value, reason=metric.why_undefined(scored))
    if settings.intervals is None:
        return Tested(centre.value, reason="intervals were turned off")
    return None


def _paired_test(metric: Metric, pair: Pair, centre: Centre, draws: Callable[[], Draws]) -> tuple[Evidence, float]:
    """Run the textbook test, the t-test or the paired bootstrap. Return the result and the design effect."""
    settings = pair.settings
    summary = metric.summary
    textbook = textbook_of(metric, settings, pair.scored, pair.reference)
    if textbook and (test := textbook.test(pair.scored, pair.reference, centre.pooled, settings.alpha)):
        return _textbook_evidence(test, centre, settings), 1
    statistic = Statistic(metric, pair.scored, pair.reference)
    shape = shape_if_plain(statistic, draws()) or estimate_variance(statistic, draws())
    if statistic.recipes:
        pair = with_typical_runs(metric, pair)
    spread = None if settings.is_classic else summary.spread(pair, PseudoRowSide(PLAIN, shape.design_effect))

    def difference_draws(end: int) -> Floats:
        pseudo_rows = PseudoRowSide(end * metric.direction, shape.design_effect)
        stretched = summary.paired_draws(pair, shape.shaping_draws(draws()), pseudo_rows, shape.stretch)
        return shape.with_added_noise(stretched, draws())

    if statistic.recipes:
        spread = replace(spread or spread_of_draws(difference_draws), method=f"paired t-test{OVER_RUNS}")
    if spread is None:
        return _bootstrap_evidence(difference_draws, centre, shape.dof, draws()), shape.design_effect
    variance = shape if isinstance(shape, VarianceEstimate) else estimate_variance(statistic, draws())
    sources = variance_sources(statistic, variance, draws()).governing(settings.alpha)
    return Student(centre, sqrt(sources.variance), sources.dof, spread, settings.alpha), shape.design_effect


def with_typical_runs(metric: Metric, pair: Pair) -> Pair:
    """Return the pair from which the pseudo-rows are measured, in which one run stands for each recipe."""
    return replace(pair, scored=typical_run(metric, pair.scored), reference=typical_run(metric, pair.reference))


def spread_of_draws(draws_for_end: BoundDraws) -> Spread:
    """Return the pseudo-row of a t-test that moves each bound as far, on average, as those in the draws do."""
    with np.errstate(all="ignore"):
        shifts = [np.nan_to_num(end * (draws_for_end(end) - draws_for_end(PLAIN))).mean() for end in ENDS]
    if not np.isfinite(np.square(shifts)).all():
        raise NoInterval("there are too few rows for an interval")
    return Spread("", *(max(float(shift), 0) / HALF_ROW for shift in shifts))


def _textbook_evidence(test: Test, centre: Centre, settings: Settings) -> Bounded:
    """Return the outcome of a textbook test, such as DeLong's or McNemar's, as evidence."""
    if isnan(test.low):
        return Bounded(centre.value, nan, nan, test.p_value, test.method, settings.alpha)
    return _evidence_containing_value(centre, test.low, test.high, test.p_value, test.method, settings.alpha, inf)


def _midpoint_p_value(metric: Metric, target: float, pair: Pair, draws: Draws) -> float:
    """Return the p-value that the midpoint of the two models' values lies on the metric's `target`.

    Of two values that differ, one is nearer the target only if their midpoint is off it.
    """
    both = pair.scored, pair.reference

    def off_target(end: int) -> Floats:
        """Return draws of the midpoint minus the target, for the lower (-1) or upper (1) bound."""
        return np.asarray(np.mean([bound_draws(metric, scored, draws, end) for scored in both], axis=0) - target)

    midpoint = float(np.mean([reported_value(metric, scored)[0] for scored in both]))
    pooled = float(np.mean([metric.value(scored) for scored in both]))
    centre = Centre.of(metric, midpoint - target, pooled - target)
    evidence = _bootstrap_evidence(off_target, centre, score_sources(metric, pair.scored, draws).dof, draws)
    return evidence.level


def _why_too_few_clusters(metric: Metric, scored: Scored, design_effect: float) -> str | None:
    """Return why the rarer class has too few clusters for a verdict, or None if it has enough.

    A few large groups will do, where the design effect shows their rows to be nearly independent.
    """
    data = scored.data
    summary = metric.summary
    clusters, rows = scored.once((summary, "scarce"), lambda: tuple(map(summary.scarce_clusters, (data, data.by_rows))))
    if clusters >= _MIN_SCARCE_CLUSTERS or rows / design_effect >= _MIN_SCARCE_CLUSTERS:
        return None
    return f"a verdict needs {_MIN_SCARCE_CLUSTERS} {summary.scarce_name(data)}, and there are {clusters:.0f}"


def _bootstrap_evidence(draws_for_end: BoundDraws, centre: Centre, dof: float, draws: Draws) -> Bounded:
    """Return the percentile interval and the two-sided p-value of a difference, from its draws for each bound."""
    data = draws.data
    settings = draws.settings
    lower = draws_for_end(-1) + (centre.least - centre.pooled)
    upper = draws_for_end(1) + (centre.most - centre.pooled)
    low, high = extreme(lower, settings.alpha, -1), extreme(upper, settings.alpha, 1)
    if isnan(low) or isnan(high):
        raise NoInterval("there are too few rows for an interval")
    tails = _tail_probability(lower <= 0, lower > 0), _tail_probability(upper >= 0, upper < 0)
    method = f"paired {resampling_name(data, settings)}"
    return _evidence_containing_value(centre, low, high, min(1.0, 2 * min(tails)), method, settings.alpha, dof)


def _tail_probability(is_across: Mask, is_clear: Mask) -> float:
    """Return the one-sided bootstrap p-value: the share of draws that lie across 0.

    The sample itself counts as one such draw. A draw in which the metric is undefined is in neither mask.
    """
    across = 1 + np.count_nonzero(is_across)
    return float(across / (across + np.count_nonzero(is_clear)))


def _evidence_containing_value(
    centre: Centre, low: float, high: float, p_value: float, method: str, alpha: float, dof: float
) -> Bounded:
    """Return evidence whose interval is widened to contain the value, with a p-value that agrees with it."""
    low, high = min(low, centre.value), max(high, centre.value)
    if low <= 0 <= high:
        # Widening the interval to hold the value must not leave it at odds with the p-value.
        p_value = max(p_value, alpha)
    return Bounded(centre.value, low, high, float(p_value), method, alpha, dof)
