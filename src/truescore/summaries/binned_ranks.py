"""A ranking of rows that are read in chunks, with a proven limit on how far its metrics can be off."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from truescore.data.arrays import Floats, Mask, Rows
from truescore.engine import chunk_kernels
from truescore.engine.histogram import MOST_BINS, BinRanges, Histogram, Inputs, knots_of, refined
from truescore.engine.scored import Scored
from truescore.engine.sorting import SortedScores, spread_ranks

# The most by which ROC AUC and average precision may be off.
TOLERANCE = 1e-6
# Bins are laid out for less, since a sample places them, and missing the tolerance costs another pass.
_AIM = 0.75 * TOLERANCE
# Where thresholds are chosen among the bins, none holds much more than this share of a class.
_SHARE_A_THRESHOLD = 1e-5
# One pass cuts up to this many loose bins.
_MOST_CUT = 1 << 17
# Each is cut into at least `_LEAST_PARTS`, and all together into at least `_LEAST_BINS`.
_LEAST_PARTS = 4
_LEAST_BINS = 1 << 18
_POINTS_FOR_A_CURVE = 2000


@dataclass(frozen=True, eq=False)
class BinnedScores(SortedScores):
    """Sorted scores that stand for a histogram's bins, with the rank sums and error bound found from those bins.

    Each bin stands at its least score, so the counts at those scores are exact.
    """

    top: float
    totals: tuple[float, float, float, float]
    most_error: float

    @property
    def error(self) -> float:
        return self.most_error

    @property
    def highest(self) -> float:
        return self.top

    def sums(self) -> tuple[float, float, float, float]:
        return self.totals

    def next_lower(self, threshold: float) -> float:
        return np.nan


def binned_scores(scored: Scored, inputs: Inputs, has_thresholds: bool) -> BinnedScores:
    """Rank a chunked table's scores in bins, fine enough to put ROC AUC and average precision within `TOLERANCE`.

    With `has_thresholds` all bins are kept as candidate thresholds. Otherwise only enough for a curve are.
    """
    histogram = refined(scored, inputs, partial(_first_grid, scored, inputs, has_thresholds), _loose_bins)
    negatives, positives = histogram.negatives, histogram.positives
    totals, bounds = _sums_and_bounds(histogram)
    error = float(bounds.sum(axis=1).max())
    scored.data.note_rank_error(error)
    starts = np.arange(len(positives))
    if not has_thresholds:
        even = np.linspace(0, len(starts) - 1, _POINTS_FOR_A_CURVE).astype(int)
        starts = np.union1d(even, spread_ranks(len(starts), _POINTS_FOR_A_CURVE))
    negative_scores, negative_tail = _scores_and_tail(histogram.lows, negatives, starts)
    positive_scores, positive_tail = _scores_and_tail(histogram.lows, positives, starts)
    top = float(histogram.highs[-1])
    return BinnedScores(negative_scores, positive_scores, negative_tail, positive_tail, top, totals, error)


def _scores_and_tail(scores: Floats, weights: Floats, starts: Rows) -> tuple[Floats, Floats]:
    """Return one class's scores and the weight at or after each, with the bins merged into runs from each start."""
    weights = np.add.reduceat(weights, starts)
    return scores[starts][weights > 0], np.append(np.cumsum(weights[weights > 0][::-1])[::-1], 0.0)


def _sums_and_bounds(histogram: Histogram) -> tuple[tuple[float, float, float, float], Floats]:
    """Return the rank sums, and the most that the unknown order within each bin can move the metrics, as 2 × bins.

    The first row is for ROC AUC, and the second for average precision. The sums lie in the middle of what is possible,
    and the bounds are measured from there.
    """

    def sweep() -> tuple[tuple[float, float, float, float], Floats]:
        bounds = np.empty((2, len(histogram.bins)))
        totals = chunk_kernels.sweep_histogram(histogram.bins, bounds)
        positives, negatives, _, _ = totals
        bounds /= [[positives * negatives or 1], [positives or 1]]
        return totals, bounds

    return histogram.once(_sums_and_bounds, sweep)


def _allocate_bins(errors: Floats, aim: float, least: float) -> Floats:
    """Return how many parts to cut each range into, so that the fewest bins bring the total error down to `aim`.

    A range that is cut into k parts has a k-th of its error. The total is kept between `least` and `MOST_BINS`.
    """
    roots = np.sqrt(errors)
    total = np.clip(roots.sum() ** 2 / aim, least, MOST_BINS)
    return np.asarray(roots * total / (roots.sum() or 1))


def _first_grid(scored: Scored, inputs: Inputs, has_thresholds: bool) -> BinRanges:
    """Lay out the first pass's bins from a sample, most densely where the order of the scores matters most."""
    is_positive, scores, weights = inputs(scored.sample())
    assert is_positive is not None and weights is not None
    seen = inputs(scored.holding(()))[1]
    fixed = [seen.min(initial=np.inf), seen.max(initial=-np.inf), scored.output.threshold or 0.0]
    knots = np.unique(np.concatenate([knots_of(scores[is_positive]), knots_of(scores[~is_positive]), fixed]))
    knots = knots[np.isfinite(knots)]
    places = np.searchsorted(knots, scores, "right")

    def class_weights(rows: Mask) -> Floats:
        # Each range gets half a row more, for those that the sample missed.
        typical = weights[rows].mean() if rows.any() else 0.0
        return np.asarray(np.bincount(places[rows], weights[rows], len(knots) + 1) + typical / 2)

    negatives, positives = class_weights(~is_positive), class_weights(is_positive)
    uncut = BinRanges.between(knots, 1)
    ranges = Histogram(np.column_stack([negatives, positives, uncut.lows, uncut.highs]))
    counts = np.maximum(_allocate_bins(_sums_and_bounds(ranges)[1].max(axis=0), _AIM, 0), 1)
    if has_thresholds:
        shares = np.maximum(negatives / (negatives.sum() or 1), positives / (positives.sum() or 1))
        counts = np.maximum(counts, shares * ranges.is_mixed / _SHARE_A_THRESHOLD)
    return BinRanges.between(knots, counts)


def _loose_bins(histogram: Histogram) -> tuple[Rows, Rows] | None:
    """Return the bins with the largest errors and how many parts to cut each into, or None if within tolerance."""
    too_large = [errors for errors in _sums_and_bounds(histogram)[1] if errors.sum() > TOLERANCE]
    if not too_large:
        return None
    errors = np.max(too_large, axis=0)
    loose = np.sort(np.argsort(-errors, kind="stable")[: min(_MOST_CUT, np.count_nonzero(errors))])
    aim = max(_AIM - (errors.sum() - errors[loose].sum()), TOLERANCE - _AIM)
    return loose, np.maximum(np.ceil(_allocate_bins(errors[loose], aim, _LEAST_BINS)), _LEAST_PARTS).astype(np.int64)
