"""How much a metric or a difference varies, given how the rows are related and whether the models were refitted.

The draws reweight units. They are then stretched to the variance found here, and their pseudo-rows weigh as many rows
as move together. docs/methods.md gives the rules in full.
"""

from dataclasses import dataclass, replace
from functools import cache
from math import ceil, inf, log2, sqrt

import numpy as np
from scipy.special import ndtri, stdtrit

from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.data.units import TIME_BLOCKS, Units
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.formulas.metric import ENDS, Metric
from truescore.inference.folds import fold_scores, has_scorable_folds
from truescore.summaries.summary import (
    FEWEST_WITH_A_SPREAD,
    MIN_UNITS,
    OPTIMISTIC,
    ROUNDING,
    WHOLE_UNIT,
    Lean,
    NoInterval,
    drawn_share,
)

# Design effects are rounded up to this many steps a doubling, so that comparisons share their draws.
_STEPS = 8
# A long block of time holds this many independent rows, and there are from 4 to 20 of them.
_ROWS_A_LONG_BLOCK, _LONG_BLOCKS = 25, (4, 20)
_HORIZONS_A_LONG_BLOCK, _MOST_PARTED = 2, 0.5
# Two learners differ by more than their predictions show, except in which labels they get right.
_LEARNERS_COMPARED = 2.0
# With repeats, the noise of refitting is measured, and replaces this much of the allowance for it.
_MEASURED_BY_REPEATS = 0.25
# Folds' scores vary up to this many times what their rows explain by chance: in one pass, and over repeats.
_FOLDS_BY_CHANCE, _REPEATED_FOLDS_BY_CHANCE = 3, 1.5
_USUAL_FOLDS = 5


@dataclass(frozen=True)
class Noise:
    variance: float
    freedom: float
    # How many rows move together: the design effect, or WHOLE_UNIT where that cannot be told.
    rows: float
    is_drawn_by_rows: bool
    # What widens those draws to that variance, and to the tails of Student's t.
    stretch: float

    def among(self, draws: Draws) -> Draws:
        return draws.by_rows() if self.is_drawn_by_rows else draws


@dataclass(frozen=True)
class _Level:
    """The variance if the units of these draws are independent, and how many equal units they are worth."""

    draws: Draws
    units: float
    variance: float

    @property
    def reach(self) -> float:
        return sqrt(self.variance) * _t_over_z(self.units - 1, self.draws.settings.alpha)


@dataclass(frozen=True)
class Statistic:
    """A model's metric, or with a reference its difference from that model's."""

    metric: Metric
    scored: Scored
    reference: Scored | None = None

    def at(self, draws: Draws) -> _Level:
        pools = self.metric.summary.pools_strata(self.metric)
        units = draws.once((_equal_units, pools), lambda: _equal_units(draws.data, pools))
        return _Level(
            draws, units, self.metric.summary.variance(self.metric, self.scored, self.reference, draws, units)
        )

    def by_fold(self) -> Floats:
        scores = fold_scores(self.metric, self.scored)
        return scores if self.reference is None else scores - fold_scores(self.metric, self.reference)


def noise_of(statistic: Statistic, draws: Draws) -> Noise:
    data, settings = draws.data, draws.settings
    if data.units.count < 2 and not data.units.are_rows:
        raise NoInterval(f"all rows are in one of the {data.units.kind}")
    by_units = statistic.at(draws)
    if settings.is_classic:
        allowance = _allowance(statistic, settings.inflation)
        return Noise(by_units.variance * allowance, inf, 1, False, sqrt(allowance / settings.inflation))
    by_rows = by_units if data.units.are_rows else statistic.at(draws.by_rows())
    related = _over_time(statistic, by_units, by_rows) if data.units.kind == TIME_BLOCKS else by_units
    widest = max(by_rows, related, key=lambda level: level.reach)
    variance = widest.variance
    if settings.inflation > 1:
        variance = _refitted(statistic, widest, by_rows)
    # The draws of a few groups have no tails, and those of the rows lack the groups' skew.
    shown = by_units if by_units.units >= MIN_UNITS and by_units.variance > by_rows.variance else by_rows
    stretch = _stretch(statistic.metric, variance, widest, shown)
    return Noise(variance, widest.units - 1, _design_effect(statistic, related, by_rows), shown is by_rows, stretch)


def _stretch(metric: Metric, variance: float, widest: _Level, shown: _Level) -> float:
    settings = shown.draws.settings
    if not shown.variance > 0:
        return 1.0
    if metric.summary.has_worst_case and widest.draws.data.units.are_rows:
        return sqrt(variance / (shown.variance * settings.inflation))
    drawn = shown.variance * drawn_share(shown.units, settings)
    return sqrt(variance / drawn) * _t_over_z(widest.units - 1, settings.alpha)


@cache
def _t_over_z(freedom: float, alpha: float) -> float:
    return float(stdtrit(freedom, alpha / 2) / ndtri(alpha / 2))


def _units_by_stratum(data: Predictions) -> Floats:
    present = data.stratum_totals > 0
    return np.asarray(data.stratum_totals[present] / data.strata.typical_weight[present])


def _equal_units(data: Predictions, pools_strata: bool) -> float:
    """Unequal units carry less evidence than their number. Strata combine by Satterthwaite's rule."""
    units = max(data.total / data.typical_unit_weight, 2)
    if pools_strata:
        return units
    each = np.maximum(_units_by_stratum(data), 2)
    return min(float(1 + np.sum(1 / each) ** 2 / np.sum(1 / each**2 / (each - 1))), units)


