"""The mean of a loss that each row incurs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from math import frexp
from typing import TypeAlias, cast

import numpy as np

from truescore.data.accumulators import Call, Greatest, merged
from truescore.data.arrays import Floats
from truescore.data.clusters import TIME_BLOCKS, Clusters
from truescore.data.memo import Memo
from truescore.data.predictions import Predictions
from truescore.engine.draws import BLOCKS, Draws, all_rows
from truescore.engine.losses import SQUARED, Influences, Losses
from truescore.engine.scored import Scored
from truescore.engine.table import Cells, Tabulation, look_up
from truescore.summaries.summary import (
    HALF_ROW,
    OPTIMISTIC,
    PESSIMISTIC,
    PLAIN,
    ROUNDING,
    Formula,
    NoInterval,
    Pair,
    PseudoRowSide,
    Spread,
    Summary,
    require_rows,
)

# With no worst case, the pseudo-row is the sample's own worst row again, at a Gamma(1) weight times up to this. Squared
# normal errors get 1, and heavier tails more.
_HEAVIEST = 2
# A refitted model has large errors of its own, so there heavy tails count this many times.
_IF_REFITTED = 2
# Where whole clusters might err together, the pseudo-row is the extreme cluster, at this many times a Gamma(1) weight.
_EXTREME_CLUSTER = 2
# The variance of squared normal errors, over their mean's square.
_NORMAL_TAILS = 2
# A formula's slope is measured this share of the mean to either side.
_STEP = 1e-4
# In a panel, the truth's level counts as steady if the times hold at most this share of its variance.
_STEADY_LEVEL = 0.1
# The reciprocal of a smaller power of two may overflow.
_LEAST_EXPONENT = -1000

RowLosses: TypeAlias = Callable[[Scored], Floats | Losses]
# The numerator of a mean, and its denominator where that is not the rows' weight.
Parts: TypeAlias = "tuple[Summed, Summed | None]"
# A mean, and the scale of the influence values on it.
Level: TypeAlias = tuple[float, float]


@dataclass(frozen=True)
class Summed:
    """A tabulation that sums one value of each row in a single cell."""

    of: RowLosses

    def _owner(self, scored: Scored) -> Memo:
        """Return the store that keeps what is computed from the values."""
        return scored

    def terms(self, scored: Scored) -> Losses:
        """Return each row's value in a form that may not have been computed yet."""

        def compute() -> Losses:
            with np.errstate(all="ignore"):
                values = self.of(scored)
            return values if isinstance(values, Losses) else Losses(values)

        return self._owner(scored).once(self, compute)

    def values(self, scored: Scored) -> Floats:
        """Return each row's value, computed once for a model. A constant classifier's are looked up by class."""
        if scored.by_class:
            return look_up(self.values(scored.by_class), scored.data.truth)
        return self.terms(scored).values()

    def __call__(self, scored: Scored) -> Cells:
        return Cells(None, 1, self.values(scored))

    def sums(self, scored: Scored) -> Floats:
        """Return the weighted sums of the values, of their squares and of ones, over all rows."""
        return self._owner(scored).once((self, _sums), lambda: (scored.by_class or scored).summed(Call(_sums, self)))

    def total(self, scored: Scored) -> float:
        """Return the weighted sum of the values over all rows."""
        return float(self.sums(scored)[0])

    def drawn(self, scored: Scored, draws: Draws) -> Floats:
        """Return the sum of the values under each draw's weights, computed once."""
        # The draws of all rows but a slice keep the same totals under this key, as cells × draws.
        return draws.once((self._owner(scored), self), lambda: draws.totals(scored, self)).ravel()


class _OfTheTruth(Summed):
    """A sum of values that depend on the truth alone, so that all models share them."""

    def _owner(self, scored: Scored) -> Memo:
        return scored.data.memo


@dataclass(frozen=True)
class PseudoRow:
    """An imagined row or cluster, with what it adds to the total loss and the total size of a mean."""

    loss: float
    size: float
    # The shape of the Gamma weight that it gets.
    shape: float = 1.0

    def times(self, factor: float) -> "PseudoRow":
        """Return the pseudo-row with its loss and size multiplied by `factor`."""
        return PseudoRow(self.loss * factor, self.size * factor, self.shape)


