"""How much a metric or a difference varies, given how the rows are related and whether the models were refitted.

The draws reweight clusters. They are then stretched to the variance found here, and their pseudo-rows weigh as many
rows as move together. docs/methods.md gives the rules in full.
"""

from dataclasses import dataclass
from functools import partial
from math import ceil, inf, log2, sqrt

import numpy as np

from truescore.data.arrays import Floats
from truescore.data.clusters import MIN_CLUSTERS, TIME_BLOCKS
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.formulas.metric import ENDS, Metric
from truescore.inference.dependence import (
    ClusterLevel,
    Statistic,
    clusters_by_stratum,
    crossed_level,
    first_greatest,
    related_level,
    slow_change,
    widest,
)
from truescore.inference.folds import fold_scores, has_scorable_folds
from truescore.inference.runs import VarianceSources, mean_draws, mean_noise, run_noise, run_spread
from truescore.summaries.summary import (
    FEWEST_WITH_A_SPREAD,
    OPTIMISTIC,
    ROUNDING,
    WHOLE_CLUSTER,
    NoInterval,
    PseudoRowSide,
    drawn_share,
)

# Design effects are rounded up to this many steps a doubling, so that comparisons share their draws.
_STEPS = 8
# Two learners differ by more than their predictions show, except in which labels they get right.
_LEARNERS_COMPARED = 2.0
# With repeats, the noise of refitting is measured, and replaces this much of the allowance for it.
_MEASURED_BY_REPEATS = 0.25
# Folds' scores vary up to this many times what their rows explain by chance: in one pass, and over repeats.
_FOLDS_BY_CHANCE = 3
_REPEATED_FOLDS_BY_CHANCE = 1.5
_USUAL_FOLDS = 5
# Draws with less than this share of a cross-validated standard error vary only by rounding.
_ONLY_ROUNDING = 1e-8


@dataclass(frozen=True)
class DrawShape:
    """A statistic's degrees of freedom, and how to make the bootstrap draws match them and its variance."""

    dof: float
    # How many rows move together: the design effect, or WHOLE_CLUSTER where that cannot be told.
    design_effect: float
    # The index of the factor whose draws give the interval its shape. It is empty where the rows' draws do.
    drawn_by: tuple[int, ...]
    # The factor that widens those draws to the variance, and to the tails of Student's t.
    stretch: float
    # Where the draws do not vary and so cannot be widened, normal noise with this standard deviation is added.
    added_error: float

    def with_added_noise(self, values: Floats, draws: Draws) -> Floats:
        """Return stretched draws of the statistic, with any noise that they lack."""
        return values + self.added_error * draws.normals() if self.added_error else values

    def shaping_draws(self, draws: Draws) -> Draws:
        """Return the draws of only the factor that gives the interval its shape."""
        return draws.keeping(self.drawn_by)


@dataclass(frozen=True)
class VarianceEstimate(DrawShape):
    """A statistic's variance, with the shape of the draws that match it."""

    variance: float


def shape_if_plain(statistic: Statistic, draws: Draws) -> DrawShape | None:
    """Return the shape of the draws if it is known without measuring the variance, and else None.

    That is so for independent rows and a metric with a worst case, whose pseudo-rows stand in for Student's tails.
    """
    settings = draws.settings
    is_plain = draws.data.clusters.are_rows and settings.inflation == 1 and not settings.is_classic
    if is_plain and statistic.metric.summary.has_worst_case:
        return DrawShape(statistic.clusters(draws) - 1, 1.0, (), 1.0, 0.0)
    return None


def estimate_variance(statistic: Statistic, draws: Draws) -> VarianceEstimate:
    """Return the variance of a score or a difference, allowing for groups, time and refitting.

    It raises `NoInterval` where the rows cannot show one, as when they all lie in one cluster.
    """
    data = draws.data
    settings = draws.settings
    for clusters in data.factors:
        if clusters.count < 2 and not clusters.are_rows:
            raise NoInterval(f"all rows are in one of the {clusters.kind}")
    by_factor = statistic.by_factor(draws)
    if settings.is_classic:
        return _classic_variance(statistic, draws, by_factor)
    is_score = statistic.reference is None
    if is_score and data.factor(TIME_BLOCKS):
        statistic.metric.summary.check_time_order(statistic.scored)
    if data.clusters.are_rows:
        by_rows = related = level = by_factor[0]
    else:
        by_rows = statistic.level(draws.by_rows())
        related = related_level(statistic, draws, by_factor, by_rows)
        level = widest([by_rows, related])
    variance = _variance_with_refitting(statistic, level, by_rows) if settings.inflation > 1 else level.variance
    if is_score:
        # This part is no estimate from a few clusters, so Student's t must not widen it.
        variance += slow_change(by_factor, by_rows) / level.t_over_z**2
    # The draws of a few groups have no tails, and those of the rows lack the groups' skew.
    with_tails = {(index,): factor for index, factor in enumerate(by_factor) if factor.clusters >= MIN_CLUSTERS}
    choices = list(({(): by_rows} | with_tails).items())
    drawn_by, drawn = choices[first_greatest([choice.variance for _, choice in choices])]
    design_effect = _design_effect(statistic, related, by_rows)
    are_flat = settings.inflation > 1 and sqrt(drawn.variance) < _ONLY_ROUNDING * sqrt(variance)
    stretch = 1.0 if are_flat else _stretch_factor(statistic.metric, variance, level, drawn)
    added_error = sqrt(variance) * level.t_over_z if are_flat else 0.0
    return VarianceEstimate(level.clusters - 1, design_effect, drawn_by, stretch, added_error, variance)


