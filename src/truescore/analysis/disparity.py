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
    """Return the highest slice's value minus the lowest's, with its interval."""
    columns = _values_and_bounds(slices)
    return Estimate(float(np.ptp(columns[0])), *_gap_bounds(columns, alpha), _METHOD)


def ratio(slices: Sequence[Figure], alpha: float) -> Estimate:
    """Return the lowest slice's value over the highest's, with its interval."""
    values, lows, highs = _values_and_bounds(slices)
    if values.min() < 0 or not values.any():
        return Estimate(np.nan, reason="a ratio needs values of 0 or more, with at least one above 0")
    # A ratio is a gap between logarithms. A slice at 0 has none, and stands where its high widens as a rate's does.
    columns = [np.where(values > 0, values, highs / np.e), lows, highs]
    least, most = _gap_bounds(np.log(np.maximum(columns, values.max() * np.finfo(float).eps)), alpha)
    low = float(np.exp(-most)) if lows.min() > 0 else 0.0
    high = float(np.exp(-least))
    return Estimate(float(values.min() / values.max()), low, high, _METHOD)


def _values_and_bounds(slices: Sequence[Figure]) -> Floats:
    """Return an array of three rows: the slices' values, their lower bounds and their upper bounds."""
    return np.array([(figure.value, figure.low, figure.high) for figure in slices]).T


def _gap_bounds(columns: Floats, alpha: float) -> tuple[float, float]:
    """Return the interval of the largest difference between two slices, from their values, lows and highs."""
    values, lows, highs = columns
    # In the tables of pairs, a cell is the row's slice minus the column's.
    differences = np.subtract.outer(values, values)
    down = values - lows
    up = highs - values
    is_pair = ~np.eye(len(values), dtype=bool)
    widening = ndtri(alpha / 2 / comb(len(values), 2)) / ndtri(alpha / 2)
    least = (differences - widening * np.hypot.outer(down, up))[is_pair].max()
    most = (differences + np.hypot.outer(up, down))[is_pair].max()
    return max(float(least), 0.0), float(most)
