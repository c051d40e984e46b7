"""Metrics of predicted numbers."""

import numpy as np

from truescore.data.arrays import Floats
from truescore.engine import losses
from truescore.engine.losses import Losses
from truescore.engine.scored import Scored
from truescore.engine.threads import in_threads
from truescore.formulas.constants import (
    DENSEST_HALF,
    LEAST_SYMMETRIC_ERROR,
    LOG_MEAN,
    MEAN,
    MEDIAN,
    RELATIVE_MEDIAN,
    symmetric_error,
)
from truescore.formulas.metric import HIGHER, LOWER
from truescore.formulas.registry import metric
from truescore.summaries.mean import Mean, ShareOfVariance
from truescore.summaries.quantile import Median

_ERROR = {"direction": LOWER, "bounds": (0, np.inf)}
_BELOW_LOG = "a value is at or below −1, so log(1 + value) does not exist"


def absolute_error(scored: Scored) -> Losses:
    return Losses(scored.data.truth, scored.output["values"], losses.ABSOLUTE)


def _squared_error(scored: Scored) -> Losses:
    return Losses(scored.data.truth, scored.output["values"], losses.SQUARED)


def _relative_error(scored: Scored) -> Losses:
    return Losses(scored.data.truth, scored.output["values"], losses.RELATIVE)


def _squared_log_error(scored: Scored) -> Losses:
    truth, predicted = in_threads(_log_of_one_more, (scored.data.truth, scored.output["values"]), len(scored.data))
    return Losses(truth, predicted, losses.SQUARED)


def _log_of_one_more(values: Floats) -> Floats:
    # Each thread has settings of its own.
    with np.errstate(all="ignore"):
        return np.log1p(values)


SQUARED = Mean(_squared_error, "values")
RELATIVE = Mean(_relative_error, "values")
_SQUARED_LOG = Mean(_squared_log_error, "values")
_SYMMETRIC = Mean(lambda scored: symmetric_error(scored.data.truth, scored.output["values"]), "values")


@metric(title="RMSE", summary=SQUARED, baseline=MEAN, **_ERROR)
def rmse(mean: Floats) -> Floats:
    """The typical size of an error, in the target's units, with large errors counting extra."""
    return np.sqrt(mean)


@metric(title="MSE", summary=SQUARED, baseline=MEAN, **_ERROR)
def mse(mean: Floats) -> Floats:
    """The average squared error."""
    return mean


@metric(
    title="R²",
    summary=ShareOfVariance(_squared_error, "values"),
    direction=HIGHER,
    bounds=(-np.inf, 1),
    baseline=MEAN,
    undefined="the truth is constant",
)
def r2(unexplained: Floats) -> Floats:
    """The share of the target's variance that the model explains: 1 is perfect, and predicting the mean gives 0."""
    return 1 - unexplained


@metric(title="MAE", summary=Mean(absolute_error, "values"), baseline=MEDIAN, **_ERROR)
def mae(mean: Floats) -> Floats:
    """The average size of an error, in the target's units."""
    return mean


@metric(title="Median absolute error", summary=Median(absolute_error, "values"), baseline=DENSEST_HALF, **_ERROR)
def median_absolute_error(median: Floats) -> Floats:
    """The middle size of an error, in the target's units: half of the errors are smaller."""
    return median


@metric(
    title="MAPE",
    summary=RELATIVE,
    baseline=RELATIVE_MEDIAN,
    undefined="a true value is zero",
    is_fragile=True,
    **_ERROR,
)
def mape(mean: Floats) -> Floats:
    """The average error as a share of the true value: 0.1 means 10% off."""
    return mean


@metric(title="SMAPE", summary=_SYMMETRIC, direction=LOWER, bounds=(0, 1), baseline=LEAST_SYMMETRIC_ERROR)
def smape(mean: Floats) -> Floats:
    """The average error as a share of the true and predicted values added together, from 0 to 1."""
    return mean


@metric(title="MSLE", summary=_SQUARED_LOG, baseline=LOG_MEAN, undefined=_BELOW_LOG, **_ERROR)
def msle(mean: Floats) -> Floats:
    """The average squared error on a logarithmic scale."""
    return mean


@metric(title="RMSLE", summary=_SQUARED_LOG, baseline=LOG_MEAN, undefined=_BELOW_LOG, **_ERROR)
def rmsle(mean: Floats) -> Floats:
    """The typical relative error, measured on a logarithmic scale: 0.1 means roughly 10% off."""
    return np.sqrt(mean)
