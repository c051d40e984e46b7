"""The compiled loops that only large tables need, so that small input does not wait for them to load."""

import numpy as np
from numpy.typing import NDArray

from truescore.data.arrays import Codes, Floats, Mask, Rows
from truescore.engine.compiling import CODES, FLOATS, MASK, WHOLES, kernel, reads, split_mix, writes

_KEYS = reads(np.uint64)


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


@kernel(CODES, FLOATS, MASK, FLOATS, writes(np.float64, 2))
def fill_bins(places: Codes, values: Floats, is_positive: Mask, weights: Floats, bins: Floats) -> None:
    """Add each row to its bin, which holds the weights of both classes, its least value and its greatest."""
    for row in range(len(places)):
        place = np.uint32(places[row])
        bins[place, np.uint32(is_positive[row] if len(is_positive) else 0)] += weights[row] if len(weights) else 1.0
        bins[place, 2] = min(bins[place, 2], values[row])
        bins[place, 3] = max(bins[place, 3], values[row])


@kernel(writes(np.float64, 2), writes(np.float64, 2))
def merge_bins(bins: Floats, more: Floats) -> None:
    """Add the bins of `more` into `bins`: sum their weights, and widen their least and greatest values."""
    for place in range(len(bins)):
        bins[place, 0] += more[place, 0]
        bins[place, 1] += more[place, 1]
        bins[place, 2] = min(bins[place, 2], more[place, 2])
        bins[place, 3] = max(bins[place, 3], more[place, 3])


@kernel(reads(np.uint8), WHOLES, writes(np.int64))
def hash_words(letters: NDArray[np.uint8], starts: Rows, hashes: Rows) -> None:
    """Fill `hashes` with the FNV-1a hash of each string, whose bytes lie in `letters` between neighbouring `starts`.

    Unlike a library's hash, it is the same in every version, and so on every worker.
    """
    for row in range(len(hashes)):
        bits = np.uint64(0xCBF29CE484222325)
        for position in range(starts[row], starts[row + 1]):
            bits = (bits ^ np.uint64(letters[position])) * np.uint64(0x100000001B3)
        hashes[row] = bits


@kernel(WHOLES, writes(np.uint64))
def scramble(ids: Rows, hashes: NDArray[np.uint64]) -> None:
    """Fill `hashes` with a random-looking 64-bit number for each id. Different ids get different numbers."""
    for row in range(len(ids)):
        hashes[row] = split_mix(np.uint64(0), ids[row])


@kernel(_KEYS, WHOLES)
def checksums(bits: NDArray[np.uint64], positions: Rows) -> tuple[np.uint64, np.uint64]:
    """Return two checksums of the values: one that ignores their order, and one that ties each to its position."""
    plain = placed = np.uint64(0)
    for row in range(len(bits)):
        plain += bits[row]
        # A float's high bits would be lost in the product.
        placed += (bits[row] ^ (bits[row] >> np.uint64(32))) * (split_mix(np.uint64(0), positions[row]) | np.uint64(1))
    return plain, placed
