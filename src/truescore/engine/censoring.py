"""The loops over a follow-up's rows, which are in time order. Only survival loads them.

An empty array stands for "no weights".
"""

import numpy as np

from truescore.data.arrays import Codes, Floats, Mask
from truescore.engine.compiling import CODES, FLOATS, MASK, kernel, writes


@kernel(FLOATS, MASK, FLOATS, writes(np.int32), writes(np.float64, 2))
def count_at_risk(durations: Floats, is_censored: Mask, weights: Floats, codes: Codes, by_time: Floats) -> None:
    """Fill in each row's code of time, and the rows of `by_time`, which start as zeros. There must be a row.

    They are the distinct times, the weights at risk and censored, and one over the chance of being uncensored.
    """
    times, at_risk, censored, inverse_uncensored = by_time[0], by_time[1], by_time[2], by_time[3]
    code = np.uint32(0)
    previous = durations[0]
    for row in range(len(durations)):
        code += np.uint32(durations[row] != previous)
        previous = durations[row]
        weight = weights[row] if len(weights) else 1.0
        codes[row] = code
        times[code] = previous
        at_risk[code] += weight
        censored[code] += weight * is_censored[row]
    remaining = 0.0
    for time in range(len(times) - 1, -1, -1):
        remaining += at_risk[time]
        at_risk[time] = remaining
    inverse = inverse_uncensored[0] = 1.0
    for time in range(len(times) - 1):
        inverse *= 1 + censored[time] / at_risk[time + 1]
        inverse_uncensored[time + 1] = inverse


@kernel(CODES, MASK, FLOATS, FLOATS, FLOATS, FLOATS, FLOATS, writes(np.float64, 2), writes(np.float64))
def add_censoring(
    codes: Codes,
    is_censored: Mask,
    weights: Floats,
    at_risk: Floats,
    censored: Floats,
    direct: Floats,
    by_weight: Floats,
    by_time: Floats,
    influences: Floats,
) -> None:
    """Fill `influences` as `FollowUp.with_censoring` describes. `by_time` is two rows of zeros to work in."""
    if_passed, if_censored = by_time[0], by_time[1]
    for row in range(len(codes)):
        if_passed[np.uint32(codes[row])] += by_weight[row] * weights[row] if len(weights) else by_weight[row]
    later = 0.0
    for time in range(len(at_risk) - 1, 0, -1):
        later += if_passed[time]
        if_censored[time - 1] = later / (at_risk[time] + censored[time - 1])
        if_passed[time] = if_censored[time - 1] - later / at_risk[time]
    passed = if_passed[0] = 0.0
    for time in range(1, len(at_risk)):
        passed += if_passed[time]
        if_passed[time] = passed
    for row in range(len(codes)):
        code = np.uint32(codes[row])
        influences[row] = direct[row] + if_passed[code] + if_censored[code] * is_censored[row]