def _design_effect(statistic: Statistic, related: _Level, by_rows: _Level) -> float:
    data, metric = statistic.scored.data, statistic.metric
    if data.units.are_rows:
        return 1.0
    if data.units.kind == TIME_BLOCKS and statistic.reference is None:
        # A score also moves with slow changes, which the rows at hand show least.
        return WHOLE_UNIT
    fewest = data.total / data.typical_unit_weight
    if not metric.summary.pools_strata(metric):
        fewest = _units_by_stratum(data).min()
    if fewest < FEWEST_WITH_A_SPREAD or not sqrt(by_rows.variance) > ROUNDING * abs(metric.value(statistic.scored)):
        return WHOLE_UNIT
    return float(2 ** (ceil(_STEPS * log2(max(related.variance / by_rows.variance, 1))) / _STEPS))


def _over_time(statistic: Statistic, short: _Level, by_rows: _Level) -> _Level:
    """On blocks long enough to be nearly independent. For a score, those may only widen the interval."""
    data = short.draws.data
    effect = max(short.variance / by_rows.variance, 1) if by_rows.variance > 0 else 1
    size, overlap = data.rows / (_ROWS_A_LONG_BLOCK * effect), data.units.overlap
    if overlap:
        size = min(size, data.units.size / (_HORIZONS_A_LONG_BLOCK * overlap))
    count = min(int(np.clip(size, *_LONG_BLOCKS)), data.units.size)
    long = statistic.at(short.draws.with_units(count, lambda: data.units.merged(count)))
    # Two errors of one forecast lie a third of its horizon apart on average, and a block's edge may part them.
    parted = min(overlap / 3 * count / data.units.size, _MOST_PARTED)
    long = replace(long, variance=long.variance / (1 - parted))
    return long if statistic.reference is not None else max(short, long, key=lambda level: level.reach)


def _allowance(statistic: Statistic, inflation: float) -> float:
    """For refitting, as a multiple of the variance of fixed predictions."""
    if inflation == 1 or statistic.reference is None or statistic.metric.reads == "labels":
        return inflation
    return max(inflation, _LEARNERS_COMPARED)


def _refitted(statistic: Statistic, widest: _Level, by_rows: _Level) -> float:
    data, inflation = statistic.scored.data, widest.draws.settings.inflation
    fixed, repeats, allowance = widest.variance, data.repeats, _allowance(statistic, inflation)
    if repeats < 2:
        return allowance * fixed + _unexplained(statistic, _FOLDS_BY_CHANCE * fixed)
    each = statistic.at(by_rows.draws.with_units("each prediction", lambda: Units(len(data), copies=data.counts)))
    # What a row's predictions differ by from one repeat to the next.
    unsteady = max(repeats * each.variance - by_rows.variance, 0) * repeats / (repeats - 1)
    refitting = (inflation - 1 - _MEASURED_BY_REPEATS) * fixed + unsteady
    if allowance > inflation:
        # Learners that are unsteady also differ from one sample to the next.
        folds = len(data.fold_parts) / repeats or _USUAL_FOLDS
        refitting = max(refitting, min(folds * unsteady, (allowance - 1) * fixed))
    one_pass = fixed + unsteady * (repeats - 1) / repeats
    return fixed + refitting + _unexplained(statistic, _REPEATED_FOLDS_BY_CHANCE * one_pass)


def _unexplained(statistic: Statistic, by_chance: float) -> float:
    """The variance of the folds' scores beyond chance, as from a fit that fails as a whole.

    `by_chance` is for all rows, of which a fold has a part. Rankings have none, since each fold has its own scale.
    """
    data = statistic.scored.data
    if statistic.metric.reads == "scores" or not has_scorable_folds(statistic.scored):
        return 0.0
    scores = statistic.by_fold()
    scores = scores[~np.isnan(scores)]
    if len(scores) < 2:
        return 0.0
    sizes = np.array([len(rows) for rows, _ in data.fold_parts.values()])
    return max(float(scores.var(ddof=1) - by_chance * np.mean(len(data) / data.repeats / sizes)), 0.0)


def own_noise(metric: Metric, scored: Scored, draws: Draws) -> Noise:
    return draws.once((scored, metric, Noise), lambda: noise_of(Statistic(metric, scored), draws))


def bound_draws(metric: Metric, scored: Scored, draws: Draws, end: int) -> Floats:
    """One model's draws for one of the ENDS of its interval."""
    noise = own_noise(metric, scored, draws)
    lean = Lean(end * metric.direction, noise.rows)
    return metric.summary.draws(metric, scored, noise.among(draws), lean, noise.stretch)


def merit_draws(metric: Metric, scored: Scored, draws: Draws, side: int) -> Floats:
    """PESSIMISTIC or OPTIMISTIC draws of its merit."""
    if metric.target is None:
        return metric.merit(bound_draws(metric, scored, draws, side * metric.direction))
    low, high = (bound_draws(metric, scored, draws, end) for end in ENDS)
    if side == OPTIMISTIC:
        return metric.merit(np.asarray(np.clip(metric.target, low, high), float))
    return np.asarray(np.minimum(metric.merit(low), metric.merit(high)))
