"""Tail probabilities that have no closed form, summed over a fixed grid, and the bounds that they give."""

from collections.abc import Callable
from math import log

import numpy as np
from scipy.special import gammainccinv, stdtr, stdtrit

from truescore.data.arrays import Floats


def _half_gamma(points: int) -> tuple[Floats, Floats]:
    """Return a grid of values of Gamma(0.5), and their probabilities.

    Gamma(0.5) is half a squared normal score. The grid ends at a score of 8, beyond which lies 1e-15.
    """
    halved_squares = ((np.arange(points) + 0.5) * 8 / points) ** 2 / 2
    density = np.exp(-halved_squares)
    return halved_squares, density / density.sum()


# The fine grid puts a bound within 1.5% even where the integrand is a step. A smooth one needs few points.
_FINE, _COARSE = _half_gamma(256), _half_gamma(32)
# These narrow a bound to a millionth of the bracket, which is about as wide as the bound is far.
_HALVINGS = 20
_PRECISION = 1e-7


def crossing(rising: Callable[[float], float], level: float, low: float, high: float, halvings: int) -> float:
    """Return the point between `low` and `high` at which a rising function reaches `level`.

    It bisects, since importing SciPy's solvers would take far longer.
    """
    for _ in range(halvings):
        middle = (low + high) / 2
        if rising(middle) < level:
            low = middle
        else:
            high = middle
    return (low + high) / 2


def t_tail(distance: float, error: float, dof: float, pseudo: float) -> float:
    """Return the probability that error × Student's t + pseudo × Gamma(0.5) is at least `distance`."""
    gammas, chances = _FINE if pseudo > error else _COARSE
    if not error:
        return float(chances @ (pseudo * gammas >= distance))
    if not pseudo:
        return float(stdtr(dof, -distance / error))
    return float(chances @ stdtr(dof, (pseudo * gammas - distance) / error))


def _smooth_reach(tail: float, start: float, tail_at: Callable[[float], float], step: float) -> float:
    """Return the distance at which a smooth tail probability falls to `tail`, by secant steps on its logarithm."""
    distance = start
    excess = log(tail_at(distance) / tail)
    while abs(step) > _PRECISION * abs(distance):
        distance += step
        previous, excess = excess, log(tail_at(distance) / tail)
        if previous == excess:
            break
        step *= excess / (previous - excess)
    return distance


def t_reach(tail: float, error: float, dof: float, pseudo: float) -> float:
    """Return the distance that error × Student's t + pseudo × Gamma(0.5) exceeds with probability `tail`."""
    plain = float(-stdtrit(dof, tail) * error)
    if not pseudo:
        return plain
    if pseudo <= error:
        return _smooth_reach(tail, plain, lambda distance: t_tail(distance, error, dof, pseudo), pseudo)
    # Each term passes its own share of this in half of `tail`, so their sum passes it in at most `tail`.
    furthest = float(-stdtrit(dof, tail / 2) * error + pseudo * gammainccinv(0.5, tail / 2))
    return crossing(lambda distance: -t_tail(distance, error, dof, pseudo), -tail, plain, furthest, _HALVINGS)
