"""How far slices differ: the highest minus the lowest, and the lowest over the highest.

Each pair's bounds come from the two slices' own intervals, by the method of variance estimates recovery (Zou and
Donner, 2008). The upper bound on a gap is the largest pair's, which covers since the truly widest pair's does. The
lower bound picks a pair for being wide, so it allows for their number.
"""

from collections.abc import Sequence
from math import comb

import numpy as np
from scipy.special import ndtri

from truescore.analysis.scores import Figure
from truescore.data.arrays import Floats
from truescore.inference.estimate import Estimate

_METHOD = "variance estimates recovery"


def gap(slices: Sequence[Figure], alpha: float) -> Estimate:
    columns = _columns(slices)
    return Estimate(float(np.ptp(columns[0])), *_gap_bounds(columns, alpha), _METHOD)


def ratio(slices: Sequence[Figure], alpha: float) -> Estimate:
    values, lows, highs = _columns(slices)
    if values.min() < 0 or not values.any():
        return Estimate(np.nan, reason="a ratio needs values of 0 or more, and one above 0")
    # A ratio is a gap between logarithms. A slice at 0 has none, and stands where its high widens as a rate's does.
    columns = [np.where(values > 0, values, highs / np.e), lows, highs]
    least, most = _gap_bounds(np.log(np.maximum(columns, values.max() * np.finfo(float).eps)), alpha)
    low, high = float(np.exp(-most)) if lows.min() > 0 else 0.0, float(np.exp(-least))
    return Estimate(float(values.min() / values.max()), low, high, _METHOD)


def _columns(slices: Sequence[Figure]) -> Floats:
    """The values, the lows and the highs."""
    return np.array([(one.value, one.low, one.high) for one in slices]).T


def _gap_bounds(columns: Floats, alpha: float) -> tuple[float, float]:
    """In the tables of pairs, a cell is the row's slice minus the column's."""
    values, lows, highs = columns
    differences, down, up = np.subtract.outer(values, values), values - lows, highs - values
    is_pair = ~np.eye(len(values), dtype=bool)
    widening = ndtri(alpha / 2 / comb(len(values), 2)) / ndtri(alpha / 2)
    least = (differences - widening * np.hypot.outer(down, up))[is_pair].max()
    most = (differences + np.hypot.outer(up, down))[is_pair].max()
    return max(float(least), 0.0), float(most)
