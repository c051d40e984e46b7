"""The compiled loops that only large tables need, so that small input does not wait for them to load."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from truescore.data.arrays import Codes, Floats, Mask, Rows
from truescore.engine.compiling import CODES, FLOAT, FLOATS, MASK, WHOLES, kernel, split_mix

_KEYS = types.Array(types.uint64, 1, "C", readonly=True)


@kernel(FLOATS, _KEYS, _KEYS, FLOATS, WHOLES, types.int32[::1])
def find_bins(
    values: Floats, first: NDArray[np.uint64], last: NDArray[np.uint64], scales: Floats, offsets: Rows, places: Codes
) -> None:
    """From the range that each value may lie in to its bin, or to the one after the last if it lies in none."""
    for row in range(len(values)):
        bits, at = np.float64(values[row] + 0.0).view(np.int64), np.uint32(places[row])
        # As `_keys` in histogram.py.
        key = np.uint64(bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) ^ np.uint64(1 << 63)
        place = min(offsets[at] + np.int64(np.float64(key - first[at]) * scales[at]), offsets[at + 1] - 1)
        places[row] = place if first[at] <= key <= last[at] else offsets[-1]


@kernel(CODES, FLOATS, MASK, FLOATS, FLOAT[:, ::1])
def fill_bins(places: Codes, values: Floats, is_positive: Mask, weights: Floats, bins: Floats) -> None:
    """A bin holds the weight of its negatives and of its positives, its least value and its greatest."""
    for row in range(len(places)):
        at = np.uint32(places[row])
        bins[at, np.uint32(is_positive[row] if len(is_positive) else 0)] += weights[row] if len(weights) else 1.0
        bins[at, 2] = min(bins[at, 2], values[row])
        bins[at, 3] = max(bins[at, 3], values[row])


@kernel(FLOAT[:, ::1], FLOAT[:, ::1])
def merge_bins(bins: Floats, more: Floats) -> None:
    for at in range(len(bins)):
        bins[at, 0] += more[at, 0]
        bins[at, 1] += more[at, 1]
        bins[at, 2] = min(bins[at, 2], more[at, 2])
        bins[at, 3] = max(bins[at, 3], more[at, 3])


@kernel(types.Array(types.uint8, 1, "C", readonly=True), WHOLES, types.int64[::1])
def hash_words(letters: NDArray[np.uint8], starts: Rows, hashes: Rows) -> None:
    """FNV-1a. Unlike a library's hash, it is the same in every version, and so on every worker."""
    for row in range(len(hashes)):
        bits = np.uint64(0xCBF29CE484222325)
        for at in range(starts[row], starts[row + 1]):
            bits = (bits ^ np.uint64(letters[at])) * np.uint64(0x100000001B3)
        hashes[row] = bits


@kernel(WHOLES, types.uint64[::1])
def scramble(ids: Rows, hashes: NDArray[np.uint64]) -> None:
    """Different ids stay different."""
    for row in range(len(ids)):
        hashes[row] = split_mix(np.uint64(0), ids[row])


@kernel(_KEYS, WHOLES)
def checksums(bits: NDArray[np.uint64], positions: Rows) -> tuple[Any, Any]:
    """Of the values in any order, and of each at its position."""
    plain = placed = np.uint64(0)
    for row in range(len(bits)):
        plain += bits[row]
        # A float's high bits would be lost in the product.
        placed += (bits[row] ^ (bits[row] >> np.uint64(32))) * (split_mix(np.uint64(0), positions[row]) | np.uint64(1))
    return plain, placed
