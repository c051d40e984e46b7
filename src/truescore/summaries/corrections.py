"""Prediction-powered inference: a judge's scores of all rows, corrected by human scores of a random sample of them.

The estimate is the mean of the human scores, plus a slope times how far the judge's mean on all rows lies from its
mean on the labelled rows. docs/methods.md gives the rules in full.
"""

from dataclasses import dataclass
from math import nan

import numpy as np

from truescore.data.arrays import Floats, Mask
from truescore.summaries.summary import HALF_ROW

# A slope that is fitted to n labels raises the variance by about this many times 1 / n.
_COST_OF_A_SLOPE = 2
# In a pair, the two models' slopes are fitted to the same labels as the weight that they get.
_COST_OF_A_WEIGHT = 3
# The weight of a pseudo-row on which the judge is as wrong as can be. It runs from the first, for labels that are
# hardly ever extreme, to the second, for labels that always are.
_WORST_ERROR_WEIGHTS = 0.25, 0.7


@dataclass(frozen=True, eq=False)
class Correction:
    """A mean that rests on some labelled rows and a judge's scores of all rows, with each row's influence on it."""

    value: float
    is_labelled: Mask
    # The mean of the labels alone.
    uncorrected: float
    # The influence values on `uncorrected`, and on what the judge adds to it.
    of_labels: Floats
    of_judge: Floats
    slope: float = 0.0
    # The variance of `value` over that of `uncorrected`, with an allowance for errors of the judge that no label shows.
    variance_ratio: float = 1.0

    @property
    def labels(self) -> int:
        return int(np.count_nonzero(self.is_labelled))

    @property
    def influences(self) -> Floats:
        return self.of_labels + self.of_judge


def corrected_mean(human: Floats, judge: Floats, limits: tuple[float, float] | None) -> Correction:
    """Estimate the mean human score of all rows. `human` is NaN where nobody labelled."""
    is_labelled = ~np.isnan(human)
    if not is_labelled.any():
        return Correction(nan, is_labelled, nan, np.zeros(len(human)), np.zeros(len(human)))
    slope, variance_ratio = _slope_and_variance_ratio(human[is_labelled], judge[is_labelled], len(human))
    uncorrected = float(human[is_labelled].mean())
    value = uncorrected + slope * float(judge.mean() - judge[is_labelled].mean())
    value = float(np.clip(value, *limits)) if limits else value
    influences = _on_the_mean(human, is_labelled), slope * _on_the_gap(judge, is_labelled)
    return Correction(value, is_labelled, uncorrected, *influences, slope, variance_ratio)


def corrected_bias(human: Floats, judge: Floats, mean: Correction) -> Correction:
    """Estimate the judge's mean minus the mean human score, of which `mean` is the estimate."""
    errors = judge - human
    is_labelled = mean.is_labelled
    slope = 1 - mean.slope
    influences = _on_the_mean(errors, is_labelled), slope * _on_the_gap(judge, is_labelled)
    uncorrected = float(errors[is_labelled].mean())
    return Correction(float(judge.mean()) - mean.value, is_labelled, uncorrected, *influences, slope)


def _on_the_mean(values: Floats, is_labelled: Mask) -> Floats:
    """Return each row's influence on the mean of the labelled rows' values."""
    return np.where(is_labelled, values - values[is_labelled].mean(), 0) / np.count_nonzero(is_labelled)


def _on_the_gap(judge: Floats, is_labelled: Mask) -> Floats:
    """Return each row's influence on the judge's mean of all rows minus its mean of the labelled rows."""
    return np.asarray((judge - judge.mean()) / len(judge) - _on_the_mean(judge, is_labelled))


def _slope_and_variance_ratio(human: Floats, judge: Floats, rows: int) -> tuple[float, float]:
    """Fit the slope of the labelled rows' human scores on the judge's, and return the share of variance that is left.

    Four pseudo-rows at the extremes of both scores stand for the errors of the judge that so few labels can miss. A
    judge that would gain nothing gets a slope of 0.
    """
    labels = len(human)
    if labels == rows or not human.min() < human.mean() < human.max() or not np.ptp(judge):
        return 0.0, 1.0
    corners = np.repeat([human.min(), human.max()], 2), np.tile([judge.min(), judge.max()], 2)
    extremeness = human.var() / ((human.mean() - human.min()) * (human.max() - human.mean()))
    wrong = np.interp(extremeness, (0, 1), _WORST_ERROR_WEIGHTS)
    weights = np.append(np.ones(labels), [HALF_ROW, wrong, wrong, HALF_ROW])
    (of_human, shared), (_, of_judge) = np.cov(np.hstack([[human, judge], corners]), aweights=weights)
    slope = float(np.clip(shared / of_judge, 0, 1))
    unexplained = (1 - slope * (2 * shared - slope * of_judge) / of_human) * (1 + _COST_OF_A_SLOPE / labels)
    if not unexplained < 1:
        return 0.0, 1.0
    return slope, float(unexplained + (1 - unexplained) * labels / rows)


def corrected_difference(model: Correction, reference: Correction) -> Correction:
    """Estimate the model's mean minus the reference's, with as much of their two corrections as lowers the variance.

    Humans may score two models almost alike, while the judge errs on each by itself. The corrections that help each
    mean then only add noise to the difference.
    """
    is_labelled = model.is_labelled | reference.is_labelled
    uncorrected = model.uncorrected - reference.uncorrected
    of_labels = model.of_labels - reference.of_labels
    of_judge = model.of_judge - reference.of_judge
    added = np.sum(of_judge**2)
    weight = float(np.clip(-np.sum(of_labels * of_judge) / added, 0, 1)) if added else 0.0
    # The influence values are enlarged by the cost of fitting, so that whatever sums them allows for it.
    growth = np.sqrt(1 + _COST_OF_A_WEIGHT / min(model.labels, reference.labels))
    if not np.sum((growth * (of_labels + weight * of_judge)) ** 2) < np.sum(of_labels**2):
        return Correction(uncorrected, is_labelled, uncorrected, of_labels, np.zeros(len(of_labels)))
    value = uncorrected + weight * (model.value - reference.value - uncorrected)
    return Correction(value, is_labelled, uncorrected, growth * of_labels, growth * weight * of_judge, weight)
