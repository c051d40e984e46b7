"""Whether a calibrated model's probabilities still mean what they say.

A calibration makes two kinds of residual add up to zero on its own rows: for each class, the outcome minus its
probability, and those residuals weighted by the log probabilities, which shows overconfidence. On new rows from the
same source they are off only by the noise of the two samples. The binned calibration error is no use here, since
noise alone makes it large on a few hundred rows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri

from truescore.analysis.alarms import AlarmRate
from truescore.api.verdicts import Outcome, Verdict
from truescore.data.arrays import Floats
from truescore.data.predictions import Predictions
from truescore.document import wording as say
from truescore.errors import quote
from truescore.inference.estimate import Estimate

# How often a sound calibration may be called off, over all residuals together.
_FALSE_ALARMS = AlarmRate(0.01)
# A row that was all but ruled out counts no more than this, so that one such row cannot decide.
_LEAST_PROBABILITY = 1e-4
_SUBJECT = "Calibration"


@dataclass(frozen=True)
class _Residuals:
    """The mean residuals of a model's probabilities: one for each class, and a last one for overconfidence."""

    # The mean probability that the model gave to each class.
    stated: Floats
    means: Floats
    # The variance of each mean, and that of one row's residual if the probabilities are true.
    variances: Floats
    row_variances: Floats


def _residuals(data: Predictions) -> _Residuals:
    """Return the only model's mean calibration residuals, with variances that allow for weights and clusters."""
    (output,) = data.models.values()
    stated = np.asarray(data.classification.by_class(output["probabilities"]), float)
    errors = (data.truth[:, None] == np.arange(stated.shape[1])) - stated
    logs = np.log(np.maximum(stated, _LEAST_PROBABILITY))
    logs -= (stated * logs).sum(axis=1, keepdims=True)
    residuals = np.column_stack([errors, (errors * logs).sum(axis=1)])
    row_variances = np.column_stack([stated * (1 - stated), (stated * logs**2).sum(axis=1)])
    weights = data.weighted(np.ones(len(data))) / data.total
    means = weights @ residuals
    if_independent = np.maximum(weights**2 @ row_variances, weights**2 @ residuals**2)
    variances = if_independent.copy()
    # Groups and blocks of time each add what they vary beyond the rows.
    for clusters in data.partitions:
        if clusters.count > 1:
            sums = np.column_stack([clusters.totals(weights * column) for column in (residuals - means).T])
            variances += np.maximum((sums**2).sum(axis=0) * clusters.count / (clusters.count - 1) - if_independent, 0)
    return _Residuals(weights @ stated, means, variances, weights @ row_variances)


def calibration_rows(held_out: Predictions) -> float:
    """Return how many independent rows of equal weight the rows of a calibration are worth."""
    residuals = _residuals(held_out)
    return float(residuals.row_variances[:-1].sum() / residuals.variances[:-1].sum())


def calibration_gap(data: Predictions, confidence: float) -> Estimate:
    """Return a class's share of the rows minus its mean probability: the positive class's, or else the largest gap."""
    residuals = _residuals(data)
    shown_class = data.binary.positive if data.task.name == "binary" else int(np.abs(residuals.means[:-1]).argmax())
    gap = float(residuals.means[shown_class])
    reach = float(ndtri((1 + confidence) / 2) * np.sqrt(residuals.variances[shown_class]))
    return Estimate(gap, gap - reach, gap + reach, "normal")


def calibration_verdict(data: Predictions, calibrated_on: float, false_alarms: AlarmRate = _FALSE_ALARMS) -> Verdict:
    """Return a sentence on whether the probabilities are still calibrated on new rows.

    `calibrated_on` is how many independent rows the calibration was fitted on, whose noise is allowed for.
    """
    residuals = _residuals(data)
    classes = data.classification.classes
    # Two classes have the same residual, but for its sign. Each residual can be off in either direction.
    rate = false_alarms.shared_by(2 * (2 if len(classes) == 2 else len(residuals.means)))
    margins = rate.margin(np.sqrt(residuals.variances), np.sqrt(residuals.row_variances / calibrated_on))
    excess = np.divide(residuals.means, margins, out=np.zeros(len(margins)), where=margins > 0)
    shown_class = data.binary.positive if data.task.name == "binary" else int(np.abs(excess[:-1]).argmax())
    stated = residuals.stated[shown_class]
    actual = max(stated + residuals.means[shown_class], 0)
    verdict = partial(Verdict, _SUBJECT, observed=Estimate(float(actual)), promised=Estimate(float(stated)))
    rates = (
        f"probabilities of {quote(classes[shown_class])} average {say.percent(stated)}, and that class is "
        f"{say.percent(actual)} of the rows"
    )
    if abs(excess[shown_class]) > 1:
        return verdict(Outcome.BROKEN, f"Calibration falls short of the promise: {rates}.")
    if abs(excess[-1]) > 1:
        fault = "too extreme" if excess[-1] < 0 else "too cautious"
        return verdict(Outcome.BROKEN, f"Calibration falls short of the promise: the probabilities are {fault}.")
    return verdict(Outcome.KEPT, f"Calibration agrees with the promise: {rates}.")
