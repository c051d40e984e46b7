"""The cluster-robust variance of a metric or a difference, given the factors (groups, time) that relate the rows.

docs/methods.md gives the rules in full, and how well they hold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from itertools import combinations
from math import sqrt

import numpy as np
from scipy.special import ndtri, stdtrit

from truescore.data.arrays import Floats
from truescore.data.clusters import TIME_BLOCKS, Clusters
from truescore.data.predictions import Predictions
from truescore.engine.draws import Draws
from truescore.engine.scored import Scored
from truescore.formulas.metric import Metric
from truescore.inference.runs import mean_noise
from truescore.summaries.summary import ROUNDING, variance_of_noise

# A difference is tested on long blocks of time. Each holds this many independent rows, if that leaves enough blocks.
_ROWS_A_LONG_BLOCK = 25
_FEWEST_LONG_BLOCKS = 4
_MOST_LONG_BLOCKS = 20
# For forecasts, a long block spans this many horizons.
_HORIZONS_A_LONG_BLOCK = 2
# The blocks' edges are taken to part at most this share of the errors that go together.
_MOST_PARTED = 0.5
# A panel's blocks span so few times that neighbours still go together. At an autocorrelation of 0.5, the errors that
# do lie this many times apart on average.
_MEAN_LAG = 4 / 3
# A few blocks often show up to this many times the rows' variance where time has no effect.
_BY_CHANCE = 2
# A score also moves with changes too slow to show in the test period. They are allowed this many standard errors of a
# series of independent times, which is what real series needed.
_SLOW_CHANGE = 1.5


@dataclass(frozen=True)
class ClusterLevel:
    """A statistic's variance at one level of clustering, which takes the clusters of `draws` to be independent.

    `clusters` is their effective number, which is one more than the degrees of freedom.
    """

    draws: Draws
    clusters: float
    variance: float

    @property
    def t_over_z(self) -> float:
        """The ratio of Student's t quantile to the normal one, by which few clusters widen an interval."""
        return _t_over_z(self.clusters - 1, self.draws.settings.alpha)

    @property
    def reach(self) -> float:
        """The standard error times `t_over_z`, which is proportional to the width of the t-interval."""
        return sqrt(self.variance) * self.t_over_z


@cache
def _t_over_z(dof: float, alpha: float) -> float:
    """Return Student's t quantile over the normal one, for a two-sided interval at `alpha`."""
    return float(stdtrit(dof, alpha / 2) / ndtri(alpha / 2))


def widest(levels: Sequence[ClusterLevel]) -> ClusterLevel:
    """Return the level of clustering that gives the widest t-interval."""
    return levels[first_greatest([level.reach for level in levels])]


def first_greatest(sizes: Sequence[float]) -> int:
    """Return the index of the first size that is the greatest, apart from rounding.

    Groups of one row each have the variance of the rows, and the order of a sum must not choose between the two.
    """
    least = max(sizes) * (1 - ROUNDING)
    return next((index for index, size in enumerate(sizes) if size >= least), 0)


@dataclass(frozen=True)
class Statistic:
    """What a variance is wanted of: a model's metric or, given a `reference`, its difference from that model's."""

    metric: Metric
    scored: Scored
    reference: Scored | None = None

    @property
    def recipes(self) -> list[Scored]:
        """The sides that have several training runs."""
        return [side for side in (self.scored, self.reference) if side and self.metric.runs_of(side)]

    def clusters(self, draws: Draws) -> float:
        """Return the effective number of clusters under draws that have at most one factor."""
        pools = self.metric.summary.pools_strata(self.metric)
        clusters = draws.once((_effective_clusters, pools), lambda: _effective_clusters(draws.data, pools))
        informative = self.metric.summary.informative_clusters(self.scored, self.reference, draws.data)
        return min(clusters, max(informative, 2))

    def level(self, draws: Draws) -> ClusterLevel:
        """Return the statistic's variance and effective clusters under draws that have at most one factor."""
        clusters = self.clusters(draws)
        if not self.recipes:
            variance = self.metric.summary.variance(self.metric, self.scored, self.reference, draws, clusters)
            return ClusterLevel(draws, clusters, variance)
        noise = mean_noise(self.metric, self.scored, draws)
        if self.reference is not None:
            noise = noise - mean_noise(self.metric, self.reference, draws)
        return ClusterLevel(draws, clusters, variance_of_noise(noise, clusters, draws.settings))

    def by_factor(self, draws: Draws) -> list[ClusterLevel]:
        """Return the variance clustered by each factor alone or, with no factors, that of independent rows."""
        if not draws.data.factors:
            return [self.level(draws)]
        return draws.data.each(lambda index: self.level(draws.keeping((index,))), range(len(draws.data.factors)))


def clusters_by_stratum(data: Predictions) -> Floats:
    """Return Kish's effective number of clusters in each stratum (such as a class) that has any weight."""
    present = data.stratum_totals > 0
    return np.asarray(data.stratum_totals[present] / data.strata.typical_weight[present])


def _effective_clusters(data: Predictions, pools_strata: bool) -> float:
    """Return how many equally weighted clusters the data are worth, which is at least 2.

    Unequal clusters carry less evidence than their number. Unless the metric pools the strata, theirs combine by
    Satterthwaite's rule.
    """
    clusters = max(data.total / data.typical_cluster_weight, 2)
    if pools_strata:
        return clusters
    by_stratum = np.maximum(clusters_by_stratum(data), 2)
    return min(float(1 + np.sum(1 / by_stratum) ** 2 / np.sum(1 / by_stratum**2 / (by_stratum - 1))), clusters)


