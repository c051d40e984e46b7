"""Weighted kappa, for classes that have an order."""

from functools import partial

import numpy as np

from truescore.data.arrays import Floats
from truescore.formulas.constants import MAJORITY
from truescore.formulas.metric import HIGHER
from truescore.formulas.registry import metric
from truescore.summaries.grades import Disagreement, GradeDistance

_kappa = partial(
    metric,
    direction=HIGHER,
    bounds=(-1, 1),
    baseline=MAJORITY,
    chance=0,
    needs_order=True,
    undefined="the truth and the predictions hold the same single class",
)


@_kappa(title="Linear kappa", summary=GradeDistance(1))
def kappa_linear(totals: Disagreement) -> Floats:
    """Agreement beyond chance on ordered classes, where a mistake costs its distance: 0 is guessing and 1 perfect."""
    actual, predicted = (np.cumsum(weights, axis=0) for weights in (totals.actual, totals.predicted))
    # Two grades are as far apart as there are cuts with one of them on each side.
    by_chance = (actual * (predicted[-1] - predicted) + predicted * (actual[-1] - actual)).sum(axis=0) / actual[-1]
    return np.asarray(1 - totals.penalty / by_chance)


@_kappa(title="Quadratic kappa", summary=GradeDistance(2))
def kappa_quadratic(totals: Disagreement) -> Floats:
    """Agreement beyond chance on ordered classes, where far mistakes cost extra: 0 is guessing and 1 is perfect."""
    actual_mean, actual_variance = _mean_and_variance(totals.actual)
    predicted_mean, predicted_variance = _mean_and_variance(totals.predicted)
    by_chance = actual_variance + predicted_variance + (actual_mean - predicted_mean) ** 2
    return np.asarray(1 - totals.penalty / totals.actual.sum(axis=0) / by_chance)


def _mean_and_variance(weights: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the variance of the grade in each draw, from the grades' weights."""
    shares = weights / weights.sum(axis=0)
    grades = np.arange(len(weights))[:, None]
    mean = (shares * grades).sum(axis=0)
    return mean, (shares * (grades - mean) ** 2).sum(axis=0)
