"""A fine histogram, for values that are too many to sort. It is made finer, pass by pass, where that matters.

Each bin knows its least and its greatest value. So it is known which bins hold a single one, and how much the order
within the others could change.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from truescore.data.accumulators import Call, InPlace
from truescore.data.arrays import Floats, Mask, Rows
from truescore.data.memo import Memo
from truescore.engine import chunk_kernels, kernels
from truescore.engine.scored import Scored
from truescore.engine.sorting import count_below, spread_ranks

# Given a model on any chunk, it returns whether each row is positive (or None), its value, and its weight (or None).
Inputs: TypeAlias = Callable[[Scored], tuple[Mask | None, Floats, Floats | None]]
_BIN_BYTES = 32
MOST_BINS = 1 << 21
# Up to this many values take less room than bins for them would.
FEWER_THAN_BINS = 1 << 21
_KNOTS = 400
_NO_MASK = np.empty(0, bool)


@dataclass(eq=False)
class Histogram(Memo):
    """Bins in ascending order, each with its negatives' and positives' weights, and its least and greatest value."""

    bins: Floats

    @staticmethod
    def empty(size: int) -> "Histogram":
        # No bin may straddle two cache lines, since filling them is mostly waiting for memory.
        spare = np.empty(4 * (size + 1))
        first = -spare.ctypes.data % _BIN_BYTES // spare.itemsize
        bins = spare[first : first + 4 * size].reshape(size, 4)
        chunk_kernels.clear_bins(bins)
        return Histogram(bins)

    def __iadd__(self, other: "Histogram") -> "Histogram":
        chunk_kernels.merge_bins(self.bins, np.require(other.bins, requirements="W"))
        return self

    @property
    def negatives(self) -> Floats:
        return self.bins[:, 0]

    @property
    def positives(self) -> Floats:
        return self.bins[:, 1]

    @property
    def lows(self) -> Floats:
        return self.bins[:, 2]

    @property
    def highs(self) -> Floats:
        return self.bins[:, 3]

    @cached_property
    def is_mixed(self) -> Mask:
        """Whether each bin holds more than one distinct value."""
        return self.lows < self.highs


@dataclass(frozen=True, eq=False)
class BinRanges:
    """Ascending ranges of values that include both their ends, each to be cut into `counts` bins."""

    lows: Floats
    highs: Floats
    counts: Rows

    @staticmethod
    def between(knots: Floats, counts: Floats | float) -> "BinRanges":
        """Return ranges that cover all numbers: one below the first knot, and one from each knot up to the next."""
        lows = np.append(-np.inf, knots)
        highs = np.append(np.nextafter(knots, -np.inf), np.inf)
        return BinRanges(lows, highs, np.ceil(np.broadcast_to(counts, len(lows))).astype(np.int64))


def knots_of(values: Floats) -> Floats:
    """Return unsorted points at which to cut a sample into ranges: even quantiles, and more of them in the tails.

    A value that the sample often holds gets a range of its own.
    """
    if not len(values):
        return values
    ordered = np.sort(values)
    even = ordered[np.linspace(0, len(values) - 1, _KNOTS).astype(int)]
    distinct, counts = np.unique(ordered, return_counts=True)
    common = np.argsort(-counts, kind="stable")[: _KNOTS // 4]
    tied = distinct[common[counts[common] > 1]]
    return np.concatenate([even, ordered[spread_ranks(len(values), _KNOTS)], tied, np.nextafter(tied, np.inf)])


def _ordered_keys(values: Floats) -> NDArray[np.uint64]:
    """Map floats to unsigned integers in the same order.

    Even steps of these keys suit values of any scale, and repeated cutting ends at single values.
    """
    bits = (values + 0.0).view(np.int64)
    return (bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)).view(np.uint64) ^ np.uint64(1 << 63)


def _bin_chunk(inputs: Inputs, lows: Floats, highs: Floats, counts: Rows, scored: Scored) -> InPlace[Histogram]:
    """Return the step that adds one chunk's rows to a histogram of these ranges, each cut into `counts` bins."""
    offsets = np.append(0, np.cumsum(counts))

    def add_to(total: Histogram | None) -> Histogram:
        # One more bin takes the values that lie in no range.
        total = total or Histogram.empty(offsets[-1] + 1)
        is_positive, values, weights = inputs(scored)
        first, last = _ordered_keys(lows), _ordered_keys(highs)
        places = count_below(highs[:-1], values)
        scales = counts / ((last - first).astype(float) + 1)
        chunk_kernels.find_bins(values, first, last, scales, offsets, places)
        classes = _NO_MASK if is_positive is None else is_positive
        chunk_kernels.fill_bins(places, values, classes, kernels.NO_FLOATS if weights is None else weights, total.bins)
        return total

    return InPlace(add_to, _BIN_BYTES * int(offsets[-1]))