def _classic_variance(statistic: Statistic, draws: Draws, by_factor: list[ClusterLevel]) -> VarianceEstimate:
    """Return the variance for a percentile bootstrap of the factor that varies most, stretched for any others."""
    inflation = draws.settings.inflation
    allowance = _refitting_factor(statistic, inflation)
    index = first_greatest([level.variance for level in by_factor])
    drawn = by_factor[index]
    variance = max(drawn.variance, crossed_level(statistic, draws, by_factor).variance)
    growth = variance / drawn.variance if drawn.variance > 0 else 1.0
    drawn_by = (index,) if draws.data.factors else ()
    return VarianceEstimate(inf, 1, drawn_by, sqrt(growth * allowance / inflation), 0.0, variance * allowance)


def _stretch_factor(metric: Metric, variance: float, level: ClusterLevel, drawn: ClusterLevel) -> float:
    """Return by how much to scale the draws of `drawn`, so that they have `variance` and the t tails of `level`.

    A metric with a worst case needs no t tails on independent rows, since its pseudo-rows stand in for them.
    """
    settings = drawn.draws.settings
    if not drawn.variance > 0:
        return 1.0
    if metric.summary.has_worst_case and level.draws.data.clusters.are_rows:
        return sqrt(variance / (drawn.variance * settings.inflation))
    return sqrt(variance / (drawn.variance * drawn_share(drawn.clusters, settings))) * level.t_over_z


def _design_effect(statistic: Statistic, related: ClusterLevel, by_rows: ClusterLevel) -> float:
    """Return the clustered variance over that of independent rows, rounded up and at least 1.

    It is WHOLE_CLUSTER where too few clusters, or no variation, leave it unknown.
    """
    data = statistic.scored.data
    metric = statistic.metric
    if data.clusters.are_rows:
        return 1.0
    fewest = data.total / data.typical_cluster_weight
    if not metric.summary.pools_strata(metric):
        fewest = clusters_by_stratum(data).min()
    if fewest < FEWEST_WITH_A_SPREAD or not sqrt(by_rows.variance) > ROUNDING * abs(metric.value(statistic.scored)):
        return WHOLE_CLUSTER
    return float(2 ** (ceil(_STEPS * log2(max(related.variance / by_rows.variance - ROUNDING, 1))) / _STEPS))


def _refitting_factor(statistic: Statistic, inflation: float) -> float:
    """Return the multiple of the variance of fixed predictions that allows for refitting in cross-validation."""
    if inflation == 1 or statistic.reference is None or statistic.metric.reads == "labels":
        return inflation
    return max(inflation, _LEARNERS_COMPARED)


def _variance_with_refitting(statistic: Statistic, level: ClusterLevel, by_rows: ClusterLevel) -> float:
    """Return the variance of a cross-validated statistic: that of fixed predictions, plus what refitting adds.

    With repeats, part of the addition is measured from how each row's predictions vary between them.
    """
    data = statistic.scored.data
    inflation = level.draws.settings.inflation
    fixed = level.variance
    repeats = data.repeats
    allowance = _refitting_factor(statistic, inflation)
    if repeats < 2:
        return allowance * fixed + _excess_fold_variance(statistic, _FOLDS_BY_CHANCE * fixed)
    by_prediction = statistic.level(by_rows.draws.with_factors("each prediction", tuple))
    # This is the variance due to a row's predictions differing from one repeat to the next.
    between_repeats = max(repeats * by_prediction.variance - by_rows.variance, 0) * repeats / (repeats - 1)
    refitting = (inflation - 1 - _MEASURED_BY_REPEATS) * fixed + between_repeats
    if allowance > inflation:
        # Learners that are unsteady also differ from one sample to the next.
        folds = len(data.fold_parts) / repeats or _USUAL_FOLDS
        refitting = max(refitting, min(folds * between_repeats, (allowance - 1) * fixed))
    one_pass = fixed + between_repeats * (repeats - 1) / repeats
    return fixed + refitting + _excess_fold_variance(statistic, _REPEATED_FOLDS_BY_CHANCE * one_pass)


