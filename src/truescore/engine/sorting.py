"""Scores, split by class and sorted once. ROC AUC, average precision and curves read that."""

from dataclasses import dataclass

import numpy as np

from truescore.data.arrays import Codes, Floats, Mask, Rows, without_repeats
from truescore.engine import kernels
from truescore.engine.threads import WORTH_A_THREAD, in_threads, spans

_CHUNK = 1 << 18
# Where one class has more than this share of the rows, one thread would do nearly all the sorting.
_LOPSIDED = 0.6
# With so many steps in the guide to the edges, few steps hold two of them.
_STEPS_AN_EDGE = 32
_BEYOND = np.array([np.inf])
# A binary search takes about as long as this many steps of a merge.
_STEPS_A_SEARCH = 8


@dataclass(frozen=True)
class Counts:
    """The weights of true and false positives and negatives, for one class against the rest."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats


@dataclass(frozen=True, eq=False)
class SortedScores:
    """Each class's scores in ascending order. A tail holds the weight at or after each position, or is empty."""

    negatives: Floats
    positives: Floats
    negative_tail: Floats
    positive_tail: Floats

    @property
    def error(self) -> float:
        """The most by which ROC AUC and average precision can be off."""
        return 0.0

    @property
    def highest(self) -> float:
        """The greatest score in either class."""
        return max(float(side[-1]) for side in (self.negatives, self.positives) if len(side))

    def sums(self) -> tuple[float, float, float, float]:
        """Return the weights of the positives, the negatives and the misordered pairs, and the summed precision."""
        parts = in_threads(self._sums_of_span, spans(len(self.positives), _CHUNK // 4), len(self.positives))
        weighted = len(self.positive_tail) > 0
        positives = self.positive_tail[0] if weighted else len(self.positives)
        negatives = self.negative_tail[0] if weighted else len(self.negatives)
        return positives, negatives, sum(part[0] for part in parts), sum(part[1] for part in parts)

    def _sums_of_span(self, span: slice) -> tuple[float, float]:
        """Return the weight of misordered pairs and the summed precision, for one span of the sorted positives."""
        first = self.positives[span.start]
        under = (self.positives.searchsorted(first), self.negatives.searchsorted(first)) if span.start else (0, 0)
        arrays = self.negatives, self.negative_tail, self.positives, self.positive_tail
        return kernels.merge_ranks(*arrays, span.start, span.stop, int(under[0]), int(under[1]))

    def distinct(self) -> Floats:
        """Return the distinct scores of both classes, in ascending order."""
        both = np.concatenate([self.negatives, self.positives])
        # A stable sort finds the two sorted runs, and only merges them.
        both.sort(kind="stable")
        return without_repeats(both)

    def next_lower(self, threshold: float) -> float:
        """Return the greatest score under the threshold, minus infinity if there is none, or NaN if unknown."""
        sides = (side[: side.searchsorted(threshold)] for side in (self.negatives, self.positives))
        return max((float(side[-1]) for side in sides if len(side)), default=-np.inf)

    def counts_at(self, thresholds: Floats) -> Counts:
        """Return the confusion counts at each threshold, where a score at or above it is called positive."""
        tp, positives = _weight_at_or_above(self.positives, self.positive_tail, thresholds)
        fp, negatives = _weight_at_or_above(self.negatives, self.negative_tail, thresholds)
        return Counts(tp, fp, positives - tp, negatives - fp)


def _weight_at_or_above(scores: Floats, tail: Floats, thresholds: Floats) -> tuple[Floats, float]:
    """Return the weight of the sorted scores at or above each threshold, and their total weight."""
    below = _positions(scores, thresholds)
    return (tail[below], tail[0]) if len(tail) else ((len(scores) - below).astype(float), len(scores))


def _positions(scores: Floats, thresholds: Floats) -> Rows:
    """Return `np.searchsorted(scores, thresholds)`, by a merge if the thresholds are in order and close together."""
    step = -1 if len(thresholds) and thresholds[0] > thresholds[-1] else 1
    ascending = np.ascontiguousarray(thresholds[::step], float)
    if len(ascending) > 1 and (ascending[1:] >= ascending[:-1]).all():
        first, last = scores.searchsorted(ascending[[0, -1]])
        if last - first < _STEPS_A_SEARCH * len(ascending):
            below = np.empty(len(ascending), np.intp)
            kernels.merge_positions(np.ascontiguousarray(scores[first:last], float), ascending, below)
            return np.asarray(below[::step] + first)
    return scores.searchsorted(thresholds)


def sort_scores(is_positive: Mask, scores: Floats, weights: Floats | None = None) -> SortedScores:
    """Split the scores by class and sort each class's, with cumulative weights if the rows have weights."""
    if weights is not None:
        sides = in_threads(
            lambda rows: _sort_weighted(scores[rows], weights[rows]), [~is_positive, is_positive], len(scores)
        )
        return SortedScores(sides[0][0], sides[1][0], sides[0][1], sides[1][1])
    count = int(np.count_nonzero(is_positive))
    negatives, positives = np.empty(len(scores) - count), np.empty(count)
    if len(scores) < WORTH_A_THREAD:
        kernels.split_by_class(is_positive, scores, negatives, positives)
        negatives.sort()
        positives.sort()
    else:
        _split_and_sort(is_positive, scores, negatives, positives)
    return SortedScores(negatives, positives, kernels.NO_FLOATS, kernels.NO_FLOATS)


def _split_and_sort(is_positive: Mask, scores: Floats, negatives: Floats, positives: Floats) -> None:
    """Fill `negatives` and `positives` with their classes' scores in ascending order, using threads."""
    jobs = []
    done = 0
    for span in spans(len(scores), 4 * _CHUNK):
        end = done + int(np.count_nonzero(is_positive[span]))
        jobs.append(
            (is_positive[span], scores[span], negatives[span.start - done : span.stop - end], positives[done:end])
        )
        done = end
    in_threads(lambda job: kernels.split_by_class(*job), jobs, len(scores))
    small, large = sorted((negatives, positives), key=len)
    pieces = [large, small]
    if len(large) > _LOPSIDED * len(scores):
        large.partition(len(scores) // 2)
        pieces = [large[: len(scores) // 2], large[len(scores) // 2 :], small]
    in_threads(np.ndarray.sort, pieces, len(scores))


def _sort_weighted(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the sorted scores, and the weight at or after each position followed by a 0."""
    order = np.argsort(scores)
    return scores[order], np.append(np.cumsum(weights[order[::-1]])[::-1], 0.0)


def count_below(edges: Floats, values: Floats, out: Codes | None = None) -> Codes:
    """Return how many of the sorted edges lie below each value, as `np.searchsorted` does but many times faster.

    No edge may be NaN. A value that is NaN gets an arbitrary one of the possible counts.
    """
    counts = np.empty(len(values), np.int32) if out is None else out
    guide = np.empty(min(_STEPS_AN_EDGE * len(edges), len(values)) + 4, np.int32)
    kernels.count_below(np.ascontiguousarray(values, float), np.concatenate((edges, _BEYOND)), guide, counts)
    return counts


def count_reached(starts: Floats, values: Floats) -> Codes:
    """Return how many of the sorted starts lie at or below each value."""
    return count_below(np.nextafter(starts, -np.inf), values)


def spread_ranks(size: int, count: int) -> Rows:
    """Return up to `count` positions in a sorted array of this size, densest at the ends, where single rows matter."""
    if size <= count:
        return np.arange(size)
    logits = np.linspace(-np.log(2 * size), np.log(2 * size), count)
    return without_repeats((size / (1 + np.exp(-logits))).astype(np.int64))
