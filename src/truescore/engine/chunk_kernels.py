"""The compiled loops that only large tables need, so that small input does not wait for them to load."""

import numpy as np
from numpy.typing import NDArray

from truescore.data.arrays import Codes, Floats, Mask, Rows
from truescore.engine.compiling import (
    CODES,
    FLOATS,
    INT,
    MASK,
    TABLE,
    WHOLES,
    inlined,
    kernel,
    prefetch,
    reads,
    split_mix,
    writes,
)
from truescore.engine.logarithm import log

_KEYS = reads(np.uint64)
_ROWS_AHEAD = np.uint64(64)
_SPACE, _POINT, _ZERO, _NINE, _TILDE = b" .09~"
# 2⁶⁴ over the golden ratio. Its multiples fall evenly, whatever period the rows have.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel(FLOATS, _KEYS, _KEYS, FLOATS, WHOLES, writes(np.int32))
def find_bins(
    values: Floats, first: NDArray[np.uint64], last: NDArray[np.uint64], scales: Floats, offsets: Rows, places: Codes
) -> None:
    """Replace each value's range in `places` with its bin, or with the bin after the last if it is outside that range.

    A range spans the integer keys from `first` to `last`, has `scales` bins per key, and starts at bin `offsets`.
    """
    for row in range(len(values)):
        bits = np.float64(values[row] + 0.0).view(np.int64)
        range_index = np.uint32(places[row])
        # This key must match `_ordered_keys` in histogram.py.
        key = np.uint64(bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) ^ np.uint64(1 << 63)
        place = min(
            offsets[range_index] + np.int64(np.float64(key - first[range_index]) * scales[range_index]),
            offsets[range_index + 1] - 1,
        )
        places[row] = place if first[range_index] <= key <= last[range_index] else offsets[-1]


@kernel(writes(np.float64, 2))
def clear_bins(bins: Floats) -> None:
    """Give each bin no weight, and a least and a greatest value that any value replaces."""
    for place in range(len(bins)):
        bins[place, 0] = bins[place, 1] = 0.0
        bins[place, 2] = np.inf
        bins[place, 3] = -np.inf


@kernel(CODES, FLOATS, MASK, FLOATS, writes(np.float64, 2))
def fill_bins(places: Codes, values: Floats, is_positive: Mask, weights: Floats, bins: Floats) -> None:
    """Add each row to its bin, which holds the weights of both classes, its least value and its greatest."""
    rows = np.uint64(len(places))
    for row in range(rows):
        prefetch(bins, places[min(row + _ROWS_AHEAD, rows - np.uint64(1))], 0)
        place = np.uint32(places[row])
        value = values[row]
        bins[place, np.uint32(is_positive[row] if len(is_positive) else 0)] += weights[row] if len(weights) else 1.0
        bins[place, 2] = value if value < bins[place, 2] else bins[place, 2]
        bins[place, 3] = value if value > bins[place, 3] else bins[place, 3]


@kernel(writes(np.float64, 2), writes(np.float64, 2))
def merge_bins(bins: Floats, more: Floats) -> None:
    """Add the bins of `more` into `bins`: sum their weights, and widen their least and greatest values."""
    for place in range(len(bins)):
        bins[place, 0] += more[place, 0]
        bins[place, 1] += more[place, 1]
        bins[place, 2] = min(bins[place, 2], more[place, 2])
        bins[place, 3] = max(bins[place, 3], more[place, 3])


@kernel(FLOATS, FLOATS, FLOATS, FLOATS, writes(np.float64, 2))
def bin_each_value(
    negatives: Floats, negative_weights: Floats, positives: Floats, positive_weights: Floats, bins: Floats
) -> int:
    """Give each distinct value of two classes' sorted values a bin of its own. Return the number of bins."""
    count = negative = positive = 0
    while negative < len(negatives) or positive < len(positives):
        if positive == len(positives) or (negative < len(negatives) and negatives[negative] <= positives[positive]):
            side = 0
            value = negatives[negative]
            weight = negative_weights[negative] if len(negative_weights) else 1.0
        else:
            side = 1
            value = positives[positive]
            weight = positive_weights[positive] if len(positive_weights) else 1.0
        negative += 1 - side
        positive += side
        if count == 0 or value != bins[count - 1, 2]:
            bins[count, 0] = bins[count, 1] = 0.0
            bins[count, 2] = bins[count, 3] = value
            count += 1
        bins[count - 1, side] += weight
    return count


@inlined
def _log1p(value: float) -> float:
    """Return log(1 + value) for a value of at least 0, with no loss if it is small."""
    rounded = min(1 + value, 1e300)
    return value if rounded == 1 else log(rounded) * (min(value, 1e300) / (rounded - 1))