def _excess_fold_variance(statistic: Statistic, by_chance: float) -> float:
    """Return the variance of the folds' scores beyond chance, such as comes from a fit that fails as a whole.

    `by_chance` is the variance that chance explains on all rows, and is scaled up to a fold's size. For a ranking the
    result is 0, since each fold has its own scale.
    """
    data = statistic.scored.data
    if statistic.metric.summary.is_ranking or not has_scorable_folds(statistic.scored):
        return 0.0
    scores = fold_scores(statistic.metric, statistic.scored)
    if statistic.reference is not None:
        scores = scores - fold_scores(statistic.metric, statistic.reference)
    scores = scores[~np.isnan(scores)]
    if len(scores) < 2:
        return 0.0
    sizes = np.array([len(rows) for rows, _ in data.fold_parts.values()])
    return max(float(scores.var(ddof=1) - by_chance * np.mean(len(data) / data.repeats / sizes)), 0.0)


def score_variance(metric: Metric, scored: Scored, draws: Draws) -> VarianceEstimate:
    """Return the variance estimate of one model's metric, cached on the draws."""
    return draws.once((scored, metric, VarianceEstimate), lambda: estimate_variance(Statistic(metric, scored), draws))


def score_shape(metric: Metric, scored: Scored, draws: Draws) -> DrawShape:
    """Return the shape of the draws of one model's metric, cached on the draws."""
    return draws.once(
        (scored, metric, DrawShape),
        lambda: shape_if_plain(Statistic(metric, scored), draws) or score_variance(metric, scored, draws),
    )


def variance_sources(statistic: Statistic, over_rows: VarianceEstimate, draws: Draws) -> VarianceSources:
    """Return the statistic's variance over rows, together with how the training runs of its sides differ."""
    shaping = over_rows.shaping_draws(draws)
    clusters = statistic.level(shaping).clusters if statistic.recipes else 0
    spreads = tuple(run_spread(statistic.metric, side, shaping, clusters) for side in statistic.recipes)
    return VarianceSources(over_rows.variance, over_rows.dof, spreads)


def score_sources(metric: Metric, scored: Scored, draws: Draws) -> VarianceSources:
    """Return the sources of the variance of one model's metric."""
    return variance_sources(Statistic(metric, scored), score_variance(metric, scored, draws), draws)


def bound_draws(metric: Metric, scored: Scored, draws: Draws, end: int, for_any_level: bool = False) -> Floats:
    """Return the bootstrap draws of one model's metric for the lower (-1) or upper (1) bound of its interval.

    They include that side's pseudo-rows, and are stretched to the estimated variance. A recipe's draws also hold the
    luck of its runs: just enough for the settings' level or, `for_any_level`, with the full tails of Student's t.
    """
    values = _draws_over_rows(metric, scored, draws, end)
    if not metric.runs_of(scored):
        return values
    sources = score_sources(metric, scored, draws)
    if for_any_level:
        (spread,) = sources.spreads
        return values + sqrt(spread.added) * run_noise(metric, scored, draws, spread.count - 1)
    return values + sources.widening(draws.settings.alpha) * run_noise(metric, scored, draws)


def _draws_over_rows(metric: Metric, scored: Scored, draws: Draws, end: int) -> Floats:
    """Return the draws for one bound, as if the fitted models were all that there could be."""
    shape = score_shape(metric, scored, draws)
    pseudo_rows = PseudoRowSide(end * metric.direction, shape.design_effect)
    shaping = shape.shaping_draws(draws)
    values = shape.with_added_noise(mean_draws(metric, scored, shaping, pseudo_rows, shape.stretch), draws)
    if draws.data.factor(TIME_BLOCKS) is None or draws.settings.is_classic:
        return values
    # In time order the stretch is large, and a calm period understates the noise as it does the errors.
    added = (shape.stretch - 1) * mean_noise(metric, scored, shaping)
    return values + metric.summary.bend(metric, scored, added)


def utility_draws(metric: Metric, scored: Scored, draws: Draws, side: int) -> Floats:
    """Return PESSIMISTIC or OPTIMISTIC bootstrap draws of the metric's utility, in which higher is better."""
    for_end = partial(bound_draws, metric, scored, draws, for_any_level=True)
    if metric.target is None:
        return metric.utility(for_end(side * metric.direction))
    low, high = map(for_end, ENDS)
    if side == OPTIMISTIC:
        return metric.utility(np.asarray(np.clip(metric.target, low, high), float))
    return np.asarray(np.minimum(metric.utility(low), metric.utility(high)))


def model_noise(metric: Metric, scored: Scored, draws: Draws) -> Floats:
    """Return a model's centred draws with no pseudo-rows. A recipe's also hold the luck of its runs."""
    noise = mean_noise(metric, scored, draws)
    if not metric.runs_of(scored):
        return noise
    (spread,) = score_sources(metric, scored, draws).spreads
    return noise + sqrt(spread.added) * run_noise(metric, scored, draws)
