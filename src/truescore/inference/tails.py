"""Tails that have no closed form: sums over a fixed grid, and the bounds that they give."""

from collections.abc import Callable

import numpy as np
from scipy.special import gammainccinv, stdtr, stdtrit

# Normal scores out to 8, beyond which lies 1e-15. This many put a bound within 1.5% even where the integrand is a step.
_SCORES = (np.arange(256) + 0.5) / 32
_DENSITY = np.exp(-(_SCORES**2) / 2)
# A Gamma(0.5) variable is half a squared normal one.
_HALF_GAMMA, _CHANCES = _SCORES**2 / 2, _DENSITY / _DENSITY.sum()
# To a millionth of the bracket, which is about as wide as the bound is far.
_HALVINGS = 20


def crossing(rising: Callable[[float], float], level: float, low: float, high: float, halvings: int) -> float:
    """Where a rising function reaches `level`. By bisection, since importing SciPy's solvers takes far longer."""
    for _ in range(halvings):
        middle = (low + high) / 2
        if rising(middle) < level:
            low = middle
        else:
            high = middle
    return (low + high) / 2


def t_tail(distance: float, error: float, freedom: float, pseudo: float) -> float:
    """The chance that error × Student's t + pseudo × Gamma(0.5) is at least `distance`."""
    if not error:
        return float(_CHANCES @ (pseudo * _HALF_GAMMA >= distance))
    if not pseudo:
        return float(stdtr(freedom, -distance / error))
    return float(_CHANCES @ stdtr(freedom, (pseudo * _HALF_GAMMA - distance) / error))


def t_reach(tail: float, error: float, freedom: float, pseudo: float) -> float:
    """The distance at which `t_tail` is `tail`."""
    plain = float(-stdtrit(freedom, tail) * error)
    if not pseudo:
        return plain
    # Each term passes its own share of this in half of `tail`, so their sum passes it in at most `tail`.
    furthest = float(-stdtrit(freedom, tail / 2) * error + pseudo * gammainccinv(0.5, tail / 2))
    return crossing(lambda distance: -t_tail(distance, error, freedom, pseudo), -tail, plain, furthest, _HALVINGS)
