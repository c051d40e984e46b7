"""Thresholds in the fewest digits that make the same decisions."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from math import isfinite, isnan

import numpy as np

from truescore.engine.sorting import SortedScores

# With three figures a threshold moves by under 1%, however wide the gap between two scores is.
_FIGURES = range(3, 17)


def short_threshold(ranked: SortedScores, threshold: float, reach: float = 1.0) -> float:
    """Return the shortest decimal that labels these rows as `threshold` does, or else `threshold` itself.

    The decimal lies below the threshold by at most `reach` times the gap to the next lower score. A threshold above
    all scores is rounded up instead.
    """
    lower = ranked.next_lower(threshold)
    if isnan(lower) or not isfinite(threshold):
        return threshold
    rounding = ROUND_CEILING if threshold > ranked.highest else ROUND_FLOOR
    exact = Decimal(repr(threshold))
    for figures in _FIGURES:
        short = float(exact.quantize(Decimal(1).scaleb(exact.adjusted() + 1 - figures), rounding))
        if isfinite(short) and threshold - short <= reach * (threshold - lower) and _stays_above(short, lower):
            return short
    return threshold


def _stays_above(threshold: float, score: float) -> bool:
    """Say whether the threshold is above the score, also where the two are compared as float32 or float16."""
    with np.errstate(over="ignore"):
        return threshold > score and all(float(narrow(threshold)) != score for narrow in (np.float32, np.float16))
