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


def _usable(rows: int, prevalence: float) -> float:
    """Return the rows less one of the rarer class, since a chance shortfall costs more than a surplus gains."""
    return rows - 1 / min(prevalence, 1 - prevalence)


def auc_width(auc: float, prevalence: float, rows: int, alpha: float) -> float:
    """Return the width for ROC AUC. Its variance is DeLong's, at the expected variance of the placements."""
    z = ndtri(auc)
    of_a_placement = float(ndtr(z) - 2 * owens_t(z, sqrt(1 / 3))) - auc**2
    one_row = 1 / (_usable(rows, prevalence) * prevalence * (1 - prevalence))
    error = sqrt(max(of_a_placement, 0) * one_row)
    # This gives a Gamma(0.5) weight about the upper tail that the pseudo-row's smaller weight has.
    pseudo_row = one_row * sqrt(RANKED_ROW / HALF_ROW)
    down, up = (t_reach(alpha / 2, error, inf, pseudo_row * room) for room in (auc, 1 - auc))
    return min(down, auc) + min(up, 1 - auc)


def _true_logits(gap: float, prevalence: float) -> tuple[Floats, Floats]:
    """Return a grid of the true risks' logits with each one's share of the rows, for classes `gap` deviations apart."""
    logits = logit(prevalence) + np.concatenate([gap * _SCORES + side * gap**2 / 2 for side in (-1, 1)])
    return logits, np.concatenate([(1 - prevalence) * _CHANCES, prevalence * _CHANCES])


def calibration_width(metric: str, value: float, auc: float, prevalence: float, rows: int, alpha: float) -> float:
    """Return the width for the calibration slope, the calibration intercept or the ratio of observed to expected."""
    logits, shares = _true_logits(sqrt(2) * float(ndtri(auc)), prevalence)
    information = shares * expit(logits) * expit(-logits)
    total = float(information.sum())
    usable = float(rows)
    if metric == "oe_ratio":
        variance = value**2 * total / prevalence**2
        one_row = value / prevalence
    elif metric == "calibration_intercept":
        variance = 1 / total
        one_row = 1 / total / 2
    else:
        centre = information @ logits / total
        spread = float(information @ (logits - centre) ** 2)
        variance = value**2 / spread
        usable = _usable(rows, prevalence)
        # The pseudo-row has either outcome, at one standard deviation from the mean logit.
        mean = shares @ logits
        unseen = mean + sqrt(shares @ (logits - mean) ** 2) * np.array([-1, -1, 1, 1])
        one_row = value * float(np.ptp((unseen - centre) * ([0, 1, 0, 1] - expit(unseen)))) / 2 / spread
    return 2 * t_reach(alpha / 2, sqrt(variance / usable), rows - 1, one_row / usable)
