"""A random-effects meta-analysis of independent estimates, and the scale on which a metric is pooled."""

from dataclasses import dataclass
from math import isfinite, sqrt

import numpy as np
from scipy.special import expit, ndtri, stdtrit

from truescore.data.arrays import Floats

# The range for a new site has two degrees of freedom fewer than there are sites.
FEWEST_SITES = 3
# The search for the variance between sites narrows a grid of so many points, so many times.
_GRID_POINTS = 65
_NARROWINGS = 6


@dataclass(frozen=True)
class Scale:
    """A transformation that maps the range from `least` to `most` onto all numbers."""

    least: float
    most: float

    @property
    def name(self) -> str:
        """The scale's usual name: "logit" with two finite ends, "log" with one, and "plain" with none."""
        return ("plain", "log", "logit")[isfinite(self.least) + isfinite(self.most)]

    def forward(self, value: float) -> tuple[float, float]:
        """Return a value inside the range on this scale, and the slope of the transformation there."""
        if self.name == "plain":
            return value, 1.0
        above = value - self.least
        below = self.most - value
        logs = [sign * np.log(gap) for sign, gap in ((1, above), (-1, below)) if isfinite(gap)]
        return float(sum(logs)), 1 / above + 1 / below

    def back(self, values: Floats) -> Floats:
        """Return values of this scale in the metric's units."""
        if self.name == "plain":
            return values
        if self.name == "logit":
            return np.asarray(self.least + (self.most - self.least) * expit(values))
        with np.errstate(over="ignore"):
            return np.asarray(self.least + np.exp(values) if isfinite(self.least) else self.most - np.exp(-values))


def between_variance(values: Floats, variances: Floats) -> float:
    """Return the restricted maximum likelihood (REML) estimate of the variance of the sites' true values.

    The likelihood can have several peaks, so a grid is searched.
    """
    low = 0.0
    high = float(np.ptp(values))
    for _ in range(_NARROWINGS):
        spreads = np.linspace(low, high, _GRID_POINTS)
        weights = 1 / (variances + spreads[:, None] ** 2)
        totals = weights.sum(axis=1)
        means = (weights * values).sum(axis=1) / totals
        misfit = (weights * (values - means[:, None]) ** 2 - np.log(weights)).sum(axis=1) + np.log(totals)
        best = int(misfit.argmin())
        low = spreads[max(best - 1, 0)]
        high = spreads[min(best + 1, _GRID_POINTS - 1)]
    return float(spreads[best] ** 2)


def pooled(values: Floats, variances: Floats, shared_variance: float, alpha: float) -> Floats:
    """Return the sites' mean, the ends of its Hartung-Knapp interval, and the ends of the range for a new site.

    `shared_variance` is that of any noise which moves all sites together, and so does not show in their spread.
    """
    sites = len(values)
    between = between_variance(values, variances)
    weights = 1 / (variances + between)
    mean = float(np.average(values, weights=weights))
    t = -float(stdtrit(sites - 1, alpha / 2))
    variance = float(np.average((values - mean) ** 2, weights=weights)) / (sites - 1)
    # Sites that agree by chance must not give a narrower interval than sites that are known to be alike would.
    variance = max(variance, float((ndtri(alpha / 2) / t) ** 2 / np.sum(1 / variances))) + shared_variance
    reach = t * sqrt(variance)
    new_reach = -float(stdtrit(sites - 2, alpha / 2)) * sqrt(between + variance)
    return np.asarray(mean + np.array([0, -reach, reach, -new_reach, new_reach]))