def _gather_chunk(
    inputs: Inputs, nbytes: int, scored: Scored
) -> InPlace[list[tuple[Mask | None, Floats, Floats | None]]]:
    """Return the step that appends one chunk's classes, values and weights to a list."""
    # The arrays are copied, since a view would keep its whole chunk alive.
    return InPlace(lambda total: [*(total or ()), deepcopy(inputs(scored))], nbytes)


def _exact_histogram(scored: Scored, inputs: Inputs) -> Histogram:
    """Return an exact histogram with a bin for each distinct value, by gathering all rows' values in one pass."""
    accumulator = scored.of_chunks(Call(_gather_chunk, inputs, 8 * len(scored.data)))
    by_chunk = zip(*cast(list[Any], scored.data.summed(accumulator, keep=False)), strict=True)
    is_positive, values, weights = (None if parts[0] is None else np.concatenate(parts) for parts in by_chunk)
    assert values is not None
    is_positive = np.zeros(len(values), bool) if is_positive is None else is_positive
    negatives, positives = (_sorted_rows(rows, values, weights) for rows in (~is_positive, is_positive))
    bins = np.empty((len(values), 4))
    return Histogram(bins[: chunk_kernels.bin_each_value(*negatives, *positives, bins)])


def _sorted_rows(rows: Mask, values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Return the marked rows' values in ascending order, and their weights, which are empty if there are none."""
    values = values.compress(rows).astype(float, copy=False)
    if weights is None:
        values.sort()
        return values, kernels.NO_FLOATS
    order = np.argsort(values)
    return values[order], weights.compress(rows)[order]


def refined(
    scored: Scored,
    inputs: Inputs,
    first_grid: Callable[[], BinRanges],
    further: Callable[[Histogram], tuple[Rows, Rows] | None],
) -> Histogram:
    """Return a histogram of the rows' values without its empty bins, made finer in passes until it is fine enough.

    `first_grid` lays out the first pass. After each pass `further` names the bins to cut again, and into how many parts
    each, or returns None to stop. Few rows get a bin for each value instead.
    """
    if len(scored.data) <= FEWER_THAN_BINS:
        return _exact_histogram(scored, inputs)
    ranges = first_grid()
    bins = np.empty((0, 4))
    while True:
        histogram = _with_bins_of(scored, inputs, ranges, bins)
        if (cuts := further(histogram)) is None:
            return histogram
        loose, counts = cuts
        ranges = BinRanges(histogram.lows[loose], histogram.highs[loose], counts)
        bins = np.delete(histogram.bins, loose, axis=0)
        # Many rankings may wait for the next pass together, and each should hold its bins only once.
        del histogram


def _with_bins_of(scored: Scored, inputs: Inputs, ranges: BinRanges, bins: Floats) -> Histogram:
    """Fill the ranges' bins in one pass, and return those that hold rows, merged in order with `bins`."""
    accumulator = scored.of_chunks(Call(_bin_chunk, inputs, ranges.lows, ranges.highs, ranges.counts))
    new = cast(Histogram, scored.data.summed(accumulator, keep=False)).bins[:-1]
    new = new.compress(new[:, 2] <= new[:, 3], axis=0)
    return Histogram(np.insert(bins, np.searchsorted(bins[:, 2], new[:, 2]), new, axis=0) if len(bins) else new)
