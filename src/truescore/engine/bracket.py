"""The pass that narrows many values down to those near their median."""

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine.compiling import FLOAT, FLOATS, kernel, writes

_TILE = 512


@kernel(FLOATS, FLOATS, FLOAT, FLOAT, writes(np.float64), writes(np.float64), writes(np.float64), may="reassoc")
def keep_between(
    values: Floats, weights: Floats, low: float, high: float, kept: Floats, kept_weights: Floats, outside: Floats
) -> int:
    """Copy the values strictly between `low` and `high` to `kept`, with any weights, and return how many they are.

    The weights of the other values are added to `outside`: of those below `low`, at it, at `high` and above it.
    """
    count = np.uint64(0)
    for start in range(0, len(values), _TILE):
        tile = values[start : start + _TILE]
        tile_weights = weights[start : start + _TILE]
        below = at_low = at_high = above = 0.0
        for row in range(len(tile)):
            value = tile[row]
            weight = tile_weights[row] if len(weights) else 1.0
            below += weight if value < low else 0.0
            at_low += weight if value == low else 0.0
            at_high += weight if (value == high) & (value != low) else 0.0
            above += weight if value > high else 0.0
        outside[0] += below
        outside[1] += at_low
        outside[2] += at_high
        outside[3] += above
        # Writing every value and advancing only past those kept avoids a branch that cannot be predicted.
        for row in range(len(tile)):
            value = tile[row]
            kept[count] = value
            if len(weights):
                kept_weights[count] = tile_weights[row]
            count += np.uint64(not ((value <= low) | (value >= high)))
    return int(count)
