"""Allowing for the number of tests."""

import numpy as np

from truescore.data.arrays import Floats


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment. A NaN is no test, and stays NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
