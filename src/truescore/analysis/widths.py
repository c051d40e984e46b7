"""The width that an interval will have on so many independent rows, from what the user expects and no data.

Scores are taken to be normal within each class, with one variance. docs/methods.md gives the formulas.
"""

from math import inf, sqrt

import numpy as np
from scipy.special import betaincinv, expit, logit, ndtr, ndtri, owens_t

from truescore.data.arrays import Floats
from truescore.summaries.ranks import RANKED_ROW
from truescore.summaries.summary import HALF_ROW
from truescore.summaries.tails import t_reach

_SCORES = np.linspace(-7, 7, 281)
_CHANCES = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()
# The pseudo-row of a graded score lies at its limit or its extreme, which is about this many standard deviations away.
_EXTREME_SCORE = 2.5


def share_bounds(share: float, trials: float, pseudo_rows: tuple[float, float], alpha: float) -> tuple[float, float]:
    """Return the interval of a proportion, whose bounds add so many `pseudo_rows` of failure and of success."""
    successes = share * trials
    failures = trials - successes
    low = betaincinv(successes, failures + pseudo_rows[0], alpha / 2)
    high = betaincinv(successes + pseudo_rows[1], failures, 1 - alpha / 2)
    return float(low), float(high)


def mean_width(deviation: float, rows: int, alpha: float) -> float:
    """Return the width for the mean of graded scores with this standard deviation."""
    return 2 * t_reach(alpha / 2, deviation / sqrt(rows), rows - 1, _EXTREME_SCORE * deviation / rows / HALF_ROW)


def auc_width(auc: float, prevalence: float, rows: int, alpha: float) -> float:
    """Return the width for ROC AUC. Its variance is DeLong's, at the expected variance of the placements."""
    z = ndtri(auc)
    of_a_placement = float(ndtr(z) - 2 * owens_t(z, sqrt(1 / 3))) - auc**2
    one_row = 1 / (rows * prevalence * (1 - prevalence))
    error = sqrt(max(of_a_placement, 0) * one_row)
    pseudo_row = one_row * RANKED_ROW / HALF_ROW
    down, up = (t_reach(alpha / 2, error, inf, pseudo_row * room) for room in (auc, 1 - auc))
    return min(down, auc) + min(up, 1 - auc)


def _true_logits(auc: float, prevalence: float) -> tuple[Floats, Floats]:
    """Return a grid of the true risks' logits, and each one's share of the rows times the variance of its outcome."""
    gap = sqrt(2) * float(ndtri(auc))
    logits = logit(prevalence) + np.concatenate([gap * _SCORES + side * gap**2 / 2 for side in (-1, 1)])
    shares = np.concatenate([(1 - prevalence) * _CHANCES, prevalence * _CHANCES])
    return logits, shares * expit(logits) * expit(-logits)


def calibration_width(metric: str, value: float, auc: float, prevalence: float, rows: int, alpha: float) -> float:
    """Return the width for the calibration slope, the calibration intercept or the ratio of observed to expected."""
    logits, information = _true_logits(auc, prevalence)
    total = float(information.sum())
    if metric == "oe_ratio":
        variance = value**2 * total / prevalence**2
        one_row = value / prevalence
    elif metric == "calibration_intercept":
        variance = 1 / total
        one_row = 1 / total / 2
    else:
        spread = float(np.sum(information * (logits - np.average(logits, weights=information)) ** 2))
        variance = value**2 / spread
        one_row = value / sqrt(spread * total)
    return 2 * t_reach(alpha / 2, sqrt(variance / rows), rows - 1, one_row / rows)