def related_level(
    statistic: Statistic, draws: Draws, by_factor: Sequence[ClusterLevel], by_rows: ClusterLevel
) -> ClusterLevel:
    """Return the variance that allows for all factors together, with time taken in long blocks.

    Its interval is never narrower than that of any one factor.
    """
    nearly_independent = [
        _level_of_long_blocks(statistic, level, by_rows) if level.draws.data.clusters.kind == TIME_BLOCKS else level
        for level in by_factor
    ]
    # A difference goes by the long blocks alone. For a score they may only widen the interval.
    alone = [*by_factor, *nearly_independent] if statistic.reference is None else nearly_independent
    return widest([*alone, crossed_level(statistic, draws, nearly_independent)])


def crossed_level(statistic: Statistic, draws: Draws, levels: Sequence[ClusterLevel]) -> ClusterLevel:
    """Return the multiway cluster-robust variance, from each factor's own in `levels`.

    It adds the factors' variances and takes off that of their intersection, which both have counted (Cameron, Gelbach
    and Miller).
    """
    if len(levels) == 1:
        return levels[0]
    terms = [(1, level) for level in levels]
    for size in range(2, len(levels) + 1):
        for factors in combinations([level.draws.data.clusters for level in levels], size):
            cells = draws.with_factors(factors, partial(_intersection, factors))
            terms.append((1 if size % 2 else -1, statistic.level(cells)))
    variance = sum(sign * level.variance for sign, level in terms)
    if not variance > 0:
        return widest(levels)
    # Satterthwaite's rule can give almost no degrees of freedom where the terms nearly cancel.
    dof = 1 / sum((level.variance / variance) ** 2 / (level.clusters - 1) for _, level in terms)
    return ClusterLevel(draws, max(dof + 1, min(level.clusters for level in levels)), variance)


def _intersection(factors: Sequence[Clusters]) -> tuple[Clusters]:
    """Return, as the only factor, the cells of rows that share a cluster in every one of `factors`."""
    return (reduce(lambda first, second: first.crossed(second), factors),)


def _level_of_long_blocks(statistic: Statistic, short: ClusterLevel, by_rows: ClusterLevel) -> ClusterLevel:
    """Return the variance clustered by blocks of time that are long enough to be nearly independent.

    `short` is the variance on the usual √rows blocks, and `by_rows` that of independent rows.
    """
    data = short.draws.data
    blocks = data.clusters
    wanted = _FEWEST_LONG_BLOCKS if statistic.reference is None else _long_block_count(short, by_rows)
    count = min(wanted, blocks.size)
    long = statistic.level(short.draws.with_factors(count, lambda: (blocks.merged(count),)))
    # Two errors of one forecast lie a third of its horizon apart on average.
    variance = _with_covariance_across_edges(long.variance, blocks.overlap / 3 * count / blocks.size)
    if statistic.reference is not None and data.is_panel:
        due_to_time = _variance_due_to_time(long, by_rows)
        lingering = _with_covariance_across_edges(due_to_time, _MEAN_LAG * count / data.distinct_times)
        variance = max(variance, long.variance - due_to_time + lingering)
    return replace(long, variance=variance)


def _variance_due_to_time(blocks: ClusterLevel, by_rows: ClusterLevel) -> float:
    """Return how far the variance on blocks of time exceeds what independent rows could show by chance."""
    return max(blocks.variance - _BY_CHANCE * by_rows.variance, 0)


def _with_covariance_across_edges(variance: float, lag_in_blocks: float) -> float:
    """Inflate a variance on blocks of time by the covariance that is lost across the blocks' edges.

    `lag_in_blocks` is the mean distance between correlated errors, as a share of a block's length.
    """
    return variance / (1 - min(lag_in_blocks, _MOST_PARTED))


def _long_block_count(short: ClusterLevel, by_rows: ClusterLevel) -> int:
    """Return on how many long blocks of time to test a difference: the more dependent the rows, the fewer."""
    data = short.draws.data
    design_effect = max(short.variance / by_rows.variance, 1) if by_rows.variance > 0 else 1
    # However many rows a time has, neighbouring times go together.
    count = min(data.rows / (_ROWS_A_LONG_BLOCK * design_effect), sqrt(data.distinct_times))
    if data.clusters.overlap:
        count = min(count, data.clusters.size / (_HORIZONS_A_LONG_BLOCK * data.clusters.overlap))
    return int(np.clip(count, _FEWEST_LONG_BLOCKS, _MOST_LONG_BLOCKS))


def slow_change(by_factor: Sequence[ClusterLevel], by_rows: ClusterLevel) -> float:
    """Return the variance to add for drift too slow to show in the test period, or 0 with no time factor."""
    for short in by_factor:
        data = short.draws.data
        if data.clusters.kind == TIME_BLOCKS:
            rows_a_time = data.rows / data.distinct_times
            # Only what the rows of one time have in common can drift, which in a single series is everything.
            least = by_rows.variance / rows_a_time
            most = by_rows.variance * rows_a_time
            return _SLOW_CHANGE**2 * float(np.clip(_variance_due_to_time(short, by_rows), least, most))
    return 0.0