@dataclass(frozen=True)
class Mean(Summary[Floats]):
    """The summary of a weighted mean loss, Σ loss / Σ size. A row's size is 1, unless a subclass gives it another."""

    loss: RowLosses
    reads: str
    # The greatest loss of a row, where there is one.
    worst: Callable[[Predictions], float] | None = None
    suits_threads = True

    @property
    def subtracts(self) -> bool:
        return True

    @property
    def has_worst_case(self) -> bool:
        return self.worst is not None

    @property
    def basis(self) -> object:
        return self.loss

    def losses(self, scored: Scored) -> Floats:
        """Return each row's loss, without its weight."""
        return Summed(self.loss).values(scored)

    def _sizes(self, scored: Scored) -> Summed | None:
        """Return the rows' terms in the mean's denominator, or None where each is 1."""
        return None

    def tabulations(self, scored: Scored) -> list[Tabulation]:
        return [Summed(self.loss), self._sizes(scored) or all_rows]

    def _total_size(self, scored: Scored) -> float:
        """Return the mean's denominator, which is the weighted sum of the rows' sizes."""
        sizes = self._sizes(scored)
        return float(Summed(self.loss).sums(scored)[2]) if sizes is None else sizes.total(scored)

    def _exact(self, scored: Scored) -> Floats:
        size = self._total_size(scored)
        return np.array([Summed(self.loss).total(scored) / size if size else np.nan])

    def plan(self, scored: Scored, draws: Sequence[Draws]) -> Iterator[Callable[[], object]]:
        yield from super().plan(scored, draws)
        yield partial(Summed(self.loss).total, scored)
        if self.worst is None:
            yield partial(self.mean_square, scored)
            yield partial(self._extremes, scored, scored.data.by_rows)
        for clusters in scored.data.factors:
            yield partial(self.by_cluster, scored, clusters)

    def possible_values(self, formula: Formula, data: Predictions) -> tuple[float, float]:
        if self.worst is None:
            return formula.bounds
        ends = formula.compute(np.array([0.0, self.worst(data)]))
        return float(ends.min()), float(ends.max())

    def _draws(self, formula: Formula, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> Floats:
        if not self.has_worst_case:
            require_rows(scored.data, draws.settings)
        loss, size = draws.once((scored, self), lambda: self._drawn_totals(scored, draws))
        if pseudo_rows.side != PLAIN:
            extra_loss, extra_size = self._pseudo_row(scored, draws, pseudo_rows)
            loss, size = loss + extra_loss, size + extra_size
        with np.errstate(all="ignore"):
            return formula.compute(loss / size)

    def _drawn_totals(self, scored: Scored, draws: Draws) -> tuple[Floats, Floats]:
        """Return the total loss and the total size in each draw, with no pseudo-rows."""
        sizes = self._sizes(scored)
        size = draws.total_weight(scored) if sizes is None else sizes.drawn(scored, draws)
        return Summed(self.loss).drawn(scored, draws), size

    def _pseudo_row(self, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> tuple[Floats, Floats]:
        """Return what the pseudo-row adds to the total loss and to the total size in each draw."""
        if self.worst is not None:
            weight = pseudo_rows.by_stratum(scored.data, draws, HALF_ROW, pooled=True).sum(axis=0)
            return weight * (self.worst(scored.data) if pseudo_rows.side == PESSIMISTIC else 0), weight
        row = (
            self._cautious_row(scored, pseudo_rows.side)
            if pseudo_rows.is_cautious
            else self._unseen_row(scored, draws, pseudo_rows)
        )
        weight = pseudo_rows.gammas(draws, row.shape)[0]
        return weight * row.loss, weight * row.size

    def _unseen_row(self, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> PseudoRow:
        """Return the pseudo-row of an unbounded loss: the worst row again, scaled up for heavy tails.

        The optimistic side gets an empty one.
        """
        if pseudo_rows.side == OPTIMISTIC:
            return PseudoRow(0, 0)
        scale = _IF_REFITTED if draws.settings.inflation > 1 else 1
        heaviness = np.clip(1 + scale * (self._tail_heaviness(scored) - 1), 1, scale * _HEAVIEST)
        return self._worst_row(scored, pseudo_rows).times(float(heaviness))

    def _cautious_row(self, scored: Scored, side: int) -> PseudoRow:
        """Return the worst or the best cluster, enlarged, as the pseudo-row where whole clusters might err together."""
        return self._extremes(scored, scored.data)[side].times(_EXTREME_CLUSTER)

    def mean_square(self, scored: Scored) -> float:
        """Return the weighted mean of the squared losses."""
        return float(Summed(self.loss).sums(scored)[1]) / scored.data.total

    def _tail_heaviness(self, scored: Scored) -> float:
        """Return the loss's variance over its squared mean, scaled so that squared normal errors give 1."""
        mean = np.float64(Summed(self.loss).total(scored) / scored.data.total)
        return float((self.mean_square(scored) / mean**2 - 1) / _NORMAL_TAILS) if mean**2 else 1.0

    def _worst_row(self, scored: Scored, pseudo_rows: PseudoRowSide) -> PseudoRow:
        """Return the worst row times the design effect, as a pseudo-row.

        It is capped at the worst cluster, but is never milder than the worst row itself.
        """
        row = self._extremes(scored, scored.data.by_rows)[PESSIMISTIC]
        cluster = self._extremes(scored, scored.data)[PESSIMISTIC]
        influence = partial(self._influence, scored)
        return max(row, min(row.times(pseudo_rows.rows), cluster, key=influence), key=influence)

    def _influence(self, scored: Scored, row: PseudoRow) -> float:
        """Return a pseudo-row's influence value on the mean, before scaling: its loss − the mean × its size."""
        return float(row.loss - self.exact(scored)[0] * row.size)

    def _extremes(self, scored: Scored, data: Predictions) -> dict[int, PseudoRow]:
        """Return the clusters with the greatest and the least influence on the mean, as pseudo-rows by side.

        They are sought among the clusters of every factor of `data`.
        """

        def of_factor(clusters: Clusters) -> tuple[Greatest, Greatest]:
            if clusters.codes is not None:
                return _extreme_clusters(self._parts(scored), self._level(scored), scored, clusters)
            # A sample's mean finds as extreme a row, and is known a pass sooner.
            return scored.summed(Call(_extreme_rows, self._parts(scored), np.array(self._level(scored.sample()))))

        def of_all_factors() -> dict[int, PseudoRow]:
            worst, best = reduce(merged, map(of_factor, data.partitions))
            return {PESSIMISTIC: worst.carried, OPTIMISTIC: best.carried}

        return scored.once((self, "extremes", data.partitions), of_all_factors)

    def by_cluster(self, scored: Scored, clusters: Clusters) -> list[Floats]:
        """Return each cluster's total loss and total size."""
        return scored.data.each(lambda values: _by_cluster(values, scored, clusters), self._parts(scored))

    def _parts(self, scored: Scored) -> Parts:
        return Summed(self.loss), self._sizes(scored)

    def _level(self, scored: Scored) -> Level:
        """Return the mean, and a power of two that scales the total loss to about 1, so that squares fit a float."""
        exponent = frexp(Summed(self.loss).total(scored))[1]
        return float(self.exact(scored)[0]), 2.0 ** -max(exponent, _LEAST_EXPONENT)

    def spread(self, pair: Pair, pseudo_rows: PseudoRowSide) -> Spread:
        require_rows(pair.scored.data, pair.settings, "a test")
        return Spread("paired t-test", *self._unseen_differences(pair, pseudo_rows))

    def _unseen_differences(self, pair: Pair, pseudo_rows: PseudoRowSide) -> tuple[float, float]:
        """Return how far one more row could move the difference between two models down, and up."""
        data = pair.scored.data
        row = 0.0 if self.worst is None else self.worst(data) * pseudo_rows.weight(data) / self._total_size(pair.scored)
        return row, row

    def variance(
        self, formula: Formula, scored: Scored, reference: Scored | None, draws: Draws, clusters: float
    ) -> float:
        """Return the variance of the metric, or of a difference, from the clusters' influence values, with no draws."""
        factor = draws.data.clusters
        if factor.codes is None and scored.data.is_chunked:
            influences = self._influences_by_block(formula, scored, draws)
            if reference is not None:
                influences = influences - self._influences_by_block(formula, reference, draws)
            return float(np.sum(influences**2 / draws.copies))
        own = self._influences(formula, scored, factor)
        if reference is None:
            # The search for the extreme clusters has this sum, on a scale of its own.
            _, scale = level = self._level(scored)
            squares = _scan(self._parts(scored), level, scored, factor)[0] * np.square(own.scale / scale)
        else:
            less = self._influences(formula, reference, factor)
            squares = own.scan(_weights_to_apply(scored, factor), factor.copies, less)[0]
        return float(squares) * clusters / (clusters - 1)

    def _influences_by_block(self, formula: Formula, scored: Scored, draws: Draws) -> Floats:
        """Return each block's influence value on the metric, for a chunked table of independent rows.

        Blocks are random sets of rows, so their influence values vary as the rows' do, and take no further pass.
        """
        loss, size = (draws.blocks.table_of(scored, cells).moving[:, 0] for cells in self.tabulations(scored))
        mean = float(self.exact(scored)[0])
        influences = loss - mean * size
        shared = slice(BLOCKS)
        if len(influences) > BLOCKS:
            # As in the draws, what the shared blocks have in common does not move.
            influences[shared] -= influences[shared].mean()
        return influences * self._slope(formula, mean) / self._total_size(scored)

    def _slope(self, formula: Formula, mean: float) -> float:
        """Return the derivative of the metric with respect to the mean loss, by a central difference."""
        step = mean * _STEP
        return float(np.diff(formula.compute(np.array([mean - step, mean + step])))[0] / (2 * step)) if step else 0.0

    def _influences(self, formula: Formula, scored: Scored, clusters: Clusters) -> Influences:
        """Return how far each cluster moves the metric, to first order."""

        def compute() -> Influences:
            mean = float(self.exact(scored)[0])
            scale = self._slope(formula, mean) / self._total_size(scored)
            loss, size = _cluster_terms(self._parts(scored), scored, clusters)
            return Influences(loss, size, mean, scale)

        # A constant's values for each row take less time to look up again than to find memory for.
        is_kept = not scored.data.is_chunked and not (scored.by_class and clusters.codes is None)
        return scored.once((formula, Influences, clusters), compute, keep=is_kept)


def _weighted(values: Summed | None, scored: Scored) -> Floats | None:
    """Return each row's value times its weight or, with no values, the weights, which may be None."""
    return scored.data.weights if values is None else scored.data.weighted(values.values(scored))


def _by_cluster(values: Summed | None, scored: Scored, clusters: Clusters) -> Floats:
    """Return each cluster's weighted sum of the values or, with no values, its weight. Groups are summed only once."""
    owner = scored.data.memo if values is None else scored
    return owner.once(
        (_by_cluster, values, clusters),
        lambda: scored.by_cluster(clusters, Call(_weighted, values)),
        keep=clusters.codes is not None and not scored.data.is_chunked,
    )


def _sums(values: Summed, scored: Scored) -> Floats:
    """Return the weighted sums of the values, of their squares and of ones, over one chunk's rows."""
    return values.terms(scored).sums(scored.data.weights, scored.keeps_losses)


def _cluster_terms(parts: Parts, scored: Scored, clusters: Clusters) -> tuple[Floats, Floats | None]:
    """Return each cluster's loss and size. Where each row is its own cluster, they still lack the rows' weights."""
    if clusters.codes is None:
        losses, sizes = parts
        return losses.values(scored), None if sizes is None else sizes.values(scored)
    loss, size = scored.data.each(lambda part: _by_cluster(part, scored, clusters), parts)
    return loss, size


def _weights_to_apply(scored: Scored, clusters: Clusters) -> Floats | None:
    """Return the weights that `_cluster_terms` lack."""
    return scored.data.weights if clusters.codes is None else None


def _scan(parts: Parts, level: Level, scored: Scored, clusters: Clusters) -> tuple[float, int, int]:
    """Return the clusters' sum of squared influence values, and the clusters with the greatest and the least."""

    def scan() -> tuple[float, int, int]:
        loss, size = _cluster_terms(parts, scored, clusters)
        return Influences(loss, size, *level).scan(_weights_to_apply(scored, clusters), clusters.copies)

    return scored.once((_scan, parts, level, clusters), scan)


def _extreme_clusters(parts: Parts, level: Level, scored: Scored, clusters: Clusters) -> tuple[Greatest, Greatest]:
    """Return the clusters with the greatest and the least loss − mean × size, as pseudo-rows.

    Each is wrapped in `Greatest`, so that merging the results of chunks keeps the most extreme.
    """
    mean, _ = level
    ends = np.array(_scan(parts, level, scored, clusters)[1:])
    weights = _weights_to_apply(scored, clusters)
    loss, size = (
        (np.ones(2) if terms is None else terms[ends])
        * (1 if weights is None else weights[ends])
        / (1 if clusters.copies is None else clusters.copies[ends])
        for terms in _cluster_terms(parts, scored, clusters)
    )
    high, low = map(PseudoRow, loss, size)
    return Greatest(high.loss - mean * high.size, high), Greatest(mean * low.size - low.loss, low)


def _extreme_rows(parts: Parts, level: Floats, scored: Scored) -> tuple[Greatest, Greatest]:
    """Return the rows of one chunk with the greatest and the least influence on the mean, as mergeable pseudo-rows."""
    mean, scale = level.tolist()
    return _extreme_clusters(parts, (mean, scale), scored, scored.data.by_rows.clusters)


@dataclass(frozen=True, kw_only=True)
class Ratio(Mean):
    """The summary of a ratio of two weighted sums, Σ loss / Σ size, where each row has a size of its own."""

    size: RowLosses

    @property
    def subtracts(self) -> bool:
        """A subset's totals cannot be found by subtraction, since a row's size may depend on the other rows."""
        return False

    def _sizes(self, scored: Scored) -> Summed:
        return Summed(self.size)


@dataclass(frozen=True)
class SignedMean(Mean):
    """The summary of a mean of errors with their signs, which an unseen row could move either way."""

    def _unseen_row(self, scored: Scored, draws: Draws, pseudo_rows: PseudoRowSide) -> PseudoRow:
        """Return the most extreme row on the side of the bound, as a pseudo-row."""
        return self._extremes(scored, scored.data.by_rows)[pseudo_rows.side]

    def _slope(self, formula: Formula, mean: float) -> float:
        """Return 1, since the metric is the mean itself. A step in proportion to the mean would vanish at 0."""
        return 1.0


def _deviation(origin: float, scored: Scored) -> Losses:
    """Return each row's true value minus `origin`."""
    return Losses(scored.data.truth, origin)


@dataclass(frozen=True)
class _SquaredDeviation:
    """A function that gives each true value's squared deviation from origin + offset.

    The origin is a true value, so that a constant deviates by exactly 0, however large it is.
    """

    origin: float
    offset: float

    def __call__(self, scored: Scored) -> Losses:
        return Losses(scored.data.truth, self.origin, SQUARED, self.offset)


def _around_the_mean(data: Predictions) -> _SquaredDeviation:
    """Return the function that gives each true value's squared deviation from the weighted mean of all rows."""

    def locate_mean() -> _SquaredDeviation:
        origin = float(data.sample().truth[0])
        return _SquaredDeviation(origin, Summed(Call(_deviation, origin)).total(Scored.bare(data)) / data.total)

    return data.memo.once(_SquaredDeviation, locate_mean)


def _share_between_times(data: Predictions) -> float:
    """Return the share of the truth's variance that lies between the blocks of time, less what chance puts there."""
    blocks = cast(Clusters, data.factor(TIME_BLOCKS))
    centre = _around_the_mean(data)
    bare = Scored.bare(data)
    summed = (Summed(Call(_deviation, centre.origin)), Summed(centre), None)
    deviations, squares, weights = data.each(lambda values: bare.by_cluster(blocks, Call(_weighted, values)), summed)
    has_rows = weights > 0
    between = np.sum(weights[has_rows] * (deviations[has_rows] / weights[has_rows] - centre.offset) ** 2)
    return float(between / squares.sum() - (blocks.size - 1) / data.rows)


@dataclass(frozen=True)
class ShareOfVariance(Mean):
    """The summary behind R²: the total loss over the truth's sum of squared deviations from its mean."""

    @property
    def subtracts(self) -> bool:
        """A subset's totals cannot be found by subtraction, since other rows have another mean."""
        return False

    def is_fixed_at(self, value: float) -> bool:
        """Return whether the value is 0, which is what predicting the rows' own mean scores on any rows."""
        return abs(value) < ROUNDING

    def check_time_order(self, scored: Scored) -> None:
        """Raise NoInterval, unless the rows are a panel in which nearly all of the truth's variance is within times.

        Otherwise a period's truth varies less than the series' does, which biases its R².
        """
        data = scored.data
        if (
            not data.is_panel
            or data.memo.once(_share_between_times, lambda: _share_between_times(data)) > _STEADY_LEVEL
        ):
            raise NoInterval(
                "this metric has no interval for rows in time order, since it depends on how far the truth happens to "
                "move in the test period. Judge by RMSE or MAE"
            )

    def _sizes(self, scored: Scored) -> Summed:
        return _OfTheTruth(_around_the_mean(scored.data))


def at_most_one(_: Predictions) -> float:
    """Return 1, the worst loss of a row where the loss is a share."""
    return 1


def complement(share: Floats) -> Floats:
    return 1 - share