@kernel(TABLE, writes(np.float64, 2))
def sweep_histogram(bins: Floats, doubts: Floats) -> tuple[float, float, float, float]:
    """Return the weights of the positives, the negatives and the misordered pairs, and the summed precision.

    The last two lie midway between the best and the worst order within each bin. The two rows of `doubts` get the most
    by which each bin can move them from there.
    """
    hits = alarms = misordered = precision = 0.0
    for place in range(len(bins) - 1, -1, -1):
        negatives = bins[place, 0]
        positives = bins[place, 1]
        doubts[0, place] = doubts[1, place] = 0.0
        if positives > 0:
            wrong = alarms + negatives
            least = most = positives * (hits + positives) / (hits + positives + wrong)
            if bins[place, 2] < bins[place, 3]:
                # At best they are tied, above the bin's negatives. At worst they follow those, a little at a time.
                most = positives * (hits + positives) / (hits + positives + alarms)
                least = positives - (wrong * _log1p(positives / (hits + wrong)) if wrong > 0 else 0.0)
                doubts[0, place] = positives * negatives / 2
                doubts[1, place] = abs(most - least) / 2
            misordered += positives * (alarms + negatives / 2)
            precision += (least + most) / 2
        hits += positives
        alarms += negatives
    return hits, alarms, misordered, precision


@kernel(WHOLES, FLOATS, writes(np.bool_))
def mark_sampled(positions: Rows, chances: Floats, is_sampled: Mask) -> None:
    """Mark the rows whose positions put them in a sample. `chances` has a probability for each row, or one for all."""
    for row in range(len(positions)):
        chance = chances[row] if len(chances) > 1 else chances[0]
        number = np.int64((np.uint64(positions[row]) * _GOLDEN) >> np.uint64(11))
        is_sampled[row] = number < np.int64(min(chance, 1.0) * 2.0**53)


@kernel(_KEYS, _KEYS, writes(np.uint64))
def merge_distinct(first: NDArray[np.uint64], second: NDArray[np.uint64], merged: NDArray[np.uint64]) -> int:
    """Fill `merged` with the least distinct values of two sorted arrays, as many as fit. Return their number."""
    count = in_first = in_second = 0
    last = np.uint64(0)
    while count < len(merged) and (in_first < len(first) or in_second < len(second)):
        left = first[in_first] if in_first < len(first) else second[in_second]
        right = second[in_second] if in_second < len(second) else left
        # Writing always and advancing sometimes avoids branches that cannot be predicted.
        merged[count] = value = min(left, right)
        in_first += left <= right
        in_second += right <= left
        count += (value != last) | (count == 0)
        last = value
    return count


@kernel(reads(np.uint8), WHOLES, INT, writes(np.int64), writes(np.bool_))
def hash_words(letters: NDArray[np.uint8], starts: Rows, short: int, hashes: Rows, is_odd: Mask) -> None:
    """Fill `hashes` with the FNV-1a hash of each string, whose bytes lie in `letters` between neighbouring `starts`.

    Unlike a library's hash, it is the same in every version, and so on every worker. A string is marked as odd if it
    is empty, if it has up to `short` bytes and ends in no digit, if either end is not visible ASCII, or if it ends in a
    point and any zeros.
    """
    for row in range(len(hashes)):
        start = starts[row]
        stop = starts[row + 1]
        bits = np.uint64(0xCBF29CE484222325)
        last_but_zeros = np.uint8(0)
        for position in range(start, stop):
            letter = letters[np.uint64(position)]
            bits = (bits ^ np.uint64(letter)) * np.uint64(0x100000001B3)
            last_but_zeros = last_but_zeros if letter == _ZERO else letter
        hashes[row] = bits
        is_odd[row] = (
            stop == start
            or (stop - start <= short and not _ZERO <= letters[stop - 1] <= _NINE)
            or last_but_zeros == _POINT
            or min(letters[start], letters[stop - 1]) <= _SPACE
            or max(letters[start], letters[stop - 1]) > _TILDE
        )


@kernel(WHOLES, writes(np.uint64))
def scramble(ids: Rows, hashes: NDArray[np.uint64]) -> None:
    """Fill `hashes` with a random-looking 64-bit number for each id. Different ids get different numbers."""
    for row in range(len(ids)):
        hashes[row] = split_mix(np.uint64(0), ids[row])


@kernel(_KEYS, _KEYS)
def checksums(bits: NDArray[np.uint64], keys: NDArray[np.uint64]) -> tuple[np.uint64, np.uint64]:
    """Return two checksums of the values: one that ignores their order, and one that ties each to its row's key."""
    plain = placed = np.uint64(0)
    for row in range(len(bits)):
        plain += bits[row]
        # A float's high bits would be lost in the product.
        placed += (bits[row] ^ (bits[row] >> np.uint64(32))) * (keys[row] | np.uint64(1))
    return plain, placed
